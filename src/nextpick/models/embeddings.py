"""Items as sentence embeddings, from an ONNX encoder. It needs the `embeddings` extra."""

from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.entities import Catalogue
from nextpick.data.fields import Labels
from nextpick.errors import NextpickError, missing_extra
from nextpick.kernels.pool import blocks_of, thread_count
from nextpick.kernels.sparse import Sparse, unit_rows
from nextpick.progress import progress
from nextpick.records import Record, stored

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LONGEST_TEXT = 128  # tokens, which is what the small encoders were trained on
BATCH = 32


class Embeddings(Record, stored_as="embeddings"):
    fields: list[str]
    encoder: str
    vectors: Floats = stored("items", "dimensions")

    @classmethod
    def of(cls, items: Catalogue, fields: list[str], encoder: str) -> Self:
        vectors = encode(_descriptions(items, fields), encoder)
        return cls(fields=fields, encoder=encoder, vectors=vectors)

    def updated(self, items: Catalogue, changed: Ints) -> Self:
        vectors = np.pad(self.vectors, [(0, len(items) - len(self.vectors)), (0, 0)])
        vectors[changed] = encode(_descriptions(items.take(changed), self.fields), self.encoder)
        return self.but(vectors=vectors)

    def cosines(self, tastes: Sparse, text: str | None) -> Floats:
        profiles = unit_rows(tastes.times(self.vectors))
        if text:
            profiles = unit_rows(profiles + encode([text], self.encoder))
        scores = profiles @ self.vectors.T
        scores[:, self.vectors[:, 0] == 0] = np.nan
        return scores

    def between(self, some: Ints, others: Ints) -> Floats:
        return self.vectors[some] @ self.vectors[others].T

    def shared(self, one: int, other: int) -> list[str]:
        return []

    def shared_with_text(self, text: str, item: int) -> list[str]:
        return []


def encode(texts: list[str], encoder: str) -> Floats:
    """A unit vector for each text: the mean of its tokens' vectors. An empty text gives zeros."""
    tokenizer, session = _load(encoder)
    by_length = np.argsort([len(text) for text in texts], kind="stable")  # so that little is padded
    parts = []
    with progress("Embedding texts", len(texts)) as advance:
        for block in blocks_of(len(texts), BATCH):
            batch = [texts[row][: 20 * LONGEST_TEXT] for row in by_length[block]]
            tokens = tokenizer.encode_batch(batch)
            ids = np.array([each.ids for each in tokens], np.int64)
            mask = np.array([each.attention_mask for each in tokens], np.int64)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            wanted = {each.name: inputs[each.name] for each in session.get_inputs()}
            states = session.run(None, wanted)
            parts.append((states[0] * mask[:, :, None]).sum(axis=1, dtype=np.float32))
            advance(len(tokens))
    vectors = unit_rows(np.concatenate(parts))[np.argsort(by_length)]
    vectors[[not text for text in texts]] = 0
    return vectors


def _descriptions(items: Catalogue, names: list[str]) -> list[str]:
    # The title goes first, since a long text is cut off.
    names = sorted(names, key=lambda name: name not in items.roles.get("title", []))
    fields = [field for name in names if isinstance(field := items.fields[name], Labels)]
    return [
        ". ".join(", ".join(labels[:8]) for field in fields if (labels := field.shown(row)))
        for row in range(len(items))
    ]


@cache
def _load(encoder: str) -> tuple[Any, Any]:
    try:
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Padding, Tokenizer, Truncation
    except ImportError:
        raise missing_extra("vectors=embedding", "embeddings") from None

    def file(name: str) -> str:
        folder = Path(encoder)
        try:
            return str(folder / name) if folder.is_dir() else hf_hub_download(encoder, name)
        except Exception as error:
            raise OSError(f"its {name} is missing, or the hub cannot be reached.") from error

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    try:
        with progress(f"Loading {encoder}"):
            weights = file("onnx/model.onnx")
            tokenizer = Tokenizer.from_file(file("tokenizer.json"))
            session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    except Exception as error:  # the three libraries share no narrower type
        raise NextpickError(
            f"Cannot load the encoder {encoder}: {str(error).splitlines()[0]} Set encoder to a "
            "Hugging Face model, or a folder, that has onnx/model.onnx and tokenizer.json."
        ) from None
    tokenizer.truncation = Truncation(max_length=LONGEST_TEXT)
    tokenizer.padding = Padding(pad_id=tokenizer.padding.pad_id if tokenizer.padding else 0)
    return tokenizer.compile(), session
