"""A text file as splits of whole records, each of which can tell its line."""

from __future__ import annotations

import codecs
import contextlib
import functools
import itertools
import re
import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np

from easyinput.columns import byte_array
from easyinput.config.text_options import KEEP_BYTES
from easyinput.decode.quotes import IF_QUOTES_ARE_DATA
from easyinput.errors import DataError
from easyinput.formats import streams
from easyinput.formats.compression import compression_of
from easyinput.formats.text.record_starts import Boundaries, RecordStarts, certain_starts
from easyinput.kernels import csv as kernels
from easyinput.kernels.survey import survey
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.files import DataFile
from easyinput.reading.splits import SPLIT_BYTES, FileRange, HeldRange

HEAD_BYTES = 1 << 20
QUOTED_BREAK = f"a quoted cell holds a line break. Set multiline: true. {IF_QUOTES_ARE_DATA}"
_VISIBLE = re.compile(rb"\S")
_CR, _LF = b"\r\n"
# UTF-32's mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


@dataclass(frozen=True)
class Lines:
    """The UTF-8 text of one split: whole records, and where in their file they lie."""

    data: np.ndarray
    path: str
    lines_before: Callable[[], int]
    is_first: bool = False
    following: Callable[[], np.ndarray] | None = None
    """More of the file, if the split was cut at a line end that may lie inside quotes."""
    offset: int = 0
    """Where `data` starts in the file's text."""
    follows_cr: Callable[[], bool] = bool
    """Whether the byte before `data` is a CR, so that an LF at its start ends no line."""
    keeps_bytes: bool = False
    """Whether cells may hold bytes that are not UTF-8."""


