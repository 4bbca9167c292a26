from nextpick.cli.inputs import read_data
from nextpick.cli.options import Options
from nextpick.data.summary import summary
from nextpick.errors import printable
from nextpick.recommender import load
from nextpick.storage.model_file import is_model_file


def run(options: Options) -> None:
    if options.events and (options.events.endswith(".nextpick") or is_model_file(options.events)):
        recommender = load(options.events, lazily=False)
        data, model = recommender.data, recommender.model
        settings = ", ".join(f"{name}={value}" for name, value in model.settings().items())
        print(printable(f"Model: {model!r}"))
        print(printable(f"  Settings: {settings or 'none'}"))
        print(printable(f"  Fallbacks: {', '.join(map(repr, recommender.fallbacks))}"))
    else:
        data = read_data(options)
    print(data.report())
    print("\n".join(summary(data)))
