"""A model, and how it was chosen, for a reader who knows no model by its name."""

from collections.abc import Mapping
from typing import Any

from nextpick.models.base import Model
from nextpick.validation.verdict import PairedTest

METHODS = {
    "auto": "The method that did best on your own data",
    "ranker": "Several methods, weighed case by case",
    "linear": "Several methods in a fixed mix",
    "the choice without them": "The same method, standing still",
    "hybrid": "Several methods in a mix that was set by hand",
    "popular": "The most popular items",
    "trending": "What is rising above its usual level",
    "live neighbours": "What people have just picked next",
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
_PERIODS = {
    "just now": "right now",
    "now": "of late",
    "lately": "over a longer while",
    "live": "at each moment",
}


def method_in_words(name: str) -> str:
    """Return plain words for a model's name, or for a signal of `auto` such as "ease, last 15".

    A plug-in keeps its name.
    """
    base, _, detail = name.partition(", ")
    if base.startswith("popular "):
        return f"{METHODS['popular']} {_PERIODS.get(base.removeprefix('popular '), 'of late')}"
    words = METHODS.get(base.removesuffix(" by history"), base)
    return f"{words}, led by the newest events" if "last " in detail else words


def model_in_words(model: Model) -> str:
    """Return the method that makes a model's lists."""
    return method_in_words((model.how_chosen() or [model.name])[0])


def choice_of(model: Model) -> dict[str, Any]:
    """Return what makes the lists, how it was picked, what else was tried, and its gains."""
    choice = {"method": model_in_words(model), "how": "named", "tried": [], "gains": []}
    if not (found := model.how_chosen()):
        return choice
    chosen, tried, tests = found
    how = (
        "untested" if not tried else "nothing better" if chosen.startswith("popular") else "tested"
    )
    gains = [_gain(task, test) for task, test in tests.items() if test.difference and test.theirs]
    return choice | {"how": how, "tried": _tried(chosen, tried), "gains": gains}


def _tried(chosen: str, tried: Mapping[str, float]) -> list[dict[str, Any]]:
    """Return a row for each method that was tried, best first.

    Of the versions of one method, the chosen or else the best stands for all.
    """
    rows: dict[str, dict[str, Any]] = {}
    for name in sorted(tried, key=lambda name: (name != chosen, -tried[name])):
        row = {
            "score": tried[name],
            "chosen": name == chosen,
            "baseline": name.startswith("popular"),
        }
        rows.setdefault(method_in_words(name), row)
    return sorted(({"method": n} | row for n, row in rows.items()), key=lambda row: -row["score"])


def _gain(task: str, test: PairedTest) -> dict[str, Any]:
    gain, low, high = (each / test.theirs for each in test.difference or ())
    return {
        "task": "lists" if task == "unseen" else task,
        "against": method_in_words(test.rival),
        "outcome": "better" if low > 0 else "worse" if high < 0 else "no different",
        "cases": test.cases,
    } | {"gain": round(gain, 2), "low": round(low, 2), "high": round(high, 2)}