class TextFile:
    """The text of one file as UTF-8, whatever its compression and encoding."""

    def __init__(self, file: DataFile, data: DatasetConfig) -> None:
        self.file = file
        self._longest = data.max_row_bytes
        # How far to look around a cut, for a line end or a quote.
        self._near = SPLIT_BYTES // 64
        start = file.read(0, 4).tobytes()
        self.compression = compression_of(file)
        if self.compression:
            with contextlib.closing(streams.read_stream(file, self.compression, 4)) as contents:
                start = next(contents, b"")
        marked = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
        self._keeps_bytes = data.encoding == KEEP_BYTES
        stated = "" if self._keeps_bytes else data.encoding
        self._encoding = marked or codecs.lookup(stated or "utf-8").name.removesuffix("-sig")
        self.is_seekable = not self.compression and self._encoding == "utf-8"
        self._line_counts = {0: 0}
        self._lock = threading.Lock()

    def head(self, held: HeldRange | None = None) -> bytes:
        """The first lines, about a megabyte of them."""
        content = b""
        source = held or self.file
        ranges = (source.read(at, at + HEAD_BYTES).tobytes() for at in range(0, self.file.size, HEAD_BYTES))
        with contextlib.closing(ranges if self.is_seekable else self._contents(HEAD_BYTES)) as contents:
            for more in contents:
                content += more
                end = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
                if len(content) >= HEAD_BYTES and _VISIBLE.search(content, 0, end):
                    return content[:end]
                if len(content) - end > self._longest:
                    raise self._too_long(content.count(b"\n"))
                if len(content) > self._longest + HEAD_BYTES:
                    break
        return content

    def around(self, start: int, stop: int) -> HeldRange:
        """A split with what it takes to find its ends, so that one request to a store serves it."""
        return HeldRange(self.file, start - self._near, stop + 2 * self._near)

    def record_starts(self, body: int, boundaries: Boundaries) -> RecordStarts:
        sizes = SPLIT_BYTES, self._near, self._longest
        return RecordStarts(
            self.file, body, boundaries, *sizes, lambda offset: self._too_long(self._lines_before(offset))
        )

    def between(self, start: int, stop: int, body: int, held: HeldRange) -> Lines:
        """The records between two offsets, at each of which a record starts."""
        return Lines(
            held.read(start, stop),
            self.file.path,
            lines_before=functools.partial(self._lines_before, start),
            is_first=start == body,
            offset=start,
            follows_cr=lambda: start > 0 and self.file.read(start - 1, start).tobytes() == b"\r",
            keeps_bytes=self._keeps_bytes,
        )

    def split(self, start: int, stop: int, body: int, boundaries: Boundaries, held: HeldRange) -> Lines:
        """The records that start in a byte range, where quoted line breaks are not expected."""
        start = self.line_start(start, body, stop, held)
        if start >= stop:
            return self.between(start, start, body, held)
        start = self.cut(start, body, boundaries, held)
        stop = self.cut(stop, body, boundaries, held)
        if start > stop:
            raise DataError(f"{self.file.path}:{self._lines_before(stop)}: {QUOTED_BREAK}")
        following = functools.partial(self.file.read, stop, stop + SPLIT_BYTES)
        lines = self.between(start, stop, body, held)
        return replace(lines, following=following) if stop < self.file.size else lines

    def cut(self, offset: int, body: int, boundaries: Boundaries, held: HeldRange) -> int:
        """Where a split that starts or stops at `offset` does so."""
        return self._outside_quotes(held, self.line_start(offset, body, held=held), body, boundaries)

    def line_start(
        self, offset: int, body: int, give_up: int | None = None, held: HeldRange | None = None
    ) -> int:
        if offset <= body:
            return body
        at = offset - 1
        step = min(4096, self._near)
        limit = min(self.file.size, give_up or self.file.size)
        while at < limit:
            data = (held or self.file).read(at, at + step)
            if (end := kernels.line_end(data, 0)) < len(data):
                return at + end + 1
            at = at + step
            step = min(4 * step, SPLIT_BYTES)
            if at - offset > self._longest:
                raise self._too_long(self._lines_before(offset))
        return limit

    def stream(self, file_range: FileRange, body: int, boundaries: Boundaries) -> Iterator[Lines]:
        """The range's fraction of each split. Shards that share the file all decompress the whole of it."""
        base = body
        last_byte = _LF
        for turn, (data, offsets, lines) in enumerate(self._whole_records(body, boundaries)):
            first, last = file_range.portion(len(offsets) - 1, turn)
            start = offsets[first]
            stop = offsets[last]
            if start < stop:
                byte_before = data[start - 1] if start else last_byte
                yield Lines(
                    data[start:stop],
                    self.file.path,
                    lines_before=functools.partial(int, lines + _count_lines(data, start)),
                    is_first=turn == first == 0,
                    offset=base + int(start),
                    follows_cr=functools.partial(bool, byte_before == _CR),
                    keeps_bytes=self._keeps_bytes,
                )
            base += len(data)
            last_byte = data[-1]

    def _contents(self, step: int) -> Generator[bytes, None, None]:
        contents = streams.read_stream(self.file, self.compression, step)
        if self._encoding == "utf-8":
            yield from contents
        else:
            yield from streams.to_utf8(contents, self._encoding, self.file.path)

    def _pieces(self) -> Iterator[streams.Pieces]:
        """The bytes of `_contents`, for one split at a time."""
        if self._encoding == "utf-8":
            return streams.read_pieces(self.file, self.compression, SPLIT_BYTES)
        return ([content] for content in self._contents(SPLIT_BYTES))

    def _whole_records(
        self, body: int, boundaries: Boundaries
    ) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        """From `body` on: bytes, record offsets, and the number of lines before them."""
        lines = 0
        after_cr = False

        def count(data: np.ndarray) -> None:
            nonlocal lines, after_cr
            if len(data):
                lines = lines + kernels.count_lines(data, after_cr)
                after_cr = bool(data[-1] == _CR)

        contents = self._pieces()
        skip = body
        rest = b""
        while skip and (content := b"".join(next(contents, ()))):
            count(byte_array(content[:skip]))
            rest = content[skip:]
            skip = max(skip - len(content), 0)
        try:
            for data, offsets in streams.whole_records(
                itertools.chain([[rest]], contents), boundaries, self._longest
            ):
                yield data, offsets, lines - int(after_cr and data[0] == _LF)
                count(data)
        except streams.RecordTooLongError:
            raise self._too_long(lines) from None

    def _outside_quotes(self, held: HeldRange, line: int, body: int, boundaries: Boundaries) -> int:
        """A line start, or the end of its record if the bytes nearby show that it lies in a quoted cell."""
        start = max(line - self._near, body)
        _, quotes, _, _ = survey(held.read(start, line), _LF)
        if not quotes:
            return line
        starts = start + certain_starts(held.read(start, line + self._near), boundaries, start == body)
        if len(starts) and starts[0] <= line <= starts[-1]:
            return int(starts[starts.searchsorted(line)])
        return line

    def _lines_before(self, offset: int) -> int:
        with self._lock:
            known = max(at for at in self._line_counts if at <= offset)
            for start in range(known, offset, SPLIT_BYTES):
                stop = min(start + SPLIT_BYTES, offset)
                data = self.file.read(start, stop + 1)
                self._line_counts[stop] = self._line_counts[start] + _count_lines(data, stop - start)
            return self._line_counts[offset]

    def _too_long(self, lines_before: int) -> DataError:
        place = f"{self.file.path}:{lines_before + 1}"
        cause = ", or look for a quote that never closes, which quoting: NONE reads as data"
        return streams.too_long(place, self._longest, cause)


def is_seekable(file: DataFile, data: DatasetConfig) -> bool:
    """For a file of any format: False if it is compressed, or is text that must be decoded from its start."""
    try:
        return TextFile(file, data).is_seekable
    except DataError:
        # The format itself says what is wrong, or knows these bytes to be no archive.
        return False


def _count_lines(data: np.ndarray, stop: int) -> int:
    """The line ends in `data[:stop]`. A CRLF that `stop` divides is left for what follows."""
    is_divided = 0 < stop < len(data) and data[stop - 1] == _CR and data[stop] == _LF
    return int(kernels.count_lines(data[:stop], False) - is_divided)
