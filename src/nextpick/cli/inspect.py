import json

import tomli_w

from nextpick.api import load
from nextpick.cli.inputs import read_data
from nextpick.cli.options import Options
from nextpick.cli.output import tell
from nextpick.data.report.non_products import hint_at_non_products
from nextpick.loading import read_model
from nextpick.recommender import Recommender
from nextpick.storage.atomic import replacing
from nextpick.storage.model_file import is_model_file
from nextpick.support.errors import NextpickError, printable


def run(options: Options) -> None:
    """Run `nextpick inspect`: show how data is read, or a model file, or an item or user in one."""
    if options.events and (options.item or options.user):
        recommender = load(options.events, database=options.database)
        found = recommender.item(options.item) if options.item else recommender.user(options.user)
        print(json.dumps(found, indent=2))
        return
    if options.events and (options.events.endswith(".nextpick") or is_model_file(options.events)):
        recommender = read_model(options.events, lazily=False)
        data, model = recommender.data, recommender.model
        settings = ", ".join(f"{name}={value}" for name, value in model.settings().items())
        print(printable(f"Model: {model!r}"))
        print(printable(f"  Settings: {settings or 'none'}"))
        print(printable(f"  Fallbacks: {', '.join(map(repr, recommender.fallbacks))}"))
        print(*map(printable, model.report()), sep="\n")
        if options.config:
            _write_config(recommender, options.config)
    elif options.config:
        raise NextpickError("--config writes the settings of a trained model. Give a model file.")
    else:
        data = read_data(options)
    print(data.report())
    print(*map(printable, data.summary() + hint_at_non_products(data)), sep="\n")


def _write_config(recommender: Recommender, path: str) -> None:
    if not path.endswith(".toml"):
        raise NextpickError(f"Cannot write the settings to {path}. End its name with .toml.")
    config = recommender.model.as_config()
    for fallback in recommender.fallbacks:
        if fallback.reads_preferences and fallback.changed_settings():
            config["knowledge"] = fallback.changed_settings()
    with replacing(path) as partial:
        partial.write_text(tomli_w.dumps(config), "utf-8")
    tell(f"Wrote {path}")
