from nextpick.cli.inputs import list_options, opened, placement_of
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit
from nextpick.request import OPTIONS_FOR, USUAL_K
from nextpick.support.errors import NextpickError


def run(options: Options) -> None:
    """Run `nextpick similar`: list the items like an item, or the users like a user."""
    if options.item is None and options.user is None:
        raise NextpickError("Give --item, --user or both. See nextpick similar --help.")
    check_output(options, [options.allow_from, options.exclude_from])
    recommender = opened(options)
    controls = list_options(options, OPTIONS_FOR["similar"]) | placement_of(options)
    if options.item is not None:
        similar = recommender.similar_items(options.item, options.k, user=options.user, **controls)
        items = recommender.data.items
        subject = items.titles[items.matches(options.item)[0]]
    else:
        if extra := [name for name, given in controls.items() if given and name != "where"]:
            raise NextpickError(
                f"--{extra[0].replace('_', '-')} is for items, not for similar users."
            )
        k = USUAL_K if options.k is None else options.k
        similar = recommender.similar_users(options.user, k, where=options.where)
        subject = f"user {options.user}"
    if options.plot:
        from nextpick.evaluation.report.bars import plot

        plot(similar, recommender, f"Similar to {subject}", options.plot)
    emit(similar, options)
