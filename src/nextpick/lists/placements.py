"""Placements: named options for the lists of one place, such as the home page, in a TOML file."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from nextpick.data.dataset import Dataset
from nextpick.data.entities import Catalogue
from nextpick.data.rules.references import seconds_from_now
from nextpick.lists.exclusions import exclusions_in
from nextpick.lists.own_wording import check_heading, wording_in
from nextpick.lists.resolving import offers_meant
from nextpick.request import OPTIONS, OPTIONS_FOR, Request, Use, as_list, check_options, positive
from nextpick.support.errors import NextpickError, listing, naming, note, unknown
from nextpick.support.toml_files import read_toml

USUAL_NAME = "placements.toml"
EXPLORE, GIVE_WAY_AFTER = 0.02, 10
MOST_SHELVES = 20
OWN_KEYS = "shelves", "heading", "per", "source"  # which no other placement hands down


@dataclass(frozen=True)
class Placement:
    name: str
    k: int | None
    options: Mapping[str, Any]
    give_way_after: int  # showings in vain; 0 is never
    public_reasons: bool  # they tell what a user has done, so the public key gets none by default
    shelves: tuple[str, ...] = ()  # the placements that it answers together
    heading: str | None = None
    per: str | None = None  # a field, for a shelf of each of the user's leading values

    def request(self, k: int | None, asked: Mapping[str, Any], data: Dataset, use: Use) -> Request:
        """Return the placement's request, narrowed by what is asked, for one use."""
        check_options(asked, known := OPTIONS_FOR[use])
        if self.shelves:
            raise NextpickError(
                f"The placement {self.name} has several lists. Ask for its shelves, or for one of "
                f"{listing(self.shelves)}."
            )
        if "wording" in asked:
            asked = {**asked, "wording": wording_in(asked["wording"])}
        if "exclude_from" in asked:
            asked = {**asked, "exclude_from": exclusions_in(asked["exclude_from"])}
        if self is NO_PLACEMENT:
            return _timed(Request.of(k, asked), data)
        options = {name: value for name, value in self.options.items() if name in known}
        own = Request(**options)
        for name, value in asked.items():
            if value is not None:
                options[name] = self._narrowed(name, getattr(own, name), value, data.items)
        if k is not None and self.k is not None:
            if positive(k, "k") > self.k:
                k = self._kept("k", self.k)
            elif k < self.k:  # such as its first page
                options["explore"] = 0
        options["owners_preferences"] = own.prefer
        return _timed(Request.of(self.k if k is None else k, options), data)

    def page(
        self,
        whole: Callable[[int | None], Request],
        k: int | None,
        offset: int,
        paged: Collection[str] | None,
    ) -> Request:
        """Return the request for a page, given that for a `whole` list of any length.

        `paged` has the ids that the earlier pages showed, and is None if they are not logged.
        """
        request = whole(k)
        end = request.k + offset
        if self.k is not None:  # so only its last page explores
            request = whole(end := min(end, self.k))
        elif offset or paged is None:  # the next page must know whom exploring displaced
            request = replace(request, explore=0)
        return replace(request, k=max(end - offset, 0), offset=min(offset, end), paged=paged or ())

    def _narrowed(self, name: str, own: Any, asked: Any, items: Catalogue) -> Any:
        match OPTIONS[name].narrowing, OPTIONS[name].kind:
            case "both", "facts":
                return dict(asked) | (own or {})
            case "both", "limits":  # by two spellings of one field, both would hold
                own = own or {}
                return own | {field: min(n, own.get(field, n)) for field, n in asked.items()}
            case "both", _:
                return *as_list(own), *as_list(asked)
            case "common", "fields":
                permitted = {each.casefold() for each in own}
                shown = [each for each in as_list(asked) if str(each).casefold() in permitted]
                return shown if shown and shown == as_list(asked) else self._kept(name, own, asked)
            case "common", _ if own is not None:
                ours, theirs = (set(offers_meant(items, as_list(each))) for each in (own, asked))
                return items.offers.ids[sorted(ours & theirs)].tolist()
            case "larger", _:
                return max(own, asked)
            case "smaller", _:
                return asked if asked <= own else self._kept(name, own)
            case "placement's", _:
                return self._kept(name, own, asked)
        return asked

    def _kept(self, name: str, own: Any, asked: Any = True) -> Any:
        """Return the placement's own value, with a note that it holds if another was asked for."""
        if asked:
            note(f"A request cannot widen the placement {self.name}, so its own {name} holds.")
        return own


NO_PLACEMENT = Placement("", None, {}, give_way_after=0, public_reasons=False)


