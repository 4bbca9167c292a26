"""Roles in a table with headers. A header proposes a role, and the values must bear it out."""

from collections.abc import Mapping

from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.doubtful_items import refuse_a_doubtful_item
from nextpick.reading.columns.joins import best_joining
from nextpick.reading.columns.objections import Candidate, objection_to, objection_to_prefixed
from nextpick.reading.columns.roles import Roles, column_of, free_names, only, unclaimed_names
from nextpick.reading.headers import Tiers
from nextpick.reading.table import Column, Table

# By role, those that leave no room for it. Beside a label, every other column is context.
_RULED_OUT_BY = {
    "rating": ("label",),
    "label": ("rating",),
    "weight": ("label",),
    "event": ("label",),
    "time": ("age", "position"),
    "age": ("time", "position"),
    "position": ("time", "age", "label"),
}


def find_by_header(table: Table, roles: Roles, facts: Mapping[str, Table]) -> None:
    """Fill in the roles that are still open. `facts` has the tables of items and users, by role."""
    for role in headers.EVENT_ROLES:
        is_context = role == "session" and roles.get("label") and roles.get("user")
        if role in roles or is_context or any(map(roles.get, _RULED_OUT_BY.get(role, ()))):
            continue
        _settle(table, roles, role, facts.get(role))
        if role not in roles and role in headers.PREFIXED:
            _settle_prefixed(table, roles, role, facts.get(role))
        if role == "item" and not roles.get("item"):
            _find_unnamed_item(table, roles, facts.get("item"))
    if not roles.get("item"):
        return
    if table.reasons["item"].startswith("by its header"):
        refuse_a_doubtful_item(table, roles)
    rest, item = unclaimed_names(table, roles), table.column(roles["item"][0])
    is_open = "user" not in roles and not roles.get("session")
    if is_open and len(rest) == 1 and evidence.is_a_free_id(table.column(rest[0]), item):
        roles["user"], table.reasons["user"] = rest, "the only other id"


def _settle(table: Table, roles: Roles, role: str, facts: Table | None) -> None:
    tiers = [*headers.EVENT_ROLES[role], *headers.WEAK.get(role, ())]
    free = [name for name in free_names(table, roles) if name not in table.implied.values()]
    columns = list(map(table.column, headers.in_rank_order(free, tiers)))
    # An id that few rows have gives way to a full one, even under a less usual header.
    rivals = columns + (_prefixed(table, roles, role) if role == "item" else [])
    objections = {c.name: objection_to(role, Candidate(table, c, rivals, roles)) for c in columns}
    standing, why = [name for name in objections if not objections[name]], "by its header"
    if facts is not None and len(columns) > 1:
        # Ids go before titles, which a catalogue may happen to spell more alike.
        ids = [name for name in objections if not headers.fits(name, headers.ITEM_ROLES["title"])]
        usable = [name for name in ids if role == "user" or name in standing]
        joining = best_joining(table, usable, facts, role)
        if joining := joining or best_joining(table, standing, facts, role):
            standing = [name for name in joining if name in standing] or joining
            why = f"by its header, and it matches {facts.source}"
    earlier = list(objections)
    if standing:
        roles[role] = only(table, role, _without_redundant(table, role, standing, tiers))
        earlier = earlier[: earlier.index(roles[role][0])]
    # A weak header that came to nothing is not worth a word.
    worthy = (name for name in earlier if objections[name] and headers.proposes(name, role))
    passed_over = [f"not {name}, which {objections[name]}" for name in worthy]
    if standing or passed_over:
        table.reasons[role] = "; ".join([why if standing else "none", *passed_over])


def _prefixed(table: Table, roles: Roles, role: str) -> list[Column]:
    named = headers.in_rank_order(unclaimed_names(table, roles), headers.PREFIXED[role])
    named = [name for name in named if not headers.proposes(name, *headers.EVENT_ROLES)]
    return [table.column(n) for n in named if not headers.means(n, "about_others")]


def _settle_prefixed(table: Table, roles: Roles, role: str, facts: Table | None) -> None:
    tiers, columns = headers.PREFIXED[role], _prefixed(table, roles, role)
    candidates = (Candidate(table, each, columns, roles) for each in columns)
    standing = [each.column.name for each in candidates if not objection_to_prefixed(role, each)]
    if facts is not None and role == "item":  # the catalogue knows better than such a header
        standing = best_joining(table, standing, facts, role)
    if standing:
        roles[role] = only(table, role, _without_redundant(table, role, standing, tiers))
        table.reasons[role] = "by its header's last words"


