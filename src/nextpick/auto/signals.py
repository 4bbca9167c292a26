"""A signal is a model whose scores `auto` reads. This has what any list of them needs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

from nextpick.data.dataset import Dataset
from nextpick.kernels.pool import in_background
from nextpick.models.base import Model, Task

Role = Literal["retriever", "feature", "on request"]


@dataclass(frozen=True)
class Signal:
    """An unfitted model that `auto` may use, with its name, its cost and its role."""

    name: str
    group: str
    model: Model
    seconds: float = 0.0  # to fit, on two cores; an estimate from sizes, so that plans repeat
    of: str | None = None  # the signal whose fitted model is this one's part
    # A retriever proposes candidates too. What is on request is used only if `signals` names it.
    role: Role = "feature"
    tasks: tuple[Task, ...] = get_args(Task)


def fed_by(data: Dataset, signals: Iterable[Signal]) -> list[Signal]:
    """Return the signals for which the data lacks nothing, and whose parts are kept too."""
    return without_orphans(signal for signal in signals if not signal.model.lacks(data.sample))


def without_orphans(signals: Iterable[Signal]) -> list[Signal]:
    """Return the signals less those that are made of a signal that does not come before them."""
    kept: dict[str, Signal] = {}
    for signal in signals:
        if signal.of is None or signal.of in kept:
            kept[signal.name] = signal
    return list(kept.values())


def with_parts(signals: Iterable[Signal], names: Iterable[str]) -> list[Signal]:
    """Return the named signals and those that they are made of, in their given order."""
    signals, names = list(signals), set(names)
    for each in reversed(signals):
        if each.of and each.name in names:
            names.add(each.of)
    return [each for each in signals if each.name in names]


def retrievers_among(signals: Iterable[Signal]) -> list[str]:
    """Return the names of the signals that propose candidates.

    They are the signed ones with that role or, if none of those is personal, all the signed ones.
    """
    able = [each for each in signals if each.model.signed and each.model.proposes]
    usual = [each for each in able if each.role == "retriever"]
    return [each.name for each in (usual if any(e.model.personal for e in usual) else able)]


def with_settings(
    signals: Iterable[Signal], tuned: Mapping[str, Mapping[str, Any]]
) -> list[Signal]:
    """Return the signals, with the settings that `tuned` has under their names."""

    def settled(signal: Signal) -> Signal:
        settings = signal.model.changed_settings() | dict(tuned[signal.name])
        settings.pop("parts", None)
        return replace(signal, model=signal.model.from_settings(settings))

    return [settled(each) if each.name in tuned else each for each in signals]


def fit_signals(
    signals: Iterable[Signal],
    data: Dataset,
    seed: int,
    after_each: Callable[[int], None],
    earlier: Mapping[str, Model] | None = None,
) -> dict[str, Model]:
    """Fit the signals, and return their models by name. `after_each` counts the progress.

    What the `earlier` signals learned from the catalogue alone is not learned again.
    """
    signals, fitted = list(signals), dict[str, Model]()

    def fit(signal: Signal) -> Model:
        parts = {"parts": [fitted[signal.of]]} if signal.of else {}
        if earlier and signal.name in earlier:
            return earlier[signal.name].copy_with(data=data, **parts)
        model = signal.model.copy_with(**parts) if parts else signal.model
        twins = filter(None, map(model.fitted_like, list(fitted.values())))
        return next(twins, None) or model.fitted(data, seed)

    serial = (each for each in signals if each.model.fits_on_one_thread(data))
    with in_background({each.name: partial(fit, each) for each in serial}) as inverting:
        for signal in sorted(signals, key=lambda each: (bool(each.of), each.name in inverting)):
            fitted[signal.name] = inverting.get(signal.name, partial(fit, signal))()
            after_each(1)
    return {each.name: fitted[each.name] for each in signals}
