"""Texts as unit vectors, from an ONNX sentence encoder. It needs the `embeddings` extra."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.models.content.encoder_files import TOKENIZER, WEIGHTS, EncoderSettings, files_to_run
from nextpick.support.arrays import Floats, unit_rows
from nextpick.support.errors import NextpickError, missing_extra
from nextpick.support.progress import progress

BATCH_TOKENS = 4096
TOKEN_LETTERS = 20  # more than any token has on average, so the rest of a text need not be split
# Both report to their makers, ONNX Runtime with an id of the device, unless told before import.
NO_TELEMETRY = "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"

# From one text's token vectors. Only the direction counts, so a sum does for a mean.
POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.sum(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0),
    "weightedmean": lambda tokens: np.arange(1, len(tokens) + 1, dtype=np.float32) @ tokens,
}


def recipe_of(encoder: str) -> EncoderSettings:
    """Return the settings that an encoder's files give, downloading those files if need be."""
    with _loading(encoder):
        return EncoderSettings.of(encoder)


def encode(texts: list[str], encoder: str, recipe: EncoderSettings, prefix: str) -> Floats:
    """Return a unit vector for each text, (texts, dimensions). An empty text gives zeros."""
    tokenizer, session = _load(encoder, recipe.revision, recipe.longest)
    whole = [(prefix + text)[: TOKEN_LETTERS * recipe.longest] for text in texts]
    by_length = np.argsort([len(text) for text in whole], kind="stable")  # so that little is padded

    def vectors_of(block: slice) -> Floats:
        batch = [
            whole[row].lower() if recipe.lower_case else whole[row] for row in by_length[block]
        ]
        tokens = [tokenizer.encode(text).ids for text in batch]
        lengths = np.array([len(each) for each in tokens])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(tokens)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        wanted = {each.name: inputs[each.name].astype(np.int64) for each in session.get_inputs()}
        states = session.run(None, wanted)[0].astype(np.float32, copy=False)
        pool = POOLINGS[recipe.pooling]
        return np.stack([pool(each[:n]) for each, n in zip(states, lengths.clip(1), strict=True)])

    widest = min(recipe.longest, max(128, *map(len, whole)))
    blocks = blocks_of(len(texts), max(1, BATCH_TOKENS // widest))
    vectors = unit_rows(np.concatenate(map_blocks(vectors_of, blocks, "Embedding texts")))
    vectors = vectors[np.argsort(by_length)]
    vectors[[not text for text in texts]] = 0
    return vectors


@cache
def _load(encoder: str, revision: str | None, longest: int) -> tuple[Any, Any]:
    with _loading(encoder):
        import onnxruntime

        if os.environ["ORT_DISABLE_TELEMETRY"] == "1":  # it may have been imported without
            onnxruntime.disable_telemetry_events()
        weights, vocabulary = files_to_run(encoder, revision)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # batches share our pool, which a fork starts anew
        session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        return _tokenizer(vocabulary, longest), session


def _tokenizer(path: str, longest: int) -> Any:
    """Load a tokenizer that cuts a text at `longest` tokens and pads none.

    It is set up through its JSON, which is the same before and after tokenizers 1.0.
    """
    from tokenizers import Tokenizer

    cut = {"max_length": longest, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
    settings = json.loads(Path(path).read_bytes()) | {"truncation": cut, "padding": None}
    tokenizer: Any = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


@contextmanager
def _loading(encoder: str) -> Iterator[None]:
    for variable in NO_TELEMETRY:
        os.environ.setdefault(variable, "1")
    try:
        for library in "huggingface_hub", "onnxruntime", "tokenizers":
            import_module(library)
    except ImportError:
        raise missing_extra("vectors=embedding", "embeddings") from None
    try:
        with progress(f"Loading {encoder}"):
            yield
    except NextpickError:
        raise
    except Exception as error:  # the three libraries share no narrower type
        cause = str(error).partition("\n")[0].rstrip(".")
        raise NextpickError(
            f"Cannot load the encoder {encoder}: {cause}. Set encoder to a Hugging Face model, "
            f"or a folder, that has {WEIGHTS} and {TOKENIZER}."
        ) from None
