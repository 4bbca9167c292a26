from typing import Any

from nextpick.api import write_lists
from nextpick.cli.inputs import grouped, list_options, opened, placement_of, read_ids
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit
from nextpick.data.results import frame_of
from nextpick.request import FOR_ONE_ALONE, OPTIONS_FOR
from nextpick.support.errors import NextpickError


def run(options: Options) -> None:
    """Run `nextpick recommend`: make one list, or a batch of lists here or on a cluster."""
    personal = list_options(options, FOR_ONE_ALONE)
    is_batch = options.all or options.users_from or options.histories_from
    for name, given in (personal | {"plot": options.plot}).items():
        if given and is_batch:
            raise NextpickError(
                f"--{name} is for one list, so it cannot go with --all, --users-from or "
                "--histories-from."
            )
    batch_only = {name: each for name in ("cap", "log") if (each := getattr(options, name))}
    if batch_only and (options.cluster or not is_batch):
        raise NextpickError(
            f"--{min(batch_only)} goes with --all, --users-from or --histories-from, and not with "
            "--cluster."
        )
    if options.log and options.database is False:
        raise NextpickError("--log writes to a store. Leave out --database none.")
    if options.column and not options.histories_from:
        raise NextpickError("--column goes with --histories-from.")
    if not options.cluster:
        check_output(
            options,
            [options.users_from, options.histories_from, options.allow_from, options.exclude_from],
        )
    elif options.histories_from:
        raise NextpickError("--histories-from is answered on this machine. Leave out --cluster.")
    elif not (options.all and options.out):
        raise NextpickError("--cluster goes with --all and --out FOLDER.")
    asked = {"k": options.k} | list_options(options, OPTIONS_FOR["batch"]) | placement_of(options)
    if is_batch:
        _batch(options, asked | batch_only | {"reasons": options.reasons})
    else:
        _one_list(options, asked | personal)


def _batch(options: Options, asked: dict[str, Any]) -> None:
    if options.cluster:
        asked |= {"cluster": options.cluster, "database": options.database}
        return write_lists(options.model, options.out, **asked)
    users = read_ids(options.users_from, "user") if options.users_from else None
    asked |= {"histories": options.histories_from, "columns": grouped(options.column)}
    return emit(opened(options).batch(users=users, **asked), options)


def _one_list(options: Options, asked: dict[str, Any]) -> None:
    recommender = opened(options)
    rows = recommender.rows_for(options.user, recommender.request(asked.pop("k"), asked))
    if options.plot:
        from nextpick.evaluation.report.bars import plot

        whom = f" for user {options.user}" if options.user else ""
        plot(frame_of(**rows), recommender, f"Recommended{whom}", options.plot)
    emit(rows, options)