def _without_redundant(table: Table, role: str, names: list[str], tiers: Tiers) -> list[str]:
    """Those of the surest tier, without any that says nothing beyond another."""
    if len(names := headers.surest(names, tiers)) == 1:
        return names
    columns = list(map(table.column, names))
    if role == "time":  # the finest tells the others, as a timestamp tells its date
        most_filled = max(each.filled_share for each in columns)
        columns = [each for each in columns if each.filled_share > 0.9 * most_filled]
        finest = max(columns, key=lambda each: len(each.values))
        is_finer = sum(len(each.values) == len(finest.values) for each in columns) == 1
        if all(
            evidence.are_same_days(table, finest, each)
            or (is_finer and not evidence.agreement(finest, each) < 0.99)
            for each in columns
        ):
            return [finest.name]
    if role == "event":  # of a type and its name, the better known, and then the finer
        best = max(columns, key=lambda each: (evidence.known_event_share(each), len(each.values)))
        agreeing = (max(evidence.agreement(best, c), evidence.agreement(c, best)) for c in columns)
        if all(each >= 0.99 for each in agreeing):
            return [best.name]
    if role == "session":  # an id that is on one line of its order groups nothing
        columns = [each for each in columns if not evidence.never_repeats(each)] or columns[:1]
    fullest = max(columns, key=evidence.filled_share)
    others = [c.name for c in columns if c is not fullest and not evidence.are_alike(c, fullest)]
    return [name for name in names if name == fullest.name or name in others]


def _find_unnamed_item(table: Table, roles: Roles, catalogue: Table | None) -> None:
    """By the catalogue, or as the one id that repeats, or as the one column that is left."""
    other_roles, free = headers.EVENT_ROLES.keys() - {"item"}, unclaimed_names(table, roles)
    rest = [name for name in free if not headers.proposes(name, *other_roles)]
    rest = [name for name in rest if not headers.means(name, "user_agent")]
    rest = [name for name in rest if table.column(name).filled_share > 0.5]
    ids = [name for name in rest if _may_be_items(table.column(name))]
    names = [name for name in rest if not evidence.known_event_share(table.column(name))]
    has_owner = roles.get("user") or headers.surest(free, headers.EVENT_ROLES["session"])
    if catalogue and (joining := best_joining(table, ids or rest, catalogue, "item")):
        roles["item"], why = only(table, "item", joining), f"it matches {catalogue.source}"
    elif ids:
        user, columns = column_of(table, roles, "user"), list(map(table.column, rest))
        finer = {name: evidence.finer_than(table.column(name), columns, user) for name in ids}
        # Not a brewery, but a beer.
        ids = [name for name in ids if set(finer[name]).isdisjoint(ids)]
        roles["item"] = only(table, "item", [*dict.fromkeys([*finer[ids[0]], *ids])])
        why = "the only other id that repeats"
    elif len(names) == 1 and has_owner:
        roles["item"], why = names, "the only column left"
    elif not has_owner and (rated := _rated_once(table, rest)):
        roles["item"], why = rated[:1], "as it names what each row rates"
    else:
        return
    table.reasons["item"] = why


def _rated_once(table: Table, names: list[str]) -> list[str]:
    """In a list of ratings without users, the links and then the names that hardly repeat."""
    if not headers.surest(table.names, headers.EVENT_ROLES["rating"]):
        return []
    named = headers.in_rank_order(names, ["* uri|url|link", "NAME"])
    return [name for name in named if len(table.column(name).values) > 0.9 * len(table)]


def _may_be_items(column: Column) -> bool:
    is_id = headers.looks_like_id(column.name) or (
        headers.key(column.name).endswith("id")
        and len(column.values) > evidence.ENOUGH_ROWS
        and not headers.fits(column.name, ["* paid|valid|bid"])
    )
    # What has one value in most rows is a circumstance, such as a goal or a campaign.
    counts = column.counts()
    is_spread = counts.sum() <= 2 * evidence.ENOUGH_ROWS or counts.max() <= 0.6 * counts.sum()
    return is_id and is_spread and evidence.varies(column) and not evidence.never_repeats(column)
