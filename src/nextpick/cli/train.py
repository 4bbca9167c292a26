import time
from pathlib import Path

from nextpick.api import cluster_module, train, tune
from nextpick.cli.inputs import read_config, read_data, with_settings
from nextpick.cli.options import Options
from nextpick.cli.output import tell
from nextpick.data.report.non_products import hint_at_non_products
from nextpick.data.rules.user_rules import in_words
from nextpick.feedback.address import usual_address
from nextpick.loading import check_rules, read_model
from nextpick.models.base import Model
from nextpick.models.knowledge.model import Knowledge, rules_of
from nextpick.registry import DEFAULT_MODEL, build
from nextpick.storage.model_file import check_replaceable
from nextpick.support.errors import NextpickError, log


def run(options: Options) -> None:
    """Run `nextpick train`: read the data, fit a model and write its file."""
    check_replaceable(options.out)
    model, knowledge = _chosen(options)
    sharded = _is_sharded(options, model)
    data = read_data(options, options.cluster if sharded else None)
    log.info(data.report(full=False))
    if not sharded:
        tell(*hint_at_non_products(data))
    if options.feedback is not None:
        from nextpick.feedback.training_data import with_feedback

        address = options.feedback or usual_address(options.out)
        data = with_feedback(data, address, force=options.force)
    if not options.force:
        rules = in_words(rules_of([model, *filter(None, [knowledge])]), data)
        check_rules(_hard_rules_in(options.out), rules)
    started = time.perf_counter()
    if options.tune and model.name != DEFAULT_MODEL:  # auto tunes anyway
        model = tune(data, model, options.tune, seed=options.seed, cluster=options.cluster)
    how = {"seed": options.seed, "out": options.out, "force": options.force}
    recommender = train(data, model, knowledge=knowledge, **how)
    if options.histories:
        from nextpick.cluster.outputs import write_histories

        write_histories(data, options.histories)
    tell(*recommender.model.report())
    seconds = time.perf_counter() - started
    tell(f"Trained {model.name} in {seconds:.1f} s and wrote {options.out}")


def _hard_rules_in(path: str) -> set[str]:
    try:
        return read_model(path).hard_rules()
    except NextpickError:  # no file, or none that could be served
        return set()


def _chosen(options: Options) -> tuple[Model, Knowledge | None]:
    """Return the model and the rules that go beside it, from `--config` and the other options."""
    config = read_config(options.config)
    configured = config.pop("model", None)
    name = options.model or configured
    # In a hybrid, a knowledge model with a weight is one of the parts.
    table = config.get("knowledge", {})
    is_part = name == "hybrid" and (not isinstance(table, dict) or "weight" in table)
    attached = {} if is_part else config.pop("knowledge", {})
    if not isinstance(attached, dict):
        raise NextpickError(f"In {options.config}, knowledge must be a table: [knowledge].")
    settings = with_settings(config, options.set)
    if name == Knowledge.name:
        settings, attached = settings | attached, {}
    target = settings if name == Knowledge.name else attached
    said = {"require": options.require, "rules": options.rule, "prefer": options.prefer}
    for key, given in said.items():
        if given:
            earlier = target.get(key, [])
            target[key] = [*([earlier] if isinstance(earlier, str) else earlier), *given]
    model = build(name or DEFAULT_MODEL, settings | ({"repeat": True} if options.repeat else {}))
    return model, Knowledge.from_settings(attached) if attached else None


def _is_sharded(options: Options, model: Model) -> bool:
    """Return whether the workers are to hold the events. For `--tune` they may only run trials."""
    if not options.cluster:
        if options.histories:
            raise NextpickError("--histories goes with --cluster.")
        return False
    fits = cluster_module("fits")
    events = Path(options.events or "")
    is_parquet = events.is_dir() or events.suffix == ".parquet"
    if options.tune and not (model.name in fits.WHOLE and is_parquet):
        return False
    fits.check_model(model)
    return True
