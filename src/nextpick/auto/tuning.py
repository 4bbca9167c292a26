"""Searching a model's settings over the ranges that it declares."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple, get_args

from nextpick.auto.signal_list import takes_baskets
from nextpick.auto.validation import Validation, measurably_better, validations
from nextpick.data.dataset import Dataset
from nextpick.models.base import Model
from nextpick.models.settings import declared_settings, rounded
from nextpick.support.arrays import Floats
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError, log
from nextpick.support.progress import progress

TRIALS = 25
TUNING_USERS = 5000
FEWEST_USERS = 30

# Scores each of some models on the validation. None stands for one that could not be trained.
Runner = Callable[[Sequence[Model], Validation, int], list[Floats | None]]


class Trial(NamedTuple):
    model: Model
    ndcgs: Floats  # for each validation case


def tune(
    data: Dataset,
    model: Model,
    trials: int = TRIALS,
    seed: int = 0,
    runner: Runner | None = None,
    together: int = 1,
) -> Model:
    """Return a copy of the model with the best settings found, and a table of its `trials`.

    Its settings stay as they are unless a trial is measurably better. `runner` scores `together`
    trials at a time, by default in this process.
    """
    if lacking := model.lacks(data):
        raise NextpickError(f"{model.name} needs {lacking}")
    if not searchable(model):
        raise NextpickError(f"{model.name} has no setting left to tune.")
    validation = next(validations(data, TUNING_USERS, seed), None)
    if validation is not None and validation.split.method != "random":
        task = "unseen" if model.task == "basket" and not takes_baskets(data) else model.task
        validation = validation.for_task(task, seed)
    if validation is None or len(validation) < FEWEST_USERS:
        raise NextpickError(
            f"Tuning needs events of at least {FEWEST_USERS} users with several each."
        )
    with _quiet_optuna():
        tried = search(model, validation, trials, seed, runner or run_here, together)
    before = tried[0].ndcgs
    better = (each for each in tried[1:] if measurably_better(each.ndcgs, before))
    best, after = max(better, key=lambda each: each.ndcgs.mean(), default=tried[0])
    outcome = f"the defaults stay, since no trial clearly beat their NDCG@10 of {before.mean():.4f}"
    if best is not model:
        outcome = f"{best!r}, NDCG@10 {after.mean():.4f}, against {before.mean():.4f} untuned"
    log.info(f"Tuned on {validation.split.description}: {outcome}")
    rows = [
        {name: getattr(each, name) for name in searchable(model)}
        | {"ndcg": ndcgs.mean(), "chosen": each is best}
        for each, ndcgs in tried
    ]
    tuned = copy(best)
    vars(tuned)["_trials"] = pd.DataFrame(rows).rename_axis("trial")
    return tuned


def search(
    model: Model, validation: Validation, trials: int, seed: int, runner: Runner, together: int = 1
) -> list[Trial]:
    """Return the trial of the model as it is, and then each other one that could be trained."""
    import optuna

    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(3, trials // 3))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    tried = [Trial(model, validation.ndcgs(model.fitted(validation.train, seed)))]
    with progress(f"Tuning {model.name}", trials) as advance:
        for done in range(0, trials, together):
            asked = [study.ask() for _ in range(min(together, trials - done))]
            models = [_suggested(trial, model) for trial in asked]
            results = runner(models, validation, seed)
            for trial, each, ndcgs in zip(asked, models, results, strict=True):
                study.tell(trial, 0.0 if ndcgs is None else float(ndcgs.mean()))
                if ndcgs is not None:
                    tried.append(Trial(each, ndcgs))
            advance(len(asked))
    return tried


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    """Let Optuna log only errors inside a `with` block. The user's own studies keep their level."""
    from optuna import logging

    level = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(level)


def run_here(models: Sequence[Model], validation: Validation, seed: int) -> list[Floats | None]:
    """Return the result of `try_model` for each model. This is the `Runner` for one process."""
    return [try_model(model, validation, seed) for model in models]


def try_model(model: Model, validation: Validation, seed: int) -> Floats | None:
    """Fit the model and return each validation case's NDCG, or None if it cannot be trained."""
    try:
        return validation.ndcgs(model.fitted(validation.train, seed))
    except NextpickError:  # as with a penalty too small for the data
        return None


def searchable(model: Model) -> list[str]:
    """Return the names of the settings that have values to search, less those the user gave."""
    given, declared = model.given_settings(), declared_settings(model).items()
    return [name for name, f in declared if f.metadata["setting"].search and name not in given]


def _suggested(trial: Any, model: Model) -> Model:
    return model.copy_with(**{name: _suggest(trial, model, name) for name in searchable(model)})


def _suggest(trial: Any, model: Model, name: str) -> Any:
    field = declared_settings(model)[name]
    choices = field.metadata["setting"].search
    if isinstance(choices, list):
        return trial.suggest_categorical(name, choices)
    if int in (field.type, *get_args(field.type)):
        return trial.suggest_int(name, *choices, log=choices[0] > 0)
    return rounded(trial.suggest_float(name, *choices, log=choices[0] > 0))
