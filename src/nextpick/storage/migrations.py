"""The chain that brings a `model.json` of any released format up to the current one.

A step describes its format in stored names alone and imports none of the product's classes, so it
stays true however the code changes. A new field with a default needs no step.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

Node = dict[str, Any]


# Format 1 stored a record under its class's name. Most became words: ItemKNN is item-knn.
_FORMAT_1_CLASSES = """
    ALS Account Auto BuyAgain Catalogue Content Dataset EASE Embeddings Entities Events HackerNews
    Histories Hybrid ItemKNN Knowledge Labels Layer Lookalikes NextItem Numbers Popular RandomWalk
    RankingNetwork Recent Recommender SVD Scale Segments Series Steam Strongest TermVectors
    UserKNN WeightedRating
"""
_FORMAT_1_NAMES = {
    name: re.sub("(?<=[a-z])(?=[A-Z])", "-", name).lower() for name in _FORMAT_1_CLASSES.split()
} | {
    "DeepFM": "deepfm",
    "Encoder": "deepfm-field",
    "Network": "deepfm-network",
    "Rules": "reading-rules",
}


def _from_format_1(root: Node) -> None:
    records = {each["name"]: each for each in _records_in(root)}
    for record in records.values():  # any other name is a plug-in's, and stays
        record["record"] = _FORMAT_1_NAMES.get(record["record"], record["record"])
    for record in records.values():
        if record["record"] == "auto":
            names = (each.get("same") or each["name"] for each in record["fields"]["parts"])
            _add_rankers(record, [records[name]["record"] for name in names])
        elif record["record"] == "reading-rules":
            _keep_chosen_event_weights(record["fields"])
    root["fields"]["series"] = None  # it took too much for sequels, so it is found again


def _keep_chosen_event_weights(rules: Node) -> None:
    """Format 1 held a weight for every type, and guessed most of them from parts of words."""
    guesses = {
        "remove|return|refund|cancel|dislike|unlike|thumbsdown|skip|hide|impression|unfollow": 0,
        "buy|bought|purchase|order|transaction|checkout|paid|subscribe|booking": 5,
        "cart|basket|wish|fav|like|save|share|bookmark|thumbsup": 3,
        "": 1,
    }
    if not rules["event_weights"]:
        rules["usual_quantity"] = rules["usual_weight"]
        return
    for name, weight in list(rules["event_weights"]["dict"].items()):
        bare = re.sub(r"[\W_]+", "", name)
        if weight == next(guess for parts, guess in guesses.items() if re.search(parts, bare)):
            del rules["event_weights"]["dict"][name]


def _add_rankers(record: Node, models: list[str]) -> None:
    """Format 1 left unsaid what the networks' inputs are."""
    auto, forms = record["fields"], {"popular": ["log share"]}
    forms |= {name: ["centred"] for name in ("svd", "weighted-rating", "knowledge")}
    features = [
        [signal, form]
        for signal, model in zip(auto["names"], models, strict=True)
        for form in forms.get(model, ["share", "raw"])
    ]
    features.append(["history", "likes"])
    of_repeats = "picked", "picks", "days since", "taste", "usual picks"
    layouts = features, features + [["history", form] for form in of_repeats]
    networks = auto.pop("networks"), auto.pop("reorder_networks")
    auto["rankers"] = {"dict": {}}
    for task, layout, own in zip(("unseen", "repeats"), layouts, networks, strict=True):
        if own:
            fields = {"networks": own, "features": layout, "retrievers": None, "candidates": 200}
            name = f"{record['name']}/rankers/{task}"
            auto["rankers"]["dict"][task] = {"record": "ranker", "name": name, "fields": fields}


_PAIRED_TEST = re.compile(
    r"For (?P<cases>[\d,]+) validation cases?, (?P<who>.+?) "
    r"(?P<outcome>beats|loses to|is not|scores).*? the best baseline, (?P<rival>.+?): NDCG@10 "
    r"(?:(?P<ours>\S+) against )?(?P<theirs>[\d.]*\d)(?: \((\S+); 95% interval (\S+) to (\S+)\))?"
)
_TASKS = {"the ranker for repeats": "repeats", "the ranker for baskets": "basket"}


def _from_format_2(root: Node) -> None:
    """Format 2 held what `auto` had found as sentences."""
    for record in [each for each in _records_in(root) if each["record"] == "auto"]:
        story, name = record["fields"].pop("story"), f"{record['name']}/findings"

        def told(pattern: str, story: list[str] = story) -> list[str]:
            return [found[1] for line in story if (found := re.fullmatch(pattern, line))]

        tests = {
            _TASKS.get(found["who"], "unseen"): _paired_test(found, f"{name}/tests/{place}")
            for place, found in enumerate(filter(None, map(_PAIRED_TEST.match, story)))
        }
        fields: Node = {
            "held_out": "".join(told(r"Validated on (.*)\. NDCG@10 of what was tried:")),
            "left_out": told(r"Left out for time or memory: (.*)\."),
            "dropped": told(r"Dropped, since they added nothing: (.*)\."),
            "tests": {"dict": tests},
        }
        findings = {"record": "findings", "name": name, "fields": fields}
        record["fields"]["findings"] = findings if fields["held_out"] else None


def _paired_test(found: re.Match[str], name: str) -> Node:
    theirs, difference = float(found["theirs"]), None
    if found["ours"]:
        difference = [float(each.rstrip("%")) * (theirs / 100 or 1) for each in found.groups()[-3:]]
        # An end of the interval that was rounded to 0 must stay on its side.
        difference[1] += 1e-9 * (found["outcome"] == "beats")
        difference[2] -= 1e-9 * (found["outcome"] == "loses to")
    fields: Node = {"rival": found["rival"], "cases": int(found["cases"].replace(",", ""))}
    fields |= {"ours": float(found["ours"] or theirs), "theirs": theirs, "difference": difference}
    return {"record": "paired-test", "name": name, "fields": fields}


def _records_in(node: Any) -> Iterator[Node]:
    if isinstance(node, list):
        for each in node:
            yield from _records_in(each)
    elif isinstance(node, dict):
        if "record" in node:
            yield node
        children: Node = node.get("fields") or node.get("dict") or {}
        yield from _records_in(list(children.values()))


# The first takes format 1 to format 2, and so on. Each changes the tree in place.
STEPS: list[Callable[[Node], None]] = [_from_format_1, _from_format_2]
FORMAT = len(STEPS) + 1


def migrate(root: Node, written_in: int) -> None:
    """Bring a tree of records from the format `written_in` up to the present one, in place."""
    for step in STEPS[written_in - 1 :]:
        step(root)
