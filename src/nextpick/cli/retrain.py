from nextpick.cli.options import Options
from nextpick.retraining.retrain import retrain


def run(options: Options) -> None:
    retrain(options.model, force=options.force, database=options.database)
