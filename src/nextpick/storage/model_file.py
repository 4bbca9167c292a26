"""The model file: an uncompressed zip of `model.json`, `.npy` arrays and JSON lists of text.

`model.json` holds the format version and a tree of records. Nothing in it is ever run as code.
"""

import dataclasses
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.kernels.sharing import shared, shared_matrix
from nextpick.kernels.sparse import Sparse
from nextpick.records import Record, Shape, default_of, saved_fields, shape_of, stored_name
from nextpick.storage.atomic import check_writable, replacing
from nextpick.storage.checks import Damaged, bind_axes, check_contents, require
from nextpick.storage.migrations import FORMAT, migrate
from nextpick.storage.narrowing import narrowed, widened
from nextpick.storage.open_file import OpenFile
from nextpick.support.arrays import Array, texts
from nextpick.support.errors import NextpickError

MANIFEST = "model.json"
READ_AT_ONCE = 2**23  # bytes; a file with no larger array is read whole, and closed
SMALL_FIELD = 2**16  # of any other file, a larger field is read and checked when it is first used


@dataclasses.dataclass(frozen=True)
class Streamed:
    """An array to write that comes in parts, and is never whole in this process."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    parts: Callable[[], Iterator[Array]]

    def __len__(self) -> int:
        return self.shape[0]


def check_replaceable(target: str | os.PathLike[str]) -> None:
    """Refuse a target that cannot be written, or where a model would overwrite other data."""
    path = check_writable(target)
    has_contents = path.exists() and path.stat().st_size > 0
    if has_contents and path.suffix != ".nextpick" and not is_model_file(path):
        raise NextpickError(
            f"{target} exists and is not a model. Choose another name, or delete it."
        )


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Return whether a path is a zip that holds `model.json`."""
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (OSError, ValueError, zipfile.BadZipFile):
        return False


def write(
    root: Record,
    sizes: dict[str, int],
    target: str | os.PathLike[str],
    version: str,
    as_read: os.stat_result | None = None,
) -> None:
    """Write a tree of records as a model file, which appears whole or not at all.

    `sizes` has the numbers of items and of users, and `version` is nextpick's release.
    `as_read` is as for `replacing`.
    """
    check_replaceable(target)
    with replacing(target, as_read) as path, zipfile.ZipFile(path, "w") as archive:
        tree = _Writer(archive).node(root, "")
        manifest = {"format": FORMAT, "written_by": version, "sizes": sizes, "root": tree}
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1, allow_nan=False))


