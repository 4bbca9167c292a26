"""One layer of a network, as the model file keeps it."""

from nextpick.arrays import Floats
from nextpick.records import Record, stored


class Layer(Record, stored_as="layer"):
    weights: Floats = stored("inputs", "outputs")
    biases: Floats = stored("outputs")
