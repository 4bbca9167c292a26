"""Logging batch lists, such as those of a mail, so that what they achieve shows in the results."""

import json
import secrets
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from nextpick.feedback.address import beside
from nextpick.feedback.experiments.variants import CONTROL
from nextpick.feedback.lineage import check_related, join_lineage
from nextpick.feedback.list_log import BATCH, ROWS_AT_ONCE, ListLog, ShownList
from nextpick.feedback.store import Store
from nextpick.kernels.pool import blocks_of
from nextpick.lists.answer import Answer
from nextpick.recommender import Recommender
from nextpick.support.arrays import Texts, texts


def log_lists(
    rec: Recommender, model: Path, address: str, answer: Answer, placement: str | None
) -> Texts:
    """Write an answer's lists to a store, which is made if need be, and return each asker's id.

    Without a placement they count under the name "batch". An empty list is not logged.
    """
    list_ids = texts(BATCH + secrets.token_hex(14) for _ in range(len(answer.offers)))
    item_ids, rows = rec.data.items.offers.ids, np.flatnonzero(answer.lists.lengths).tolist()

    def shown(row: int) -> ShownList:
        items = item_ids[answer.offers[row][answer.lists.items[row] >= 0]].tolist()
        sources, chances = (each and json.dumps(each) for each in answer.origins(row))
        whose = list_ids[row], time.time(), answer.askers.ids[row], placement or BATCH, CONTROL
        return ShownList(*whose, None, json.dumps(items), None, sources, chances)  # type: ignore[arg-type]

    with closing(Store(address)) as store:
        if store.lineage():
            check_related(rec.data, store)
        else:
            join_lineage(rec, model, store, force=False, if_unused=address == beside(model))
        log = ListLog(store.database)
        for block in blocks_of(len(rows), ROWS_AT_ONCE):
            log.add(list(map(shown, rows[block])))
    return list_ids
