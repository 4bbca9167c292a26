from nextpick.cli.inputs import opened
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit


def run(options: Options) -> None:
    """Run `nextpick audience`: list the users most likely to want an item."""
    check_output(options, [options.exclude_from])
    how = {"repeat": options.repeat, "exclude_from": options.exclude_from}
    emit(opened(options).audience(options.item, options.k, **how), options)
