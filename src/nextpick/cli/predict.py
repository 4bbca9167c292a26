from nextpick.api import load
from nextpick.cli.inputs import grouped
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit


def run(options: Options) -> None:
    check_output(options, [options.pairs])
    recommender = load(options.model, database=options.database)
    emit(recommender.predict(options.pairs, grouped(options.column)), options)
