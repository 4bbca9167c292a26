"""A paired test, in one plain sentence."""

from collections.abc import Mapping

from nextpick.support.arrays import Floats
from nextpick.support.errors import plural
from nextpick.validation.metrics import Estimate, estimate

FEWEST_USERS = 10


def verdict(
    who: str, metric: str, models: Mapping[str, Floats], baselines: Mapping[str, Floats]
) -> str:
    """The best model against the best baseline. Each array has a score for each user."""
    baseline = max(baselines, key=lambda name: baselines[name].mean())
    theirs = baselines[baseline]
    start = f"For {plural(len(theirs), who)}"
    if len(theirs) < FEWEST_USERS:
        return f"{start}, there is too little evidence for a verdict."
    if not models:
        return f"{start}, the best baseline is {baseline}, with {metric} {theirs.mean():.4f}."
    model = max(models, key=lambda name: models[name].mean())
    ours = models[model]
    if (ours == theirs).all():
        return (
            f"{start}, {model} scores the same as the best baseline, {baseline}: {metric} "
            f"{ours.mean():.4f}."
        )
    gain, level = estimate(ours - theirs, len(models)), theirs.mean()
    shown = [f"{each / level:+.0%}" if level else f"{each:+.4f}" for each in gain]

    return (
        f"{start}, {model} {outcome(gain)} the best baseline, {baseline}: {metric} "
        f"{ours.mean():.4f} "
        f"against {level:.4f} ({shown[0]}; 95% interval {shown[1]} to {shown[2]})."
    )


def outcome(gain: Estimate) -> str:
    if gain.low > 0:
        return "beats"
    return "loses to" if gain.high < 0 else "is not measurably different from"
