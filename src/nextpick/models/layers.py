"""One layer of a network, as the model file keeps it."""

from nextpick.records import Record, stored
from nextpick.support.arrays import Floats


class Layer(Record, stored_as="layer"):
    weights: Floats = stored("inputs", "outputs")
    biases: Floats = stored("outputs")
