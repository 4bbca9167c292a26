"""Training the network. This is the only file that needs PyTorch."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, linear, softplus

from nextpick.kernels.pool import blocks_of
from nextpick.models.deepfm.examples import TrainingRows
from nextpick.models.deepfm.inputs import Bags
from nextpick.models.deepfm.network import Network
from nextpick.models.deepfm.settings import DeepFMSettings
from nextpick.models.layers import Layer
from nextpick.support.arrays import Array, Ints
from nextpick.support.errors import NextpickError
from nextpick.support.progress import progress

NEGATIVES = 32  # drawn for a batch, and set against each of its events
HIDDEN_IDS = 0.05  # of the items pass as unseen, so that the network learns to place new ones
VALIDATION_SHARE, FEWEST_TO_VALIDATE, MOST_TO_VALIDATE = 0.1, 500, 30_000
LEAST_STEPS, MOST_EVENTS = 40, 150_000  # in one epoch
SMALLEST_BATCH = 12
EPOCH_DECAY = 80.0
PATIENCE, LEAST_TOTAL_STEPS, UNVALIDATED_EPOCHS = 2, 500, 3


class Module(nn.Module):
    def __init__(
        self, slots: int, query_fields: int, item_fields: int, settings: DeepFMSettings
    ) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(settings.seed)
        self.pairwise, self.split = settings.terms != "linear", query_fields * settings.factors
        table = 0.03 * torch.randn(slots, settings.factors + 1, generator=generator)
        self.table = nn.Parameter(table)
        self.bias = nn.Parameter(torch.zeros(()))
        inputs = self.split + item_fields * settings.factors
        sizes = [inputs, *settings.hidden, 1] if settings.terms == "all" else []
        self.weights = nn.ParameterList(
            torch.randn(n, m, generator=generator) * (2 / n) ** 0.5 for n, m in pairwise(sizes)
        )
        self.biases = nn.ParameterList(torch.zeros(m) for m in sizes[1:])

    def embed(self, *sides: tuple[Tensor, Tensor, Tensor]) -> list[Tensor]:
        """Return each side's fields, (rows, fields, width), from its slots, weights and pooling.

        All sides share one lookup in the table.
        """
        flat = [slots.flatten() for slots, _, _ in sides]
        looked_up = self.table.index_select(0, torch.cat(flat)).split(list(map(len, flat)))
        fields = []
        for rows, (slots, weights, pooling) in zip(looked_up, sides, strict=True):
            rows = rows.view(*slots.shape, -1)
            one_each = len(pooling) == slots.shape[1]
            fields.append(rows if one_each else torch.bmm(pooling * weights[:, None], rows))
        return fields

    def side(self, fields: Tensor, is_item: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Reduce embedded fields to the three parts of a `Side`, as `Network.side` does."""
        embeddings, first_order = fields.split([fields.shape[2] - 1, 1], dim=2)
        alone, total = first_order.sum((1, 2)), embeddings.sum(1)
        flat = hidden = embeddings.flatten(1)
        if self.pairwise:
            alone = alone + (total.square().sum(1) - flat.square().sum(1)) / 2
        if self.weights:
            first = self.weights[0]
            if is_item:
                hidden = torch.addmm(self.biases[0], flat, first[self.split :])
            else:
                hidden = flat @ first[: self.split]
        return alone, total, hidden

    def forward(self, query: Sequence[Tensor], item: Sequence[Tensor]) -> Tensor:
        """Return the logits of two sides, whose leading axes broadcast."""
        logits = query[0] + item[0] + self.bias
        if self.pairwise:
            logits = logits + (query[1] * item[1]).sum(-1)
        if self.weights:
            values = query[2] + item[2]
            for layer in range(1, len(self.weights)):
                values = linear(values.relu_(), self.weights[layer].T, self.biases[layer])
            logits = logits + values[..., 0]
        return logits

    def exported(self) -> Network:
        """Return a copy of the present parameters as a NumPy `Network`."""

        def array(tensor: Tensor) -> Array:
            return tensor.detach().cpu().numpy().copy()

        layers = [
            Layer(weights=array(w), biases=array(b))
            for w, b in zip(self.weights, self.biases, strict=True)
        ]
        return Network(
            table=array(self.table), bias=self.bias.item(), pairwise=self.pairwise, layers=layers
        )


