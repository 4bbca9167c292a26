"""nextpick: tested, explained recommendations from a file of ratings, clicks or orders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0.dev0"

if TYPE_CHECKING:
    from nextpick.api import load as load
    from nextpick.api import read as read
    from nextpick.api import results as results
    from nextpick.api import train as train
    from nextpick.api import tune as tune
    from nextpick.api import write_lists as write_lists
    from nextpick.data.dataset import Dataset as Dataset
    from nextpick.evaluation.evaluate import evaluate as evaluate
    from nextpick.evaluation.report.page import write_report as write_report
    from nextpick.feedback.training_data import with_feedback as with_feedback
    from nextpick.kernels.pool import threads as threads
    from nextpick.models.base import Model as Model
    from nextpick.recommender import Recommender as Recommender
    from nextpick.registry import *  # noqa: F403
    from nextpick.retraining.retrain import retrain as retrain
    from nextpick.sample import sample_tables as sample_tables
    from nextpick.storage.tables import write_table as write_table
    from nextpick.support.errors import NextpickError as NextpickError
    from nextpick.support.errors import Refused as Refused

# Names are imported when first used, so that `import nextpick` and --help load nothing heavy.
_HOMES = {
    "Dataset": "data.dataset",
    "NextpickError": "support.errors",
    "threads": "kernels.pool",
    "Model": "models.base",
    "read": "api",
    "Recommender": "recommender",
    "load": "api",
    "train": "api",
    "sample_tables": "sample",
    "write_table": "storage.tables",
    "write_report": "evaluation.report.page",
    "tune": "api",
    "results": "api",
    "retrain": "retraining.retrain",
    "Refused": "support.errors",
    "write_lists": "api",
    "with_feedback": "feedback.training_data",
    "evaluate": "evaluation.evaluate",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"nextpick.{_HOMES[name]}"), name)
    if name[0].isupper() and name in _models():
        return _models()[name]
    raise AttributeError(f"module 'nextpick' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_models()])


def _models() -> dict[str, Any]:
    return {model.__name__: model for model in import_module("nextpick.registry").MODELS.values()}
