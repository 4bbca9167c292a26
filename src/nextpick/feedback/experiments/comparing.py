"""Comparing the variants of an A/B test, user by user.

An ordinary interval that is looked at every day will in the end exclude 0 by chance. These are
asymptotic confidence sequences (Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas 2024), which hold
at all looks together. With n users and m = 1 + n / SCALE, the margin is

    standard error * sqrt(m / (m - 1) * log(m / risk ^ 2))
"""

from __future__ import annotations

from typing import Any

import numpy as np

from nextpick.feedback.experiments.crediting import Credited
from nextpick.feedback.experiments.records import ABTest
from nextpick.feedback.experiments.variants import CONTROL, Shares
from nextpick.feedback.say import MOST_VISITORS
from nextpick.support.arrays import Floats
from nextpick.support.deferred import pd
from nextpick.support.errors import plural

RISK, LOPSIDED_RISK = 0.05, 0.001  # for all measures and variants together
SCALE = 300  # users; the intervals are at their tightest for about ten times as many
FEWEST_USERS = 100  # of each side, and
FEWEST_ACTIVE = 30  # of both who have anything to count, for means to be near to normal
MEASURES = {
    "clicks": "clicks per list",
    "purchases": "purchases per user",
    "revenue": "revenue per user",
}
COLUMNS = ["variant", "measure", "users", "control_users", "value", "control_value"]
COLUMNS += ["difference", "low", "high", "outcome"]


def standard_errors(users: int, risk: float) -> float:
    """Return how many standard errors a difference must exceed, with this many users."""
    m = 1 + users / SCALE
    return float(np.sqrt(m / (m - 1) * np.log(m / risk**2)))


def by_user(credited: Credited, test: ABTest) -> pd.DataFrame:
    """Return a row for each user in a test: their variant, and their MEASURES.

    A user counts once, for the variant of their first list, and of one browser client's visitors
    only the first few count. Purchases count from that list on, also where no list led to them.
    Otherwise a model would win by listing what people were going to buy anyway.
    """
    lists = credited.lists[(credited.lists["test"] == test.label) & (credited.lists["user"] >= 0)]
    lists = lists[lists["time"].between(test.started, test.ended or np.inf)]
    users = (
        lists.sort_values("time", kind="stable")
        .groupby("user", sort=False)
        .agg(
            variant=("variant", "first"),
            since=("time", "min"),
            clicks=("clicks", "mean"),
            client=("client", "min"),  # which is -1 once the backend has vouched for them
        )
    )
    users = users[(users["client"] < 0) | (users.groupby("client").cumcount() < MOST_VISITORS)]
    sales = users.reset_index().merge(credited.sales.astype({"user": int}), on="user")
    sales = sales[sales["time"] >= sales["since"]]
    totals = sales.groupby("user")[["purchases", "revenue"]].sum()
    return users.join(totals).fillna({"purchases": 0, "revenue": 0})


def compared(users: pd.DataFrame, shares: Shares) -> pd.DataFrame:
    """Return a row of COLUMNS for each variant and measure, which compares it with the control.

    `users` is as `by_user` gives it.
    """
    risk, control = RISK / len(MEASURES) / len(shares.variants), users[users["variant"] == CONTROL]
    rows = [
        (name, title, *_difference(own[measure].to_numpy(), control[measure].to_numpy(), risk))
        for name in shares.variants
        for own in [users[users["variant"] == name]]
        for measure, title in MEASURES.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def verdicts(comparisons: pd.DataFrame) -> list[str]:
    """Return a sentence for each row that `compared` gave."""

    def verdict(row: Any) -> str:
        subject = f"{row.measure.capitalize()}, {row.variant} against {CONTROL}"
        sizes = f"{row.users:,} and {plural(row.control_users, 'user')}"
        if np.isnan(row.low):
            counted = row.measure.split()[0]
            return (
                f"{subject}: it is too early to tell, with {sizes}. Each side needs "
                f"{FEWEST_USERS}, and {FEWEST_ACTIVE} in all must have any {counted}."
            )
        level = row.control_value
        change, low, high = (
            f"{each / level:+.1%}" if level > 0 else f"{each:+.3g}"
            for each in (row.difference, row.low, row.high)
        )
        said = "it is too early to tell" if row.outcome == "too early" else row.outcome
        return (
            f"{subject}: {said}, at {row.value:.4g} against {level:.4g} ({change}; 95% interval "
            f"{low} to {high}; {sizes})."
        )

    return list(map(verdict, comparisons.itertuples()))


def lopsided(users: pd.DataFrame, shares: Shares) -> list[str]:
    """Return a list of one warning if a variant has more or fewer users than chance would give."""
    counts, total = users["variant"].value_counts(), len(users)
    if total < FEWEST_USERS:
        return []
    for name, share in shares.everyone.items():
        margin = standard_errors(total, LOPSIDED_RISK) * np.sqrt(total * share * (1 - share))
        if abs((count := counts.get(name, 0)) - total * share) > margin:
            return [
                f"The split is lopsided: {name} has {count / total:.1%} of the {total:,} users, "
                f"and should have {share:.1%}. Do not trust the comparison. A cache or a failing "
                "page may be losing one side's lists."
            ]
    return []


def _difference(own: Floats, control: Floats, risk: float) -> tuple[Any, ...]:
    both, sizes = np.append(own, control), (len(own), len(control))
    means = [each.mean() if len(each) else np.nan for each in (own, control)]
    difference, margin = means[0] - means[1], np.nan
    if min(sizes) >= FEWEST_USERS and np.count_nonzero(both) >= FEWEST_ACTIVE:
        # A small side may have missed the rare large values, and then its own variance is too low.
        variance = sum(max(each.var(ddof=1), both.var()) / len(each) for each in (own, control))
        margin = standard_errors(len(both), risk) * np.sqrt(variance)
    outcome = "better" if difference > margin else "worse" if difference < -margin else "too early"
    return *sizes, *means, difference, difference - margin, difference + margin, outcome
