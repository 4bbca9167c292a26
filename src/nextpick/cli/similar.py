from nextpick.api import with_store
from nextpick.cli.inputs import list_options
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit
from nextpick.data.entities import id_text
from nextpick.recommender import read_model
from nextpick.support.errors import NextpickError


def run(options: Options) -> None:
    if options.item is None and options.user is None:
        raise NextpickError("Give --item, --user or both. See nextpick similar --help.")
    check_output(options, [options.allow_from])
    only_user = "" if options.item is None else id_text(options.user or "")
    recommender = with_store(read_model(options.model), options.model, options.database, only_user)
    controls = list_options(options, "similar")
    if options.item is not None:
        similar = recommender.similar_items(options.item, options.k, user=options.user, **controls)
        items = recommender.data.items
        subject = items.titles[items.matches(options.item)[0]]
    else:
        if extra := [name for name, given in controls.items() if given and name != "where"]:
            raise NextpickError(
                f"--{extra[0].replace('_', '-')} is for items, not for similar users."
            )
        similar = recommender.similar_users(options.user, options.k, where=options.where)
        subject = f"user {options.user}"
    if options.plot:
        from nextpick.evaluation.report.bars import plot_list

        plot_list(similar, recommender, f"Similar to {subject}", options.plot)
    emit(similar, options)
