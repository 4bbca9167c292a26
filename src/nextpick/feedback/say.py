"""How much say one browser client has in what others get, and in results.

An event beyond these caps is muted: it shapes its own user's lists, and nothing else.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, bindparam, func, select

from nextpick.data.fresh import Say
from nextpick.feedback.schema import events
from nextpick.live.changes import Event, change_at
from nextpick.values.dates import DAY

# For one client, in any 30 days. A household shares an address, so it may have several visitors.
WINDOW = 30 * DAY
MOST_VISITORS = 3  # for one item, or in one A/B test
MOST_ON_AN_ITEM, MOST_EVENTS = 30, 3000

_COUNTED = (
    select(events.c.item_id, events.c.user_id, func.count())
    .where(events.c.client == bindparam("client"), events.c.change > bindparam("since"))
    .group_by(events.c.item_id, events.c.user_id)
)


def with_say(connection: Connection, new: Sequence[Event]) -> Iterator[Event]:
    """Yield the events of one request with their `say`. Only those that count keep their client."""
    client = next((each.client for each in new if each.client is not None), None)
    asked = {"client": client, "since": change_at(time.time() - WINDOW)}
    counted: dict[str, Counter[str]] = {each.item_id: Counter() for each in new}  # by user
    total = 0
    for item, user, count in () if client is None else connection.execute(_COUNTED, asked).all():
        total += count
        if item in counted:
            counted[item][user] = count
    for event in new:
        users = counted[event.item_id]
        is_heard = event.user_id in users or len(users) < MOST_VISITORS
        if event.client is None:
            yield event._replace(say=Say.CAPPED.value) if event.sender else event
        elif is_heard and users.total() < MOST_ON_AN_ITEM and total < MOST_EVENTS:
            users[event.user_id] += 1
            total += 1
            yield event._replace(say=Say.CAPPED.value)
        else:
            yield event._replace(say=Say.MUTED.value, client=None)
