"""Every command's options. Nothing heavy is imported here, so that --help is instant."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from nextpick import __version__
from nextpick.cli.values import (
    database,
    duration,
    lengths,
    name_and_number,
    number,
    pair,
    pin,
    rating_code,
    variant,
    whole_number,
)
from nextpick.request import OPTIONS, OPTIONS_FOR
from nextpick.support.errors import NextpickError

Options = argparse.Namespace


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Raise a NextpickError where argparse would print the usage and exit."""
        raise NextpickError(f"{message[:1].upper()}{message[1:]}. See {self.prog} --help.")


def parse(arguments: Sequence[str] | None) -> Options:
    """Return the options of a command line. Without a command, print the help and exit."""
    parser = _Parser(
        prog="nextpick",
        description="Tested, explained recommendations from a file of ratings, clicks or orders.",
        epilog="Start with: nextpick demo",
    )
    parser.add_argument("--version", action="version", version=f"nextpick {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (summary, *groups) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for add_options in (*groups, _everywhere):
            add_options(command)
    options, extra = parser.parse_known_args(arguments)
    if extra:
        raise _unexpected(extra[0], options.command)
    if options.command is None:
        parser.print_help()
        parser.exit()
    return options


def _unexpected(word: str, command: str | None) -> NextpickError:
    see = f"See nextpick {f'{command} ' if command else ''}--help."
    if word.startswith("-"):
        return NextpickError(f"Unknown option {word}. {see}")
    cure = "An option takes one value: repeat it for more, and quote a value with spaces."
    if _data in _COMMANDS[command or "models"]:
        cure = f"A catalogue goes after --items. {cure}"
    return NextpickError(f"Unexpected {word!r}. {cure} {see}")


def _repeated(group: Any, flag: str, metavar: str, help: str, type: Any = str) -> None:
    _option(group, flag, metavar, help, action="append", default=[], type=type)


def _option(group: Any, flag: str, metavar: str, help: str, **more: Any) -> None:
    group.add_argument(flag, metavar=metavar, help=help, **more)


def _switch(group: Any, flag: str, help: str) -> None:
    group.add_argument(flag, action="store_true", help=help)


def _choice(group: Any, flag: str, choices: Sequence[str], help: str, **more: Any) -> None:
    group.add_argument(flag, choices=choices, help=help, **more)


def _whole(group: Any, flag: str, help: str, default: int | None = None) -> None:
    _option(group, flag, "N", help, type=whole_number, default=default)


def _everywhere(parser: argparse.ArgumentParser) -> None:
    _whole(parser, "--threads", "how many to use; default: one for each core")
    _whole(parser, "--seed", "of everything random; default: 0", 0)


def _data(parser: argparse.ArgumentParser) -> None:
    _option(parser, "events", "EVENTS", "ratings, clicks or orders", nargs="?")
    group = parser.add_argument_group("data")
    _option(group, "--items", "FILE", "the catalogue")
    _option(group, "--users", "FILE", "facts about the users")
    roles = "user, item, rating, weight, event, time, age, session, position, label, context"
    roles += " or automatic"
    _repeated(group, "--column", "ROLE=NAME", f"the header or position of the {roles}", pair)
    roles = "id, title, text, tags, votes, score, time, product, market, available or expires"
    _repeated(group, "--item-column", "ROLE=NAME", f"likewise for the catalogue's {roles}", pair)
    _repeated(group, "--user-column", "id=NAME", "likewise for the users' id", pair)
    _repeated(group, "--keep", "CONDITION", "use only such items, users or events")
    for flag, meaning in ("--unrated", "seen, not rated"), ("--filler", "not seen"):
        about = f"the rating that means '{meaning}'"
        _option(group, flag, "VALUE|none", about, type=rating_code, default="auto")
    _option(group, "--liked-at", "RATING", "the lowest liked rating", type=number)
    weights = "such as cart=3; below 0 is a dislike, 0 is merely seen"
    _repeated(group, "--event-weight", "NAME=NUMBER|ignore", weights, pair)
    _switch(group, "--allow-unmatched", "accept a catalogue that covers under half of the events")
    _choice(group, "--dates", ["day-first", "month-first"], "how to read 01/02/2024")
    _choice(group, "--decimal", ["point", "comma"], "how to read 1,234")
    _option(group, "--encoding", "NAME", "of the text files, such as cp1250; default: detected")


def _settings(group: Any) -> None:
    _repeated(group, "--set", "KEY=VALUE", "a setting of the model", pair)
    _option(group, "--config", "FILE.toml", "the model and its settings")


def _cluster(group: Any) -> None:
    _option(
        group, "--cluster", "ADDRESS", "a Dask scheduler; EVENTS is Parquet that its workers see"
    )


def _train(parser: argparse.ArgumentParser) -> None:
    _option(parser, "--out", "MODEL", "the file to write", required=True)
    _cluster(parser)
    about = "with --cluster, also write the merged histories as Parquet"
    _option(parser, "--histories", "FOLDER", about)
    about = "fold in what a server collected; default: the store that serving --out uses"
    _option(parser, "--feedback", "FILE|URL", about, nargs="?", const="")
    _switch(parser, "--force", "replace a model that has other data, or hard rules that this lacks")
    group = parser.add_argument_group("model")
    _option(group, "--model", "NAME", "default: auto; see nextpick models")
    _settings(group)
    about = "search the settings that were not given"
    _option(group, "--tune", "TRIALS", about, type=whole_number, nargs="?", const=25)
    _switch(group, "--repeat", "with auto, learn reorders too")
    _repeated(group, "--require", "CONDITION", "what every item in every list must meet")
    _repeated(group, "--rule", "RULE", "such as 'age < 18: genre lacks Horror'")
    _repeated(group, "--prefer", "PREFERENCE", "such as 'price near 20', for newcomers")


def _evaluate(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to compare with popularity")
    _repeated(group, "--model", "NAME", "a model, or a file trained on exactly this data")
    _settings(group)
    _repeated(group, "--lists", "FILE", "another system's user_id, rank and item_id")
    group = parser.add_argument_group("how")
    how = group.add_mutually_exclusive_group()
    _choice(
        how,
        "--split",
        ["time", "replay", "last", "next", "sessions", "random", "items"],
        "default: by the data",
    )
    _option(how, "--test", "FILE", "test on these events, and train on all of EVENTS")
    _whole(group, "--folds", "rolling in time, or with --split random")
    _option(group, "--split-at", "DATE", "where to cut in time")
    _option(group, "--test-share", "0..1", "default: 0.2", type=number, default=0.2)
    _option(group, "-k", "N[,N]", "default: 10", type=lengths, action="extend")
    _switch(group, "--repeat", "permit and count items already seen")
    _option(group, "--report", "FILE.html", "write a page to share")
    _cluster(group)


def _predict(parser: argparse.ArgumentParser) -> None:
    _option(parser, "pairs", "PAIRS", "a table of users and items")
    _repeated(parser, "--column", "ROLE=NAME", "the header or position of the user or item", pair)


def _model_file(parser: argparse.ArgumentParser) -> None:
    _option(parser, "model", "MODEL", "a file that train wrote")


def _store(parser: argparse.ArgumentParser) -> None:
    about = "the server's feedback; default: $NEXTPICK_DATABASE, or the file beside the model"
    _option(parser, "--database", "FILE|URL|none", about, type=database, default=True)


def _list_options(group: Any, names: Iterable[str]) -> None:
    repeated: dict[str, Any] = {"items": str, "conditions": str, "fields": str}
    repeated |= {"facts": pair, "limits": name_and_number, "pins": pin}
    for name in names:
        kind, _, _, placeholder, help = OPTIONS[name]
        flag = f"--{name.replace('_', '-')}"
        if kind in repeated:
            _repeated(group, flag, placeholder, help, repeated[kind])
        elif kind == "switch":
            _switch(group, flag, help)
        else:
            _option(group, flag, placeholder, help, type=number if kind == "share" else str)


def _recommend(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for whom (with none of these: a newcomer)")
    who = group.add_mutually_exclusive_group()
    _option(who, "--user", "ID", "one user")
    _switch(who, "--all", "every known user")
    _option(who, "--users-from", "FILE", "the users in a table")
    _option(who, "--histories-from", "FILE", "the users in a table of events, after those events")
    _repeated(group, "--column", "ROLE=NAME", "a header or position in that table of events", pair)
    _list_options(group, (name for name in OPTIONS if name not in OPTIONS_FOR["similar"]))
    about = "with --all: Dask workers write --out as a Parquet folder"
    _option(group, "--cluster", "ADDRESS", about)
    _switch(group, "--reasons", "explain batch lists too")
    _option(
        group, "--cap", "FIELD", "in batch lists, offer an item to no more users than this says"
    )
    _switch(group, "--log", "log batch lists in the feedback store, and give each a list_id")


def _shelves(parser: argparse.ArgumentParser) -> None:
    _option(parser, "--placement", "NAME", "the page, such as home", required=True)
    _placements(parser)
    _option(parser, "--user", "ID", "for whom; default: a newcomer")
    _option(parser, "--item", "ITEM", "the id or title that the page is about")
    _option(parser, "--query", "TEXT", "what the page is a search for")
    _option(parser, "-k", "N", "the most rows of a shelf", type=int)
    _list_options(parser, OPTIONS)
    _option(parser, "--allow-from", "FILE", "only the items in a table")


def _new_file(usual: str, default: str | None) -> Any:
    def add(parser: argparse.ArgumentParser) -> None:
        _option(parser, "--out", "FILE.toml", f"default: {usual}", default=default)
        _switch(parser, "--force", "replace the file if it exists")

    return add


def _similar(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--item", help="an id or a title")
    _option(parser, "--user", "ID", "alone: similar users; with --item: like it, for this user")


def _search(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    _option(what, "text", "TEXT", "what is wanted, in words", nargs="?")
    _option(what, "--queries-from", "FILE", "a table with the column query")
    _option(parser, "--user", "ID", "whose taste decides among equal matches")
    _list_options(parser, (e for e in OPTIONS_FOR["search"] if e not in OPTIONS_FOR["similar"]))
    _switch(parser, "--reasons", "with --queries-from, explain the rows too")


def _list_controls(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the list")
    _option(group, "-k", "N", "its length (default: 10)", type=int)
    _list_options(group, OPTIONS_FOR["similar"])
    _placement(group)
    _option(group, "--allow-from", "FILE", "only the items in a table")
    _option(group, "--plot", "FILE", "draw it as .png, .svg or .pdf")


def _placement(group: Any) -> None:
    _option(group, "--placement", "NAME", "the options of one place, such as home")
    _placements(group)


def _placements(group: Any) -> None:
    _option(group, "--placements", "FILE.toml", "default: placements.toml beside the model")


def _rerank(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    _option(what, "--item", "ID", "one or more to put in order", action="extend", nargs="+")
    _option(what, "--items-from", "FILE", "the items in a table")
    _option(parser, "--user", "ID", "for whom; default: a newcomer")
    _list_options(parser, OPTIONS_FOR["rerank"])
    _placement(parser)
    _switch(parser, "--reasons", "explain every row, not only the first ten")


def _audience(parser: argparse.ArgumentParser) -> None:
    _option(parser, "--item", "ITEM", "an id or a title", required=True)
    _option(parser, "-k", "N", "how many users (default: 10)", type=int, default=10)
    _switch(parser, "--repeat", "also users who have seen it")
    _option(parser, "--exclude-from", "FILE", "a table of users to leave out, such as opt-outs")


def _retrain(parser: argparse.ArgumentParser) -> None:
    _model_file(parser)
    _switch(parser, "--force", "replace it even if the data has shrunk or the lists are worse")


def _results(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group()
    _switch(what, "--days", "a row for each day too")
    _switch(what, "--comparisons", "the variants against the control, as a table")
    _switch(what, "--tests", "the comparisons of every A/B test, with its dates and models")
    about = "how long after a list an event without its list_id is credited to it; default: 24"
    _option(parser, "--window", "HOURS", about, type=number, default=24)


def _output(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    _choice(group, "--format", ["table", "csv", "json"], "default: table", default="table")
    _option(group, "--out", "FILE", "write .csv, .parquet or .jsonl instead")


def _serve(parser: argparse.ArgumentParser) -> None:
    _model_file(parser)
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs an API key")
    _whole(parser, "--workers", "processes that answer; default: 1", 1)
    about = "for feedback; default: $NEXTPICK_DATABASE, or SQLite beside the model"
    _option(parser, "--database", "URL", about)
    _switch(parser, "--force", "take over the store of another model, or drop its hard rules")
    _option(parser, "--api-key-file", "FILE", "default: $NEXTPICK_API_KEY")
    about = "a key for placements and events alone; default: $NEXTPICK_PUBLIC_KEY"
    _option(parser, "--public-key-file", "FILE", about)
    about = "that your backend signs tokens with; default: $NEXTPICK_TOKEN_SECRET"
    _option(parser, "--token-secret-file", "FILE", about)
    about = "requests a second for each browser client; 0 is no limit; default: 10"
    _option(parser, "--rate-limit", "N", about, type=number, default=10)
    about = "whose X-Forwarded-For is believed; default: loopback and private networks"
    _repeated(parser, "--trusted-proxy", "NETWORK", about)
    _placements(parser)
    about = "give another model a share of the users, as in new=new.nextpick:0.5"
    _repeated(parser, "--variant", "NAME=MODEL:SHARE", about, variant)
    _whole(parser, "--log-days", "how long shown lists are kept; 0 keeps none; default: 30", 30)
    _whole(parser, "--visitor-days", "how long visitors' events are kept; default: 30", None)
    _whole(parser, "--event-days", "how long any event is kept; default: for ever", None)
    _switch(parser, "--storefront", "also serve a small shop, made of the widget, at /shop")
    _option(parser, "--retrain-every", "TIME", "such as 24h", type=duration)


def _port(parser: argparse.ArgumentParser) -> None:
    _option(
        parser, "--port", "PORT", "to listen on; default: 8000", type=whole_number, default=8000
    )


def _inspect(parser: argparse.ArgumentParser) -> None:
    one = parser.add_mutually_exclusive_group()
    _option(one, "--item", "ITEM", "for a model file: an item's fields, as JSON")
    _option(one, "--user", "ID", "for a model file: a user's facts and history, as JSON")
    _store(parser)
    about = "for a model file: write the settings that train it again"
    _option(parser, "--config", "FILE.toml", about)


def _models(parser: argparse.ArgumentParser) -> None:
    _option(parser, "name", "NAME", "show this model's settings", nargs="?")


def _demo(parser: argparse.ArgumentParser) -> None:
    _option(parser, "--out", "FOLDER", "keep the sample's files and model here")
    _switch(parser, "--serve", "then explore it in a browser")


def _asking(own: Any, *later: Any) -> tuple[Any, ...]:
    """Return the options of a command that asks a model and its store for a table."""
    return _model_file, own, _store, *later, _output


# Each command's summary, and then the functions that add its options. It runs in cli/NAME.py.
_COMMANDS: dict[str, tuple[Any, ...]] = {
    "demo": ("See it work on a generated sample.", _demo, _port),
    "inspect": ("Show how data is read, or what a model file holds.", _data, _inspect),
    "train": ("Train a model and write it to one file.", _data, _train),
    "evaluate": ("Compare models with the obvious baselines.", _data, _evaluate, _output),
    "recommend": ("List the best items for someone.", *_asking(_recommend, _list_controls)),
    "search": ("List the items that match a text.", *_asking(_search, _list_controls)),
    "shelves": ("List the shelves of a page.", *_asking(_shelves)),
    "similar": ("List similar items or users.", *_asking(_similar, _list_controls)),
    "rerank": ("Put given items in order for someone.", *_asking(_rerank)),
    "audience": ("List the users most likely to want an item.", *_asking(_audience)),
    "predict": ("Predict ratings for pairs.", *_asking(_predict)),
    "placements": (
        "Write placements for home, product, cart and search that suit a model.",
        _model_file,
        _new_file("placements.toml beside the model", None),
    ),
    "wording": (
        "Write the words of reasons and headings, for you to change.",
        _new_file("wording.toml", "wording.toml"),
    ),
    "serve": ("Answer over HTTP, with live feedback and a page to explore.", _serve, _port),
    "results": ("Show what a server's lists have achieved.", *_asking(_results)),
    "retrain": ("Train a model again, and replace it if that is safe.", _retrain, _store),
    "erase": ("Erase forgotten users from a model's files now.", _model_file, _store),
    "compile": ("Compile the usual kernels now, so that no later command waits.",),
    "models": ("List the models and their settings.", _models),
}
