from nextpick.cli.inputs import grouped
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit
from nextpick.recommender import load


def run(options: Options) -> None:
    check_output(options, [options.pairs])
    emit(load(options.model).predict(options.pairs, grouped(options.column)), options)
