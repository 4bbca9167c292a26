"""A store belongs to one lineage: models trained on the same shop, with the same hard rules.

A model that was trained with a store's feedback carries the store's id, and so does each of its
retrainings. Any other model must be introduced once, and the store remembers it from then on. Its
ids alone prove nothing, since unrelated data sets all count from 1. So it is introduced by its
fingerprint: hashes of who had what in its export, and of what its items are called.
"""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.feedback.store import Store
from nextpick.loading import check_rules
from nextpick.recommender import Recommender
from nextpick.support.arrays import Ints, Texts
from nextpick.support.errors import NextpickError, listing
from nextpick.support.hashing import stable_hash

SAMPLED_USERS, SAMPLED_ITEMS, SAMPLED_PAIRS = 200, 500, 1000
MOST_MEMBERS = 1000  # a variant may go unchanged through years of nightly retrainings
RELATED_SHARE = 0.3  # of the smaller sample


class Unrelated(NextpickError):
    pass


def check_related(data: Dataset, store: Store) -> None:
    """Raise `Unrelated` if the store belongs to models with other users and items than the data."""
    if (lineage := store.lineage()) and not _has_its_id(store, data):
        _check(lineage, fingerprint_of(data), store)


def join_as_variant(name: str, recommender: Recommender, file: Path, store: Store) -> None:
    """Add a variant to the store's lineage, unless it is unrelated or lacks one of its hard rules.

    It is served beside the newest model of the lineage, so no user may lose a hard rule by it.
    """
    data, rules = recommender.data, recommender.hard_rules()

    def joined(lineage: dict[str, Any] | None, _: bool) -> dict[str, Any]:
        assert lineage is not None  # the control has joined
        if lacking := sorted(set(lineage["rules"]) - rules):
            raise NextpickError(
                f"The variant {name} lacks {listing(lacking)}, which the served model has. Train "
                "it with the same rules and users table."
            )
        if not (_has_its_id(store, data) or _is_related(lineage, marks)):
            raise Unrelated(f"The variant {name} has other users and items than the served model.")
        return _with_member(lineage, marks, file)

    marks = fingerprint_of(data)
    store.change_lineage(joined)


def join_lineage(
    recommender: Recommender, file: Path, store: Store, force: bool, if_unused: bool
) -> None:
    """Make this model the newest of the store's lineage, or refuse it.

    With `if_unused`, an unrelated model may take over a store that has no changes yet.
    """
    data, rules = recommender.data, recommender.hard_rules()

    def joined(lineage: dict[str, Any] | None, is_used: bool) -> dict[str, Any]:
        is_related = lineage and (_has_its_id(store, data) or _is_related(lineage, marks))
        if lineage and not (force or recommender.forced):
            if (is_used or not if_unused) and not is_related:
                _check(lineage, marks, store)
            check_rules(lineage["rules"], rules)
        before = lineage if lineage and is_related else {}
        return _with_member(before | marks | {"rules": sorted(rules)}, marks, file)

    marks = fingerprint_of(data)
    store.change_lineage(joined)


def _with_member(
    lineage: dict[str, Any], marks: dict[str, list[int]], file: Path
) -> dict[str, Any]:
    """Return the lineage with a model as its newest member, and with its file."""
    new = {"members": stable_hash(repr(marks)), "files": str(file.resolve())}
    return lineage | {
        name: [*(each for each in lineage.get(name, ()) if each != own), own][-MOST_MEMBERS:]
        for name, own in new.items()
    }


def _has_its_id(store: Store, data: Dataset) -> bool:
    return store.identity in (data.feedback or {})


def _check(lineage: dict[str, Any], marks: dict[str, list[int]], store: Store) -> None:
    if not _is_related(lineage, marks):
        raise Unrelated(
            f"{store.name} holds the feedback of another model, with other users and items. Give "
            "this one a --database of its own or, if it takes that model's place, pass --force."
        )


def _is_related(lineage: dict[str, Any], marks: dict[str, list[int]]) -> bool:
    if stable_hash(repr(marks)) in lineage.get("members", ()):
        return True
    shares = [
        len(set(ours) & set(lineage[name])) / min(len(ours), len(lineage[name]))
        for name, ours in marks.items()
        if ours and lineage[name]
    ]
    return max(shares, default=1) >= RELATED_SHARE


def fingerprint_of(data: Dataset) -> dict[str, list[int]]:
    """Return hashes of a sample of the export's titles and of its pairs of a user and an item."""
    if data.fingerprint is not None:
        return data.fingerprint
    items, users = data.items.offers, _sampled(data.users.ids, SAMPLED_USERS)
    named = [
        f"{items.ids[row]}\0{items.titles[row]}"
        for row in _sampled(items.ids, SAMPLED_ITEMS).tolist()
        if not items.titles[row].isdecimal()
    ]

    def pairs_in(part: Dataset) -> list[str]:
        own, view = users - part.first_user, part.item_view() or part
        seen = view.histories.taste.take(own := own[(own >= 0) & (own < len(part.users))])
        return [*map("{}\0{}".format, part.users.ids[own[seen.rows]], view.items.ids[seen.columns])]

    pairs = chain.from_iterable(data.of_parts(pairs_in))
    return {"items": _hashes(named), "pairs": _hashes(pairs)[:SAMPLED_PAIRS]}


def _hashes(names: Iterable[str]) -> list[int]:
    return sorted(crc32(name.encode()) for name in names)


def _sampled(ids: Texts, most: int) -> Ints:
    """Return the positions of the `most` ids with the lowest hashes.

    So mostly the same ones are drawn as the data grows.
    """
    hashes = np.fromiter((crc32(each.encode()) for each in ids.tolist()), np.uint32, len(ids))
    return np.argsort(hashes)[:most]