def read(source: str | os.PathLike[str], lazily: bool = True) -> Any:
    """Return the root record of a model file, migrated to the present format and checked.

    With `lazily`, a large field is read and checked at its first use, and the file stays open.
    """
    with _explaining(source):
        file = OpenFile(Path(source).expanduser())
        archive = zipfile.ZipFile(file.reader())
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] > FORMAT:
            raise NextpickError(
                f"{source} comes from a newer nextpick, {manifest.get('written_by')}. It is in "
                f"format {manifest['format']}, and this one reads up to {FORMAT}. Upgrade nextpick."
            )
        migrate(manifest["root"], manifest["format"])
        stays_open = lazily and max(each.file_size for each in archive.filelist) > READ_AT_ONCE
        reader = _Reader(file, archive, source, SMALL_FIELD if stays_open else np.inf)
        root = reader.value(manifest["root"], Shape(), manifest["sizes"])
        if not reader.has_unread:
            file.close()
        return root


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.written: dict[int, tuple[object, str]] = {}  # holds each record, so no id is reused
        self.matrices: dict[tuple[int, ...], tuple[Sparse, Any]] = {}  # two models may share one

    def node(self, value: Any, name: str) -> Any:
        """Write a value's arrays under `name`, and return its part of the manifest."""
        if isinstance(value, Record):
            if id(value) in self.written:
                return {"same": self.written[id(value)][1]}
            self.written[id(value)] = value, name
            held = {stored_name(f): getattr(value, f.name) for f in saved_fields(value)}
            fields = {key: self.node(each, f"{name}/{key}") for key, each in held.items()}
            return {"record": value.stored_as, "name": name, "fields": fields}
        if isinstance(value, Sparse):
            key = id(value.columns), id(value.values), value.height, value.width
            if key not in self.matrices:
                self.matrices[key] = value, self._matrix(value, name)
            return self.matrices[key][1]
        if isinstance(value, np.ndarray | Streamed):
            return self._member(value, name.lstrip("/"))
        if isinstance(value, dict):
            return {
                "dict": {k: self.node(v, f"{name}/{n}") for n, (k, v) in enumerate(value.items())}
            }
        if isinstance(value, set):
            return sorted(value)
        if isinstance(value, list | tuple):
            return [self.node(each, f"{name}/{n}") for n, each in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    def _matrix(self, matrix: Sparse, name: str) -> dict[str, Any]:
        all_ones = isinstance(matrix.values, np.ndarray) and (matrix.values == 1).all()
        written = ["starts", "columns"] if all_ones else ["starts", "columns", "values"]
        stored = matrix
        if isinstance(matrix.columns, Streamed) and matrix.width <= 2**16:
            narrow = dataclasses.replace(matrix.columns, dtype=np.dtype("u2"))
            stored = matrix._replace(columns=narrow)
        parts = [self.node(getattr(stored, part), f"{name}/{part}") for part in written]
        return {"sparse": parts, "shape": [matrix.height, int(matrix.width), len(matrix.columns)]}

    def _member(self, array: Array | Streamed, name: str) -> dict[str, Any]:
        array, holds = narrowed(array) if isinstance(array, np.ndarray) else (array, None)
        name += ".json" if array.dtype == object else ".npy"
        with self.archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
            if isinstance(array, Streamed):
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                np.lib.format.write_array_header_1_0(member, header)
                for part in array.parts():
                    cells = np.ascontiguousarray(part, array.dtype).reshape(-1)
                    member.write(cells.view(np.uint8).data)
            elif array.dtype == object:
                member.write(json.dumps(array.tolist()).encode())
            else:
                np.lib.format.write_array(member, np.ascontiguousarray(array), allow_pickle=False)
        node = {"member": name, "shape": array.shape, "type": array.dtype.name}
        return node | {"holds": holds} if holds else node


class _Reader:
    def __init__(
        self, file: OpenFile, archive: zipfile.ZipFile, source: object, at_once: float
    ) -> None:
        self.file, self.archive, self.source, self.at_once = file, archive, source, at_once
        self.records: dict[str, Record] = {}
        self.matrices: dict[str, Sparse] = {}  # two models may share one
        self.has_unread = False

    def value(self, node: Any, shape: Shape, sizes: dict[str, int]) -> Any:
        """Return the value that a part of the manifest describes, checked against its shape."""
        if isinstance(node, list):
            return [self.value(each, shape, sizes) for each in node]
        if not isinstance(node, dict):
            return node
        if "dict" in node:
            return {key: self.value(each, shape, sizes) for key, each in node["dict"].items()}
        if "same" in node:
            return self.records[node["same"]]
        if "record" in node:
            inside = sizes | {inner: sizes[outer] for inner, outer in shape.rename.items()}
            record = self._record(node, inside)
            if shape.shares:
                sizes[shape.shares] = inside[shape.shares]
            return record
        bind_axes(node["shape"], shape, sizes)
        return self._contents(self.archive, node, shape, sizes)

    def _record(self, node: dict[str, Any], sizes: dict[str, int]) -> Record:
        if (kind := Record.kinds.get(node["record"])) is None:
            raise NextpickError(
                f"{self.source} holds a {node['record']}, which is not known here. Import that "
                "plug-in first or, if the file comes from a newer nextpick, upgrade."
            )
        values, unread = {}, {}
        for field in dataclasses.fields(kind):
            child, shape = node["fields"].get(stored_name(field)), shape_of(field)
            if stored_name(field) not in node["fields"]:  # added since the file was written
                values[field.name] = default_of(field)
                has_default = values[field.name] is not dataclasses.MISSING
                require(has_default, f"its {kind.stored_as} has no {stored_name(field)}")
            elif isinstance(child, dict) and "shape" in child and self._size(child) > self.at_once:
                bind_axes(child["shape"], shape, sizes)
                unread[field.name] = partial(self._read_later, child, shape, sizes)
            else:
                values[field.name] = self.value(child, shape, sizes)
        self.has_unread |= bool(unread)
        record = self.records[node["name"]] = kind.restore(values, unread)
        getattr(record, "__post_init__", lambda: None)()
        return record

    def _size(self, node: dict[str, Any]) -> int:
        return sum(
            self.archive.getinfo(part["member"]).file_size for part in node.get("sparse", [node])
        )

    def _read_later(self, node: dict[str, Any], shape: Shape, sizes: dict[str, int]) -> Any:
        with _explaining(self.source):
            # An archive of its own, since a fork may have caught another's lock while it was held.
            return self._contents(zipfile.ZipFile(self.file.reader()), node, shape, sizes)

    def _contents(
        self, archive: zipfile.ZipFile, node: dict[str, Any], shape: Shape, sizes: dict[str, int]
    ) -> Any:
        is_sparse = "sparse" in node
        contents = self._matrix(archive, node) if is_sparse else shared(self._member(archive, node))
        check_contents(contents, shape, sizes)
        return contents

    def _matrix(self, archive: zipfile.ZipFile, node: dict[str, Any]) -> Sparse:
        if (key := json.dumps(node)) not in self.matrices:
            starts, columns, *stored = (self._member(archive, part) for part in node["sparse"])
            (values,) = stored or [np.ones(len(columns), np.float32)]
            columns = columns.astype(np.int32) if columns.dtype == np.uint16 else columns
            matrix = Sparse(starts, columns, values, node["shape"][1])
            shape = [matrix.height, matrix.width, len(columns)]
            require(shape == node["shape"], "a matrix has the wrong size")
            self.matrices[key] = shared_matrix(matrix)
        return self.matrices[key]

    def _member(self, archive: zipfile.ZipFile, node: dict[str, Any]) -> Array:
        as_loaded = self.archive.getinfo(node["member"])  # which a file overwritten since fails
        with archive.open(as_loaded) as member:  # reading to the end checks its CRC
            if node["type"] == "object":
                array = texts(json.load(member))
                require(set(map(type, array)) <= {str}, "an id or a label is not text")
            else:
                array = np.lib.format.read_array(member, allow_pickle=False)
        described = list(array.shape) == node["shape"] and array.dtype.name == node["type"]
        require(described, f"{node['member']} is not as described")
        return widened(array, node.get("holds"))


@contextmanager
def _explaining(source: object) -> Iterator[None]:
    try:
        yield
    except NextpickError:
        raise
    except FileNotFoundError:
        raise NextpickError(
            f"There is no model file {source}. Make one with nextpick train."
        ) from None
    except (PermissionError, IsADirectoryError) as error:
        raise NextpickError(f"Cannot read {source}: {error.strerror}.") from None
    except Exception as error:  # whatever a damaged zip, JSON text or array header may raise
        cause = str(error) if isinstance(error, Damaged | zipfile.BadZipFile) else repr(error)
        raise NextpickError(
            f"{source} is damaged, cut off or not a nextpick model ({cause}). "
            "Give a file that nextpick train wrote."
        ) from None
