"""Finding the users that a store has forgotten in an export, of whom it keeps only digests."""

import re
from collections.abc import Container, Mapping

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.fresh import digest
from nextpick.data.report.account import Account
from nextpick.support.arrays import Bools, look_up
from nextpick.values.dates import FURTHEST_ZONE

_SEPARATORS = re.compile(r"[,;|\t\"']"), re.compile(r"[,;|\s\"':]")  # an id may hold spaces


def names_any(text: str, digests: Container[str]) -> bool:
    """Tell whether a quoted row or a message holds an id that has one of these digests."""
    words = (word.strip() for each in _SEPARATORS for word in each.split(text))
    return any(digest(word) in digests for word in words if word)


def without_their_rejections(accounts: list[Account], digests: Container[str]) -> list[Account]:
    """Return the accounts without the rejected rows that name these users. Others stay the same."""

    def without(account: Account) -> Account:
        kept = [e for e in account.rejections if not names_any(e.partition(": ")[2], digests)]
        return account if kept == account.rejections else account.copy_with(rejections=kept)

    return list(map(without, accounts))


def since_forgotten(data: Dataset, forgotten: Mapping[str, int]) -> tuple[Events, Bools]:
    """Return the events less what users did before they were forgotten, and who has none left.

    An export in local time may date their last act some hours after they were forgotten.
    """
    log = data.events
    if not forgotten:
        return log, np.zeros(len(data.users), bool)
    changes = np.array([forgotten.get(digest(user), 0) for user in data.users.ids.tolist()], float)
    forgotten_at = look_up(changes / 1e6, log.user, 0)
    is_later = log.filled("time") > forgotten_at + FURTHEST_ZONE
    log = log.take((forgotten_at == 0) | (is_later & data.interpretation.dated))
    return log, (changes > 0) & ~np.isin(np.arange(len(changes)), log.user)
