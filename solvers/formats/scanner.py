"""Reads words and numbers from a file's bytes, as text or binary, trusting no count that the file gives."""

import re
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from ..core.checks import Array
from ..core.errors import PliantError
from ..core.limits import MAX_FILE_NODES, refuse_past

ByteOrder = Literal["", "<", ">"]
COARSER = "Export a coarser mesh."
_WINDOW = 1 << 20
_WORD = re.compile(rb"\s*(\S{0,200})")
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\n|\r)?")
_COMMENT = re.compile(rb"#[^\r\n]*")


def damaged(cause: str) -> PliantError:
    return PliantError(f"{cause}, so it is damaged. Export it again.")


def truncated() -> PliantError:
    return PliantError("It ends too early: it is truncated, or a count in it is wrong. Copy or export it again.")


def checked_count(count: int, what: str) -> int:
    """A file's count of nodes or cells, unless it is negative or past the limit."""
    if count < 0:
        raise damaged(f"It counts {count} {what}")
    refuse_past(MAX_FILE_NODES, count, what, COARSER)
    return count


def without_comments(data: bytes) -> bytes:
    return _COMMENT.sub(b"", data)


def quoted(word: bytes) -> str:
    return repr(word[:30].decode("utf-8", "replace"))


def as_integers(values: Array) -> Array:
    """`values` as int64, which they must fit."""
    if values.dtype.kind == "f" and (stray := values[~(np.abs(values) < 2.0**53) | (values != np.floor(values))]).size:
        raise damaged(f"It has {stray[0]:g} where a tag or a count should be")
    return values.astype(np.int64, copy=False)


class Scanner:
    """A cursor in `data`. Numbers are text until `byte_order` is set to "<" or ">"; words and lines always are."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0
        self.byte_order: ByteOrder = ""

    def word(self) -> bytes:
        """The next word, or nothing at the end."""
        return self._take(_WORD)

    def peek(self) -> bytes:
        position, word = self.position, self.word()
        self.position = position
        return word

    def line(self) -> bytes:
        """The rest of the line."""
        return self._take(_LINE)

    def _take(self, pattern: re.Pattern[bytes]) -> bytes:
        match = pattern.match(self.data, self.position)
        assert match is not None  # Both patterns match nothing too.
        self.position = match.end()
        return match[1]

    def skip_past(self, pattern: bytes) -> bytes:
        """Move past the next match of `pattern`, in either case, and return it; nothing if there is none."""
        match = re.compile(pattern, re.IGNORECASE).search(self.data, self.position)
        self.position = match.end() if match else len(self.data)
        return match[0] if match else b""

    def text_integer(self) -> int:
        """A whole number that is text even in a binary file."""
        position, word = self.position, self.word()
        if not re.fullmatch(rb"[+-]?\d+", word):
            raise self._not_a_number(word, position)
        return int(word)

    def integer(self, kind: DTypeLike = "i4") -> int:
        return int(self.integers(1, kind)[0]) if self.byte_order else self.text_integer()

    def integers(self, count: int, kind: DTypeLike = "i4") -> Array:
        return as_integers(self.numbers(count, kind))

    def numbers(self, count: int, kind: DTypeLike = "f8") -> Array:
        """(count,) of `kind` from binary, or of float64 from text."""
        layout = np.dtype(kind).newbyteorder(self.byte_order or "=")
        least_bytes = count * layout.itemsize if self.byte_order else 2 * count - 1
        if count < 0 or least_bytes > len(self.data) - self.position:
            raise truncated()
        if self.byte_order:
            values = np.frombuffer(self.data, layout, count, self.position)
            self.position += values.nbytes
            return values
        values, done = np.empty(count), 0
        while done < count:
            batch = self._text_numbers(count - done, len(self.data))
            if not len(batch):
                raise truncated()
            values[done : done + len(batch)] = batch
            done += len(batch)
        return values

    def numbers_before(self, end: int) -> Array:
        """All the text numbers from here to the position `end`."""
        batches = [np.empty(0)]
        while len(batch := self._text_numbers(_WINDOW, end)):
            batches.append(batch)
        return np.concatenate(batches)

    def records(self, count: int, *fields: tuple[str, int]) -> list[Array]:
        """`count` rows of `fields`, each a binary type and a width, as one (count, width) array a field."""
        if self.byte_order:
            table = self.numbers(count, [(f"f{k}", kind, (width,)) for k, (kind, width) in enumerate(fields)])
            columns = [table[f"f{k}"] for k in range(len(fields))]
        else:
            edges = np.cumsum([width for _, width in fields], dtype=np.int64).tolist()
            columns = np.split(self.numbers(count * edges[-1]).reshape(count, edges[-1]), edges[:-1], axis=1)
        pairs = zip(columns, fields, strict=True)
        return [column if kind[0] == "f" else as_integers(column) for column, (kind, _) in pairs]

    def end_of_numbers(self) -> None:
        """Make sure that a count was not too low, which would lose part of the mesh without a word."""
        if re.fullmatch(rb"[+-]?[\d.][\d.eE+-]*", self.peek()):
            self.word()
            raise damaged(f"Line {self._line_number(self.position)} has more numbers than were counted")

    def _text_numbers(self, most: int, end: int) -> Array:
        """Up to `most` numbers, a window at a time so that memory stays near the size of the result."""
        if not self.data[self.position : self.position + 2].strip():
            self.skip_past(rb"(?=\S)")
        start = self.position
        stop = min(start + min(32 * most, _WINDOW), end)
        tail = re.compile(rb"\S{0,400}").match(self.data, stop, end)
        window = self.data[start : tail.end() if tail else stop]
        words = window.split(None, most)
        self.position += len(window) - (len(words.pop()) if len(words) > most else 0)
        try:
            return np.fromiter(map(float, words), np.float64, len(words))
        except ValueError:
            return np.array([self._odd_number(word, start) for word in words])

    def _odd_number(self, word: bytes, start: int) -> float:
        try:
            return float(word.lower().replace(b"d", b"e"))  # Fortran writes 1.0D+00.
        except ValueError:
            raise self._not_a_number(word, start) from None

    def _not_a_number(self, word: bytes, start: int) -> PliantError:
        if self.data.endswith(word):
            return truncated()
        line = self._line_number(self.data.find(word, start))
        if re.fullmatch(rb"[+-]?\d+,\d+([eE][+-]?\d+)?", word):
            return PliantError(f"Line {line} has {quoted(word)}, with a comma. Export it with decimal points.")
        return damaged(f"Line {line} has {quoted(word)} where a number should be")

    def _line_number(self, position: int) -> int:
        return 1 + max(self.data.count(ending, 0, position) for ending in (b"\n", b"\r"))
