from nextpick.cli.inputs import list_options, opened, placement_of
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit
from nextpick.request import OPTIONS_FOR
from nextpick.support.errors import NextpickError


def run(options: Options) -> None:
    """Run `nextpick search`: list the matches of one text, or of each in a table."""
    check_output(options, [options.queries_from, options.allow_from, options.exclude_from])
    if options.plot and options.queries_from:
        raise NextpickError("--plot is for one list, so it cannot go with --queries-from.")
    asked = list_options(options, OPTIONS_FOR["search"]) | placement_of(options)
    recommender, asked["reasons"] = opened(options), options.reasons or None
    rows = recommender.search(
        options.text, options.user, options.k, queries_from=options.queries_from, **asked
    )
    if options.plot:
        from nextpick.evaluation.report.bars import plot

        plot(rows, recommender, f"Found for {options.text}", options.plot)
    emit(rows, options)
