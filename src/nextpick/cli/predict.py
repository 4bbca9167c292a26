from nextpick.cli.inputs import grouped, opened
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit


def run(options: Options) -> None:
    """Run `nextpick predict`: give the expected rating or chance of a click for each pair."""
    check_output(options, [options.pairs])
    emit(opened(options).predict(options.pairs, grouped(options.column)), options)