class Trainer:
    def __init__(self, examples: TrainingRows, settings: DeepFMSettings) -> None:
        self.examples, self.settings, self.device = examples, settings, _device(settings.device)
        self.rng = np.random.default_rng(settings.seed)
        self.users, self.context, self.items = (
            [self._tensor(part) for part in bags[:2]]
            for bags in (examples.users, examples.context, examples.items)
        )
        places = [examples.users.fields, examples.context.fields + len(examples.users.pooling())]
        if examples.labels is None:
            history = examples.histories(np.zeros(1, int), self.rng)[0][0]
            places.append(np.full(len(history), np.concatenate(places).max(initial=-1) + 1))
        query = Bags(examples.users.slots, examples.users.weights, np.concatenate(places))
        self.poolings = [self._tensor(bags.pooling()) for bags in (query, examples.items)]
        query_fields, item_fields = map(len, self.poolings)
        self.module = Module(examples.slots, query_fields, item_fields, settings).to(self.device)
        rows = len(examples) if examples.labels is not None else min(len(examples), MOST_EVENTS)
        usual_decay = EPOCH_DECAY / max(rows / settings.batch_size, 2 * LEAST_STEPS)
        decay = usual_decay if settings.weight_decay is None else settings.weight_decay
        self.optimiser = torch.optim.AdamW(
            self.module.parameters(), settings.learning_rate, weight_decay=decay, fused=True
        )
        if examples.labels is None:
            self.module.bias.data -= np.log(NEGATIVES)
        # Popular items are drawn more often, since telling those apart is what is hard.
        self._chances = np.bincount(examples.item) ** 0.75
        self._chances /= self._chances.sum()

    def run(self) -> tuple[Network, list[list[float]]]:
        """Train, and return the best epoch's network and each epoch's losses.

        Those are its training loss and, if there are enough rows to hold some out, its validation
        loss.
        """
        rows = self.rng.permutation(len(self.examples))
        held = min(int(VALIDATION_SHARE * len(rows)), MOST_TO_VALIDATE)
        held = held if len(rows) >= FEWEST_TO_VALIDATE else 0
        epochs = self.settings.epochs if held else min(self.settings.epochs, UNVALIDATED_EPOCHS)
        losses: list[list[float]] = []
        best, lowest, waited, steps = self.module.exported(), np.inf, 0, 0
        with progress("Training deepfm", epochs) as advance, _one_thread():
            while len(losses) < epochs and (waited < PATIENCE or steps < LEAST_TOTAL_STEPS):
                batches = self._batches(rows[held:])
                losses.append([self.epoch(batches)])
                if held:
                    losses[-1].append(self._validate(rows[:held]))
                if not np.isfinite(losses[-1]).all():
                    raise NextpickError(
                        f"deepfm's loss stopped being finite in epoch {len(losses)}. Set "
                        "learning_rate lower."
                    )
                steps, waited = steps + len(batches), waited + 1
                if losses[-1][-1] < lowest:
                    best, lowest, waited = self.module.exported(), losses[-1][-1], 0
                elif steps >= LEAST_TOTAL_STEPS:
                    self.optimiser.param_groups[0]["lr"] /= 3
                advance(1)
        return best, losses

    def epoch(self, batches: Sequence[Ints]) -> float:
        """Take one step for each batch of examples, and return their mean loss."""
        total = torch.zeros((), device=self.device)
        for batch in batches:
            loss = self.loss(batch, self.rng)
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            total += loss.detach()
        return total.item() / len(batches)

    def loss(self, rows: Ints, rng: np.random.Generator) -> Tensor:
        """Return the mean loss of these examples: against their labels, or against drawn items."""
        examples, module = self.examples, self.module
        users, items = examples.user[rows], examples.item[rows]
        parts = [self._rows(self.users, users), self._rows(self.context, rows)]
        if examples.labels is None:
            negatives = rng.choice(len(self._chances), NEGATIVES, p=self._chances)
            items = np.append(items, negatives)
            parts.append([self._tensor(each) for each in examples.histories(rows, rng)])
        slots, weights = (torch.cat(each, dim=1) for each in zip(*parts, strict=True))
        item_slots, item_weights = self._rows(self.items, items)
        if examples.labels is None:
            as_new = self._tensor(rng.random(len(items)) < HIDDEN_IDS)
            item_slots[:, 0].masked_fill_(as_new, examples.unseen_item)
        fields = module.embed(
            (slots, weights, self.poolings[0]), (item_slots, item_weights, self.poolings[1])
        )
        query, item = module.side(fields[0], is_item=False), module.side(fields[1], is_item=True)
        if examples.labels is not None:
            labels = self._tensor(examples.labels[rows])
            return binary_cross_entropy_with_logits(module(query, item), labels)
        positive = module(query, [part[: len(rows)] for part in item])
        negative = module([part[:, None] for part in query], [part[len(rows) :] for part in item])
        # Noise-contrastive estimation: a logit, less the log of how often its item is drawn,
        # tells an event from a draw.
        drawn = np.log(self._chances[items] * np.count_nonzero(self._chances), dtype=np.float32)
        own, others = self._tensor(drawn).split([len(rows), NEGATIVES])
        differs = self._tensor(examples.item[rows, None] != negatives)
        losses = softplus(own - positive) + (softplus(negative - others) * differs).sum(1)
        # A user with many likes counts for more than one with few, but not in proportion.
        lengths = examples.likes.starts[users + 1] - examples.likes.starts[users]
        weights = self._tensor(lengths.astype(np.float32) ** -0.5)
        return (losses * weights).sum() / weights.sum()

    def _batches(self, rows: Ints) -> list[Ints]:
        size = min(self.settings.batch_size, len(rows))
        if self.examples.labels is not None:  # a second pass memorises, so validate before it
            size = min(size, max(len(rows) // LEAST_STEPS, SMALLEST_BATCH))
        rounds = -(-LEAST_STEPS * size // len(rows))
        order = np.concatenate([self.rng.permutation(rows) for _ in range(rounds)])
        order = order[:MOST_EVENTS] if self.examples.labels is None else order
        return [order[block] for block in blocks_of(len(order), size)]

    @torch.no_grad()
    def _validate(self, rows: Ints) -> float:
        same_draws, blocks = np.random.default_rng(0), blocks_of(len(rows), 1024)
        total = sum(self.loss(rows[b], same_draws).item() * (b.stop - b.start) for b in blocks)
        return total / len(rows)

    def _rows(self, tensors: list[Tensor], rows: Ints) -> list[Tensor]:
        index = self._tensor(rows % len(tensors[0]))  # -1 is the last, which is for nobody
        return [each.index_select(0, index) for each in tensors]

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise NextpickError(
            f"PyTorch finds no device {name!r} here. Set device to auto or cpu."
        ) from None


_lock = threading.Lock()
_usual_threads: list[int] = []  # for each training under way, the number from before the first


@contextmanager
def _one_thread() -> Iterator[None]:
    """Hold PyTorch to one thread inside a `with` block.

    A step is too small to share out, and its rounding would change with the threads.
    """
    with _lock:
        own = torch.get_num_threads()  # a new thread starts with what another has set
        _usual_threads.append(_usual_threads[0] if _usual_threads else own)
        torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's moments of rare slots fade into these slow numbers
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        with _lock:
            torch.set_num_threads(_usual_threads.pop())
