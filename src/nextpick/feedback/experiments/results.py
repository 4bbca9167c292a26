"""What the logged lists have achieved, by variant, placement and day."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.results import rows_of
from nextpick.feedback.experiments import comparing, records
from nextpick.feedback.experiments.crediting import MEASURES, Credited, credited
from nextpick.feedback.experiments.records import ABTest
from nextpick.feedback.experiments.variants import CONTROL, Shares
from nextpick.feedback.store import Store
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError
from nextpick.support.markup import as_html
from nextpick.validation.metrics import pooled_estimate
from nextpick.values.dates import DAY, format_day

RATES = {"clicks": "click_rate", "purchases": "purchase_rate", "revenue": "revenue_per_list"}
USUAL_WINDOW, LONGEST_WINDOW = 24, 24 * 365  # hours
SETTLING = 600  # seconds after a test's end, in which another server may turn out to run it still

_OF_TESTS = ["started", "ended", "model", "control_model", *comparing.COLUMNS]
_COUNTS = ["users", "lists", *MEASURES]
_RATES = [f"{rate}{end}" for rate in RATES.values() for end in ("", "_low", "_high")]


@dataclass(frozen=True)
class Results:
    """What `results` found.

    Args:
        totals: A row for each variant and placement.
        days: The same for each day, which is that of the list in UTC.
        comparisons: The newest test's variants against the control.
        verdicts: The same in words, after any warning.
        tests: The comparisons of every test, with its dates and the models that were tested.
    """

    totals: pd.DataFrame
    days: pd.DataFrame
    comparisons: pd.DataFrame
    verdicts: list[str]
    tests: pd.DataFrame

    def _repr_html_(self) -> str:
        return as_html("Results", self.totals, *self.verdicts)

    def __str__(self) -> str:
        table = self.totals[["variant", "placement", *_COUNTS]].to_string(index=False)
        return "\n".join(self.verdicts if self.totals.empty else [table, *self.verdicts])


def read_results(data: Dataset, address: str, hours: float) -> Results:
    """Open the store at an address for reading, and return what `results_in` finds there."""
    with closing(Store(address, read_only=True)) as store:
        return results_in(store, data, hours)


def results_in(store: Store, data: Dataset, hours: float) -> Results:
    """Return what a store's logged lists have achieved, and how the newest test's variants compare.

    An event without a list id is credited to a list from up to `hours` before it.
    """
    if not 0 <= hours <= LONGEST_WINDOW:
        raise NextpickError(f"The window must be from 0 to {LONGEST_WINDOW:,} hours, not {hours}.")
    found, keys = credited(store, data, 3600 * hours), ["variant", "placement"]
    comparisons, verdicts, tables = pd.DataFrame(columns=comparing.COLUMNS), [], []
    for test in records.all_tests(store):
        if not (outcome := test.outcome or _outcome(test, store, data, 3600 * hours, found)):
            continue
        comparisons = pd.DataFrame(outcome["comparisons"], columns=comparing.COLUMNS)
        ending = [f"This test ended on {format_day(test.ended)}."] if test.ended else []
        verdicts = ending + outcome["warnings"] + comparing.verdicts(comparisons)
        tables.append(_with_record(comparisons, test))
    tests = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_OF_TESTS)
    if found is None:
        columns = [*keys, *_COUNTS, *_RATES]
        totals, days = pd.DataFrame(columns=columns), pd.DataFrame(columns=["day", *columns])
        return Results(totals, days, comparisons, verdicts or ["No list has been logged."], tests)
    lists = found.lists.assign(day=found.lists["time"] // DAY * DAY)
    days = _summed(lists, ["day", *keys])
    days["day"] = days["day"].map(format_day)
    return Results(_summed(lists, keys), days, comparisons, verdicts, tests)


def fix_ended_tests(store: Store, data: Dataset) -> None:
    """Write into the record of each ended test how it came out, before its lists expire."""
    for test in records.all_tests(store):
        if test.ended and test.outcome is None and time.time() > test.ended + SETTLING:
            outcome = _outcome(test, store, data, 3600 * USUAL_WINDOW, None)
            records.amend(store, test, outcome=json.dumps(outcome))


def _outcome(
    test: ABTest,
    store: Store,
    data: Dataset,
    window: float,
    found: Credited | None,
) -> dict[str, Any]:
    """Return a test's comparisons and warnings, or nothing if it has ended without any users."""
    if test.ended and test.outcome is None:
        found = credited(store, data, window, until=test.ended)
    if found is None or test.outcome is not None:
        return {}
    users, shares = comparing.by_user(found, test), Shares.of_label(test.label)
    rows = rows_of(comparing.compared(users, shares))
    is_empty = test.ended and users.empty
    return {} if is_empty else {"comparisons": rows, "warnings": comparing.lopsided(users, shares)}


def _with_record(comparisons: pd.DataFrame, test: ABTest) -> pd.DataFrame:
    started, ended = (e and datetime.fromtimestamp(int(e), UTC).isoformat() for e in test[:2])
    models = {name: ", then ".join(each) for name, each in test.models.items()}
    own = [models.get(name) for name in comparisons["variant"]]
    dated = comparisons.assign(
        started=started, ended=ended, model=own, control_model=models.get(CONTROL)
    )
    return dated[_OF_TESTS]


def _summed(lists: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    rows = [(*names, *_row(group)) for names, group in lists.groupby(keys, observed=True)]
    table = pd.DataFrame(rows, columns=[*keys, *_COUNTS, *_RATES])
    return table.sort_values(keys, ignore_index=True)


def _row(lists: pd.DataFrame) -> Iterator[Any]:
    users = lists["user"].to_numpy()
    clicks, purchases, revenue = lists[MEASURES].sum()
    yield from (len(np.unique(users[users >= 0])), len(lists), int(clicks), int(purchases))
    yield round(revenue, 6)
    # A list for nobody counts as a user of its own.
    people = pd.factorize(np.where(users < 0, -1 - np.arange(len(users)), users))[0]
    for measure in MEASURES:
        values = lists[measure].to_numpy()
        rate, low, high = pooled_estimate(values, people)
        if not values.any():  # the rule of three, which says nothing of amounts
            low, high = 0.0, np.nan if measure == "revenue" else 3 / (people.max() + 1)
        yield from (rate, float(np.maximum(low, 0)), high)
