from nextpick.cli.inputs import list_options, opened, placement_of, read_ids
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit
from nextpick.request import OPTIONS_FOR


def run(options: Options) -> None:
    """Run `nextpick rerank`: put the given items in order for someone."""
    check_output(options, [options.items_from])
    items = options.item or read_ids(options.items_from, "item")
    asked = list_options(options, OPTIONS_FOR["rerank"]) | placement_of(options)
    recommender = opened(options)
    emit(recommender.rerank(items, options.user, reasons=options.reasons, **asked), options)
