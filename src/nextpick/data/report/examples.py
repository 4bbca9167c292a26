"""A few events in words, by which a column in the wrong role shows at a glance."""

import numpy as np

from nextpick.data.entities import Catalogue, Entities
from nextpick.data.events import Events
from nextpick.data.histories import taste_of
from nextpick.data.meaning.actions import Action
from nextpick.data.meaning.interpretation import Interpretation

_LONGEST = 40


def examples_of(
    log: Events, items: Catalogue, users: Entities, interpretation: Interpretation
) -> list[str]:
    """Return the first, the middle and the last event of a log, each as a line of words."""
    rows = np.unique([0, len(log) // 2, len(log) - 1]) if len(log) else np.empty(0, int)
    plain = log.copy_with(context=None)
    return [_in_words(plain.take(row), items, users, interpretation) for row in rows[:, None]]


def _in_words(
    event: Events, items: Catalogue, users: Entities, interpretation: Interpretation
) -> str:
    user, item, taste = event.user[0], event.item[0], taste_of(event, interpretation)[0]
    action = Action(abs(event.filled("action")[0]) or interpretation.usual_action)
    if event.undoes[0]:
        verb = "returned" if action is Action.PURCHASE else f"undid a {action.name.lower()} of"
    elif taste > 0:
        verb = "liked" if action is Action.UNSTATED else action.verb
    else:
        verb = "disliked" if taste < 0 else "merely saw"
    who = "someone" if user < 0 else f"user {_short(users.ids[user])}"
    titles = items.role("title")
    title = "".join(f" ({_short(each)})" for each in titles.shown(item)) if titles else ""
    facts = [
        f"{name} {value:g}"
        for name in ("rating", "weight", "position")
        if (column := getattr(event, name)) is not None and not np.isnan(value := column[0])
    ]
    if interpretation.dated and not np.isnan(time := event.filled("time")[0]):
        facts.append(f"at {np.datetime64(int(time), 's')}".replace("T", " "))
    return ", ".join([f"{who} {verb} item {_short(items.ids[item])}{title}", *facts])


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
