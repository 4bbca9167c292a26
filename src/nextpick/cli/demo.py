import secrets
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from nextpick.api import read, train
from nextpick.auto.model import Auto
from nextpick.cli.options import Options
from nextpick.cli.output import print_table
from nextpick.feedback.address import usual_address
from nextpick.lists.placements import USUAL_NAME
from nextpick.lists.suggested_placements import suggested_placements
from nextpick.recommender import Recommender
from nextpick.sample import sample_tables
from nextpick.storage.tables import write_table
from nextpick.support.errors import NextpickError

FILES = ("ratings.csv", "films.csv", "viewers.csv")
MODEL, MINUTES = "films.nextpick", 0.4


def run(options: Options) -> None:
    """Run `nextpick demo`: train on a generated sample, show some lists, and perhaps serve it."""
    with TemporaryDirectory(prefix="nextpick-") as scratch:
        folder = _empty_folder(options.out) if options.out else Path(scratch)
        print("This is a generated sample: an invented film service. No film or viewer is real.")
        for name, table in zip(FILES, sample_tables(options.seed), strict=True):
            write_table(table, folder / name)
        ratings, films, viewers = (folder / name for name in FILES)
        _step(
            "Train on three CSV files",
            f"train {FILES[0]} --items {FILES[1]} --users {FILES[2]} --set minutes={MINUTES} "
            f"--out {MODEL}",
        )
        data = read(ratings, items=films, users=viewers)
        print(data.report(full=False).replace(str(folder / "_")[:-1], ""))  # bare file names
        recommender = train(data, Auto(minutes=MINUTES), seed=options.seed)
        told = recommender.model.report()
        print(*told[:6], "  ...", *told[-2:], sep="\n")
        recommender.save(folder / MODEL)
        _show_lists(recommender)
        if options.serve:
            (folder / USUAL_NAME).write_text(suggested_placements(data), "utf-8")
            _serve(folder / MODEL, options.port)
    kept = f"The files are in {folder}." if options.out else "Keep these files with --out FOLDER."
    print(f"\n{kept} For your own: nextpick train FILE --out my.nextpick")


def _show_lists(recommender: Recommender) -> None:
    data, shown = recommender.data, ["rank", "title", "source", "reason"]
    favourite = data.items.titles[data.fans.argmax()]
    _step("A regular viewer", f"recommend {MODEL} --user 7 -k 5")
    print_table(recommender.recommend(7, 5)[shown])
    _step(
        "A stranger who likes one film, on a budget",
        f"recommend {MODEL} --liked {shlex.quote(favourite)} --where 'price < 5' -k 5",
    )
    print_table(recommender.recommend(k=5, liked=favourite, where="price < 5")[shown])
    _step("A newcomer, of whom only the age is known", f"recommend {MODEL} --profile age=14 -k 3")
    print_table(recommender.recommend(k=3, profile={"age": 14})[shown])
    _step("A wish in words", f"recommend {MODEL} --text 'a heist on a space station' -k 3")
    print_table(recommender.recommend(k=3, text="a heist on a space station")[shown])


def _serve(model: Path, port: int) -> None:
    from nextpick.cli.serve import api_key
    from nextpick.server.running import serve
    from nextpick.server.setup import Setup

    _step("Click in a storefront, and see it in the dashboard", f"serve {MODEL} --storefront")
    key = api_key()
    setup = Setup(
        model,
        usual_address(model),
        key,
        public_key=key and secrets.token_hex(16),
        placements=str(model.with_name(USUAL_NAME)),
        storefront=True,
    )
    serve(setup, port=port, open_page=True)


def _step(what: str, command: str) -> None:
    print(f"\n# {what}\n$ nextpick {command}", flush=True)


def _empty_folder(name: str) -> Path:
    folder = Path(name)
    if taken := [file for file in (*FILES, MODEL, USUAL_NAME) if (folder / file).exists()]:
        raise NextpickError(f"{folder / taken[0]} exists. Give --out a new folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise NextpickError(f"Cannot make the folder {name}: {error.strerror}.") from None
    return folder
