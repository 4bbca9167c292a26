from nextpick.cli.inputs import grouped, list_options, read_ids
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit
from nextpick.errors import NextpickError
from nextpick.recommender import load


def run(options: Options) -> None:
    if not options.cluster:
        check_output(options, [options.users_from, options.allow_from])
    elif not (options.all and options.out):
        raise NextpickError("--cluster goes with --all and --out FOLDER.")
    personal = {
        "liked": options.liked,
        "disliked": options.disliked,
        "profile": grouped(options.profile),
        "text": options.text,
        "prefer": options.prefer,
    }
    batch = options.all or options.users_from
    if batch and (
        extra := [n for n, given in (personal | {"plot": options.plot}).items() if given]
    ):
        raise NextpickError(
            f"--{extra[0]} is for one list, so it cannot go with --all or --users-from."
        )
    controls = list_options(options) | {"repeat": options.repeat, "sequels": options.sequels}
    context = grouped(options.context)
    if options.cluster:
        from nextpick.api import write_lists

        asked = {"k": options.k, "reasons": options.reasons, "context": context, **controls}
        return write_lists(options.model, options.out, cluster=options.cluster, **asked)
    recommender = load(options.model)
    if batch:
        users = read_ids(options.users_from, "user") if options.users_from else None
        lists = recommender.recommend_all(
            options.k, users=users, reasons=options.reasons, context=context, **controls
        )
    else:
        lists = recommender.recommend(
            options.user, options.k, context=context, **personal, **controls
        )
    if options.plot:
        from nextpick.report.bars import plot_list

        whom = f" for user {options.user}" if options.user else ""
        plot_list(lists, recommender, f"Recommended{whom}", options.plot)
    return emit(lists, options)
