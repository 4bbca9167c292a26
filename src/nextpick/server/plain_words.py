"""A model, and how it was chosen, for a reader who knows no model by its name."""

import re
from typing import Any

from nextpick.auto.model import Auto
from nextpick.models.base import Model

METHODS = {
    "auto": "The method that did best on your own data",
    "ranker": "Several methods, weighed case by case",
    "linear": "Several methods in a fixed mix",
    "hybrid": "Several methods in a mix that was set by hand",
    "popular": "The most popular items",
    "hacker-news": "What is drawing attention now",
    "steam": "The items with the largest share of good reviews",
    "weighted-rating": "The best rated items",
    "knowledge": "Your rules, and what similar groups of people like",
    "segments": "What similar groups of people like",
    "content": "Items with a similar description",
    "item-knn": "Items that the same people like",
    "user-knn": "What people with a similar history like",
    "als": "Broad tastes, learned from what people pick",
    "svd": "Broad tastes, learned from ratings",
    "ease": "Links between items, learned from all histories",
    "deepfm": "A neural network over people, items and circumstances",
    "random-walk": "Chains of shared likes",
    "graph-filter": "Broad groups of related items",
    "next-item": "What people pick next",
    "session-knn": "What was picked in similar visits",
    "bought-together": "What is often bought together",
    "repurchase": "What someone is due to pick again",
    "buy-again": "What someone has picked before",
    "recent": "Another method, led by the newest events",
    "strongest": "The closest match to one item of a history",
}
_PERIODS = {"just now": "right now", "now": "of late", "lately": "over a longer while"}
_TASKS = {"the ranker for repeats": "repeats", "the ranker for baskets": "basket"}
_OUTCOMES = {"beats": "better", "loses to": "worse"}
# A model file keeps its paired tests only as the sentences of `validation.verdict`.
_VERDICT = re.compile(
    r"For (?P<cases>[\d,]+) validation cases?, (?P<who>.+?) "
    r"(?P<outcome>beats|loses to|is not measurably different from) the best baseline, "
    r"(?P<rival>.+?): .*\((?P<gain>\S+)%; 95% interval (?P<low>\S+)% to (?P<high>\S+)%\)"
)


def method_in_words(name: str) -> str:
    """Of a model, or of a signal of `auto` such as "ease, last 15". A plug-in keeps its name."""
    base, _, detail = name.partition(", ")
    if base.startswith("popular "):
        return f"{METHODS['popular']} {_PERIODS.get(base.removeprefix('popular '), 'of late')}"
    words = METHODS.get(base.removesuffix(" by history"), base)
    return f"{words}, led by the newest events" if "last " in detail else words


def model_in_words(model: Model) -> str:
    return method_in_words(model.chosen if isinstance(model, Auto) else model.name)


def choice_of(model: Model) -> dict[str, Any]:
    """What makes the lists, how it was picked, what else was tried, and its measured gains."""
    choice = {"method": model_in_words(model), "how": "named", "tried": [], "gains": []}
    if not isinstance(model, Auto):
        return choice
    if not model.tried:
        return choice | {"how": "untested"}
    gains = [_gain(found) for line in model.story if (found := _VERDICT.match(line))]
    how = "nothing better" if model.chosen.startswith("popular") else "tested"
    return choice | {"how": how, "tried": _tried(model), "gains": gains}


def _tried(model: Auto) -> list[dict[str, Any]]:
    """Best first. Of the versions of one method, the chosen or else the best stands for all."""
    rows: dict[str, dict[str, Any]] = {}
    for name in sorted(model.tried, key=lambda name: (name != model.chosen, -model.tried[name])):
        is_chart = name.startswith("popular")
        row = {"score": model.tried[name], "chosen": name == model.chosen, "baseline": is_chart}
        rows.setdefault(method_in_words(name), row)
    return sorted(({"method": n} | row for n, row in rows.items()), key=lambda row: -row["score"])


def _gain(found: re.Match[str]) -> dict[str, Any]:
    return {
        "task": _TASKS.get(found["who"], "lists"),
        "against": method_in_words(found["rival"]),
        "outcome": _OUTCOMES.get(found["outcome"], "no different"),
        "cases": int(found["cases"].replace(",", "")),
    } | {end: int(found[end]) / 100 for end in ("gain", "low", "high")}
