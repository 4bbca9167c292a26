"""Pages of one list. Each goes on from what the earlier ones showed, as the log of lists has it.

A list's id ends in a mark that tells its options and its offset, so any worker can find its pages.
"""

import json
from collections.abc import Iterable
from typing import Any

from nextpick.feedback.list_log import ShownList
from nextpick.support.hashing import stable_hash

REMEMBERED_SECONDS, REMEMBERED_LISTS = 3600, 200  # of one user
_OFFSET = 3  # hexadecimal digits
_FREE_BETWEEN_PAGES = {"show", "recent", "disliked"}


def page_mark(asked: Any, options: Iterable[str], offset: int) -> str:
    """Return the end of a page's id. The pages of one list differ only in its last digits."""
    given = [(name, value) for name in sorted(options) if (value := getattr(asked, name))]
    shaping = [each for each in given if each[0] not in _FREE_BETWEEN_PAGES]
    which = stable_hash(repr((asked.placement, vars(asked).get("q"), shaping)))
    return f"{which % 2**24:06x}{offset:0{_OFFSET}x}"


def shown_by_rank(mark: str, newest_first: Iterable[ShownList]) -> dict[int, str]:
    """Return the ids that the marked list has shown since it last began, by their rank from 0."""
    by_rank = dict[int, str]()
    for shown in newest_first:
        if shown.list_id[:-_OFFSET].endswith(mark[:-_OFFSET]):
            start = int(shown.list_id[-_OFFSET:], 16)
            by_rank = dict(enumerate(json.loads(shown.items), start)) | by_rank
            if not start:
                break
    return dict(sorted(by_rank.items()))
