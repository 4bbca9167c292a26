"""The size of the network, and how it is trained."""

from typing import Literal

from nextpick.models.base import Model
from nextpick.models.settings import setting
from nextpick.support.errors import NextpickError


class DeepFMSettings(Model):
    factors: int = setting(
        16, "The size of every field's embedding.", least=1, most=1024, search=(8, 64)
    )
    hidden: list[int] = setting([64, 32], "The sizes of the MLP's layers.")
    terms: Literal["all", "fm", "linear"] = setting(
        "all", "The whole network, it without the MLP, or its first-order terms alone."
    )
    epochs: int = setting(
        20, "The most passes over the data. Validation usually ends it sooner.", least=1
    )
    batch_size: int = setting(512, "The most rows in one step.", least=1)
    learning_rate: float = setting(0.005, "Adam's step size.", above=0, search=(0.0005, 0.02))
    weight_decay: float | None = setting(
        None,
        "AdamW's pull toward 0. By default the same for an epoch of any size.",
        least=0,
        search=(0.001, 2),
    )
    device: str = setting(
        "auto", "Where to train: cpu, cuda, or auto for a GPU where there is one."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.hidden or not all(1 <= size <= 8192 for size in self.hidden):
            raise NextpickError("deepfm's hidden must be one or more sizes from 1 to 8192.")
