import sys

import pandas as pd

from nextpick.cli.options import Options
from nextpick.cli.output import print_table
from nextpick.models.settings import declared_settings
from nextpick.records import default_of
from nextpick.registry import MODELS, build


def run(options: Options) -> None:
    """Run `nextpick models`: list the models, or describe one with its settings."""
    if options.name is None:
        summaries = [_description(name).splitlines()[0] for name in MODELS]
        print_table(pd.DataFrame({"model": list(MODELS), "what for": summaries}))
        return
    settings = declared_settings(build(options.name))
    print(_description(options.name))
    rows = []
    for name, field in settings.items():
        default, declared = default_of(field), field.metadata["setting"]
        rows.append((name, "" if default is None else str(default), declared.help))
    print_table(pd.DataFrame(rows, columns=["setting", "default", "help"]))


def _description(name: str) -> str:
    return sys.modules[MODELS[name].__module__].__doc__ or name
