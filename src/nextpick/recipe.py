"""How a model was trained, in plain values that its file keeps, for `retrain` to repeat."""

from typing import Any

from nextpick.data.dataset import Dataset
from nextpick.models.base import Model
from nextpick.models.knowledge.model import Knowledge
from nextpick.records import Record

Recipe = dict[str, Any]

RECORDED_EXPORTS = 14
_OF_THE_EXPORT = "sizes", "newest", "times", "read_at"


def recipe_of(data: Dataset, model: Model, knowledge: Knowledge | None, seed: int) -> Recipe | None:
    """Return the record of a training, or None if a table was in memory."""
    if data.origin is None:
        return None
    models = {"model": _described(model), "knowledge": knowledge and _described(knowledge)}
    return data.origin | models | {"seed": seed}


def exports_in(recipe: Recipe) -> list[dict[str, Any]]:
    """Return the sizes and times of the last accepted exports, of which its own is the last."""
    own = {key: each for key, each in recipe.items() if key in _OF_THE_EXPORT}
    return [*recipe.get("earlier", []), own][-RECORDED_EXPORTS:]


def unfitted(described: dict[str, Any]) -> Any:
    """Return the untrained model that a recipe describes."""
    settings = dict(described["settings"])
    if "parts" in described:
        settings["parts"] = list(map(unfitted, described["parts"]))
    return Record.kinds[described["kind"]](**settings)


def _described(model: Model) -> dict[str, Any]:
    settings = {
        name: each for name, each in model.settings().items() if name in model.given_settings()
    }
    described = {"kind": model.stored_as, "settings": settings}
    if parts := model.given_parts():
        return described | {"parts": list(map(_described, parts))}
    return described
