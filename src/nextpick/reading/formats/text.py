"""A text file, packed or not and in any usual encoding, as a plain UTF-8 copy."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import chardet
import numpy as np

from nextpick.arrays import Ints
from nextpick.errors import NextpickError

LONGEST_LINE = 2_000_000  # bytes
LARGEST_FILE = 64 * 2**30  # unpacked
MOST_PACKED = 200  # times, for what unpacks to more than ALWAYS_UNPACKED
ALWAYS_UNPACKED = 2**28

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_ENCODINGS += ["cp1252", "cp1251", "cp949", "cp932", "gb18030"]
_CHUNK = 2**20
_EVIDENCE = 200_000

Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class PlainText:
    path: Path
    encoding: str  # of the original
    line_count: int

    def head(self) -> str:
        with self.path.open(encoding="utf-8", newline="\n") as file:
            return "".join(file.readlines(_CHUNK // 8)) + "".join(file.readline() for _ in range(5))

    def filled_lines(self, first: int) -> Ints:
        """The numbers of the lines that are not empty, from line `first` on."""
        with self.path.open("rb") as file:
            filled = np.fromiter((line != b"\n" for line in file), bool)
        return np.flatnonzero(filled[first - 1 :]) + first

    def lines_at(self, offsets: list[int]) -> list[int]:
        """The line number at each of these ascending byte offsets."""
        lines, line = [], 1
        with self.path.open("rb") as file:
            for offset in offsets:
                while chunk := file.read(min(_CHUNK, max(offset - file.tell(), 0))):
                    line += chunk.count(b"\n")
                lines.append(line)
        return lines

    def squeeze_spaces(self) -> None:
        """Make each run of spaces outside quotes one space, and drop those around a line."""
        squeezed = self.path.with_name("squeezed")
        with self.path.open("rb") as source, squeezed.open("wb") as target:
            while chunk := b"".join(source.readlines(_CHUNK)):
                if b"  " in chunk or b"\t" in chunk:
                    chunk = re.sub(rb'("[^"\n]*")|[ \t]+', lambda match: match[1] or b" ", chunk)
                target.write(chunk.replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" "))
        squeezed.replace(self.path)


@contextmanager
def plain_text(
    source: str, opener: Opener, packed_size: int, lines: bool = True
) -> Iterator[PlainText]:
    """A temporary copy whose lines all end in a line feed."""
    encoding = _encoding_of(source, opener, packed_size, lines)
    with TemporaryDirectory(prefix="nextpick-") as folder:
        path, line_count, chunk = Path(folder, "table"), 0, "\n"
        with io.TextIOWrapper(opener(), encoding) as original, path.open("wb") as copy:
            try:
                for chunk in iter(lambda: original.read(_CHUNK), ""):
                    if "\0" in chunk:
                        line = line_count + chunk.count("\n", 0, chunk.index("\0")) + 1
                        raise NextpickError(
                            f"{source} is not a text file: line {line:,} holds a zero byte."
                        )
                    encoded = np.frombuffer(chunk.encode(), np.uint8)
                    line_count += int(np.count_nonzero(encoded == ord("\n")))
                    copy.write(encoded.data)
            except UnicodeError:
                raise NextpickError(
                    f"{source} begins as {encoding}, but changes after line {line_count:,}. "
                    "Save it as UTF-8."
                ) from None
            if not chunk.endswith("\n"):
                line_count += copy.write(b"\n")
        yield PlainText(path, encoding, line_count)


def check_unpacked_size(source: str, size: int, packed_size: int) -> None:
    if size > min(LARGEST_FILE, max(ALWAYS_UNPACKED, MOST_PACKED * packed_size)):
        raise NextpickError(
            f"{source} is too large: the limits are {LARGEST_FILE >> 30} GB of text, and "
            f"{MOST_PACKED} times a packed file's size. Unpack it, or convert it to Parquet."
        )


def _encoding_of(source: str, opener: Opener, packed_size: int, lines: bool) -> str:
    """Check the limits, and show chardet the lines that tell: ASCII ones would drown them out."""
    check_unpacked_size(source, packed_size, packed_size)
    evidence, size, line_length = bytearray(), 0, 0
    with opener() as file:
        while chunk := file.read(_CHUNK):
            size += len(chunk)
            check_unpacked_size(source, size, packed_size)
            last_break = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", len(chunk) // 2))
            if (
                lines
                and last_break < 0
                and (line_length := line_length + len(chunk)) > LONGEST_LINE
            ):
                raise NextpickError(
                    f"{source} has a line of over {LONGEST_LINE:,} bytes, the limit."
                )
            line_length *= last_break < 0
            if len(evidence) < _EVIDENCE and (not chunk.isascii() or b"\0" in chunk):
                chunk += file.readline(LONGEST_LINE)
                telling = (line for line in chunk.splitlines(True) if not line.isascii())
                evidence += chunk[:_EVIDENCE] if b"\0" in chunk else b"".join(telling)
    found = chardet.detect(
        evidence, max_bytes=len(evidence) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    if found["encoding"] is None:
        raise NextpickError(f"{source} is not a text file, nor any known format.")
    return found["encoding"]
