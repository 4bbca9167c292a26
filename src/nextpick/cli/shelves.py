from nextpick.cli.inputs import list_options, opened, placement_of
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit
from nextpick.request import OPTIONS


def run(options: Options) -> None:
    """Run `nextpick shelves`: make the lists of one page."""
    check_output(options, [options.allow_from, options.exclude_from])
    asked = list_options(options, OPTIONS) | placement_of(options)
    about = {"item": options.item, "query": options.query, "user": options.user, "k": options.k}
    emit(opened(options).shelves(**about, **asked), options)