@dataclass(frozen=True)
class Placements:
    by_name: Mapping[str, Placement]
    files: tuple[Path, ...] = ()  # that they were read from
    by_page: Mapping[str, list[Placement]] = field(default_factory=dict)  # its shelves

    @classmethod
    def read(cls, file: str | os.PathLike[str]) -> Self:
        """Read the placements of a TOML file, and the exclusions and wordings that they name."""
        files, given = [Path(file).expanduser()], read_toml(Path(file).expanduser())
        tables = {name: each for name, each in given.items() if isinstance(each, dict)}
        if not tables:
            raise NextpickError(f"{file} has no placement. Start each with a line such as [home].")
        with _in(file, "before the first placement"):
            common = _keys({n: each for n, each in given.items() if n not in tables}, files)
            if own := common.keys() & {*OWN_KEYS}:
                raise NextpickError(f"{min(own)} belongs to one placement.")
        keys, by_name, by_page = {}, {}, {}
        for name, table in tables.items():
            with _in(file, f"placement {name}"):
                keys[name] = _keys(table, files)
                by_name[name] = _placement(name, _inheriting(keys[name], common))
        for name, page in by_name.items():
            with _in(file, f"placement {name}"):
                _check_shelves(page, by_name)
            outer = _inheriting(keys[name], common)
            unpinned = {key: each for key, each in outer.items() if key != "pin"}
            by_page[name] = [
                _placement(shelf, _inheriting(keys[shelf], unpinned if place else outer))
                for place, shelf in enumerate(page.shelves)
            ]
        return cls(by_name, tuple(files), by_page)

    def shelves_of(self, name: str | None) -> list[Placement]:
        """Return a placement's shelves, with its options. One without any is its own shelf."""
        return self.by_page.get(name or "") or [self.named(name)]

    def named(self, name: str | None) -> Placement:
        """Return the placement of this name, or NO_PLACEMENT for None."""
        if name is None:
            return NO_PLACEMENT
        if name in self.by_name:
            return self.by_name[name]
        if not self.files:
            raise NextpickError(
                f"There is no placement {name!r}, since there is no file of them. Write a "
                f"{USUAL_NAME} with nextpick placements MODEL, or name one with --placements."
            )
        raise unknown("placement", name, self.by_name)


def current_placements(file: str | os.PathLike[str]) -> Placements:
    """Return a file's placements. They are read again only if it, or a file it names, differs."""
    path = Path(file).expanduser().absolute()
    placements, contents = _last_read.get(path, (None, None))
    with suppress(OSError):
        if placements and contents == [each.read_bytes() for each in placements.files]:
            return placements
    with suppress(OSError):  # before they are read, so that no change is missed
        contents = [each.read_bytes() for each in (placements.files if placements else [path])]
    placements = Placements.read(file)
    _last_read.clear()
    _last_read[path] = placements, contents
    return placements


_last_read: dict[Path, tuple[Placements, list[bytes] | None]] = {}


def file_for(model: str | os.PathLike[str], named: str | os.PathLike[str] | None) -> str | None:
    """Return the path of the named file, or else of the usual one beside the model, or None."""
    if named:
        return os.fspath(named)
    usual = Path(model).expanduser().absolute().with_name(USUAL_NAME)
    return str(usual) if usual.exists() else None


def _timed(request: Request, data: Dataset) -> Request:
    """Return the request with its moment in seconds."""
    if request.at is None:
        return request
    from nextpick.reading.typed_values import as_python, number_or_time

    if (offset := seconds_from_now(str(request.at))) is not None:
        return replace(request, at=time.time() + offset)
    with naming("at"):
        return replace(
            request, at=number_or_time(as_python(request.at), "date", data.interpretation)
        )


@contextmanager
def _in(file: object, place: str) -> Iterator[None]:
    try:
        yield
    except NextpickError as error:
        raise NextpickError(f"In {file}, {place}: {error}") from None


def _keys(given: Mapping[str, Any], files: list[Path]) -> dict[str, Any]:
    """Return a table's keys with their types. The files that they name are read, and noted."""
    from pydantic import ValidationError

    from nextpick.lists.option_types import in_words

    try:
        typed = _schema().model_validate(given)
    except ValidationError as error:
        raise NextpickError(in_words(error.errors()[0])) from None
    keys = {name: getattr(typed, name) for name in given}
    for name, read in ("exclude_from", exclusions_in), ("wording", wording_in):
        if name in keys:
            files.append(files[0].parent / keys[name])
            keys[name] = read(files[-1])
    check_heading(keys.get("heading", ""))
    return keys


def _inheriting(own: Mapping[str, Any], outer: Mapping[str, Any]) -> dict[str, Any]:
    """Return a placement's keys over those around it. Conditions and exclusions add up."""
    keys = {name: each for name, each in outer.items() if name not in OWN_KEYS} | dict(own)
    for name in own.keys() & outer.keys() & OPTIONS.keys():
        if OPTIONS[name].narrowing == "both":
            is_table = isinstance(own[name], dict)
            keys[name] = outer[name] | own[name] if is_table else outer[name] + own[name]
    return keys


def _placement(name: str, keys: Mapping[str, Any]) -> Placement:
    if not name.strip() or not name.isprintable():
        raise NextpickError("its name must be printable, and not blank.")
    options = {"explore": EXPLORE} | {n: each for n, each in keys.items() if n in OPTIONS}
    giving_way, is_told = keys.get("give_way_after", GIVE_WAY_AFTER), keys.get("public_reasons")
    as_shelf = tuple(keys.get("shelves", ())), keys.get("heading"), keys.get("per")
    return Placement(name, keys.get("k"), options, giving_way, bool(is_told), *as_shelf)


def _check_shelves(page: Placement, by_name: Mapping[str, Placement]) -> None:
    if page.shelves and (page.per or page.heading or "source" in page.options):
        raise NextpickError("give heading, per and source to its shelves.")
    for name in page.shelves:
        if name not in by_name:
            raise unknown("placement", name, by_name)
        if by_name[name].shelves:
            raise NextpickError(f"its shelf {name} may not have shelves itself.")


@cache
def _schema() -> Any:
    from pydantic import Field, create_model

    from nextpick.lists.option_types import Length, Strict, Text, declared_options

    own: dict[str, Any] = {
        "k": (Length | None, None),
        "exclude_from": (Text | None, None),
        "give_way_after": (Annotated[int, Field(ge=0, le=100)], GIVE_WAY_AFTER),
        "wording": (Text | None, None),
        "public_reasons": (bool, False),
        "shelves": (Annotated[list[Text], Field(min_length=1, max_length=MOST_SHELVES)], ()),
        "heading": (Text | None, None),
        "per": (Text | None, None),
    }
    return create_model("Placement", __base__=Strict, **declared_options() | own)
