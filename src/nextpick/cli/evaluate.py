from pathlib import Path
from typing import Any

from nextpick.cli.inputs import read_config, read_data, with_settings
from nextpick.cli.options import Options
from nextpick.cli.output import check_output, emit, is_for_people, print_table, tell
from nextpick.evaluation.clicks import ClickComparison
from nextpick.evaluation.cross_validation import cross_validate
from nextpick.evaluation.evaluate import evaluate
from nextpick.evaluation.report.page import check_report_path, write_report
from nextpick.evaluation.result import Comparison
from nextpick.loading import read_model
from nextpick.models.settings import declared_settings
from nextpick.registry import DEFAULT_MODEL, MODELS, build
from nextpick.support.database_urls import without_password
from nextpick.support.errors import NextpickError, log, printable


def run(options: Options) -> None:
    """Run `nextpick evaluate`: compare models with the baselines, on one split or in folds."""
    inputs = options.events, options.items, options.users, options.test, *options.lists
    check_output(options, inputs)
    if options.report:
        check_report_path(options.report)
    for name in ("test", "lists", "split_at", "report") if options.folds is not None else ():
        if getattr(options, name):
            raise NextpickError(f"--{name.replace('_', '-')} cannot go with --folds.")
    models = _models(options)
    data = read_data(options, options.cluster)
    log.info(data.report(full=False))
    how = {"k": options.k or 10, "split": options.split, "repeat": options.repeat}
    if options.folds is not None:
        folds = cross_validate(data, models, options.folds, seed=options.seed, **how)
        tell(*folds.methods)
        emit(folds.summary if is_for_people(options) else folds.table, options)
        return
    comparison = evaluate(
        data,
        models or None,
        split_at=options.split_at,
        test_share=options.test_share,
        test=options.test,
        lists={without_password(path): path for path in options.lists},
        seed=options.seed,
        **how,
    )
    if is_for_people(options):
        show(comparison)
    else:
        emit(comparison.table, options)
        tell(comparison.method, *comparison.verdicts)
    if options.report:
        write_report(comparison, options.report)
        tell(f"Wrote {options.report}")


def show(comparison: Comparison | ClickComparison) -> None:
    """Print a comparison's method, tables and verdicts."""
    print(printable(comparison.method), "± is the 95% interval.")
    for heading, table in comparison.sections().items():
        print(f"\n{heading}")
        print_table(table)
    print("", *map(printable, comparison.verdicts), sep="\n")


def _models(options: Options) -> list[Any]:
    config = read_config(options.config)
    configured = config.pop("model", None)
    settings = with_settings(config, options.set)
    files = [name for name in options.model if name not in MODELS and Path(name).is_file()]
    names = [name for name in options.model if name not in files]
    if configured and configured not in names:
        names.append(configured)
    if len(names) <= 1 and (names or settings):
        name = names[0] if names else DEFAULT_MODEL
        has_table = name != "hybrid" and isinstance(settings.get(name), dict)
        named = settings.pop(name) if has_table else {}
        return [build(name, settings | named), *map(read_model, files)]
    built = [build(name, each) for name, each in _shared_out(settings, names).items()]
    return [*built, *map(read_model, files)]


def _has_setting(name: str, key: str) -> bool:
    return key in declared_settings(build(name)) or (name == "hybrid" and key in MODELS)


def _shared_out(settings: dict[str, Any], names: list[str]) -> dict[str, dict[str, Any]]:
    """Return each model's settings. MODEL.KEY goes to that model, and KEY to each that has it."""
    own: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in settings.items():
        if key in own and isinstance(value, dict):
            own[key] |= value
            continue
        takers = [name for name in names if _has_setting(name, key)]
        if not takers:
            raise NextpickError(
                f"None of these models has the setting {key}. See nextpick models NAME."
            )
        for name in takers:
            own[name].setdefault(key, value)
    return own
