"""A TFRecord file as splits of verified payloads, each of which can tell its record number."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from easyinput.columns import Text
from easyinput.errors import DataError
from easyinput.formats import streams
from easyinput.formats.compression import compression_of
from easyinput.kernels import tfrecord as kernels
from easyinput.kernels.tfrecord import FOOTER_BYTES, HEADER_BYTES
from easyinput.reading.files import DataFile
from easyinput.reading.parallel import one_ahead
from easyinput.reading.splits import SPLIT_BYTES, FileRange

_FRAME_BYTES = HEADER_BYTES + FOOTER_BYTES
# A record names its fields, so it takes about twice the bytes of a line.
SPLIT_SCALE = 2
_SLACK_BYTES = 64 << 10
_AGAIN = "Copy or write the file again."


@dataclass(frozen=True)
class Payloads:
    """The serialized records of one split."""

    texts: Text
    path: str
    records_before: Callable[[], int]
    offset: int = 0
    """Where `texts.data` starts in the file's content."""

    def place(self, index: int) -> str:
        return f"{self.path}: record {self.records_before() + index + 1}"

    def content_bytes(self) -> int:
        """About what they would take as lines of text."""
        return (int(self.texts.lengths.sum()) + _FRAME_BYTES * len(self.texts)) // SPLIT_SCALE


def _walk(data: np.ndarray, start: int, limit: int, verifies: bool = True) -> tuple[Text, int, int]:
    spans = np.empty((limit - start) // _FRAME_BYTES + 1, np.int64)
    count, end, ending = kernels.walk(data, start, limit, verifies, spans)
    return Text(data, spans[:count]), end, ending


class RecordFile:
    """One TFRecord file, plain or compressed."""

    def __init__(self, file: DataFile, longest: int) -> None:
        self._file = file
        self._longest = longest
        # A length can look like the mark of a compressed file, so a valid header decides.
        is_plain = kernels.find_header(file.read(0, HEADER_BYTES), 0, 1) == 0
        self._compression = None if is_plain else compression_of(file)
        self.is_seekable = is_plain
        self._record_counts = {0: 0}
        self._lock = threading.Lock()

    def runs(self, file_range: FileRange) -> list[Iterator[Callable[[], Payloads]]]:
        if not self.is_seekable:
            if self._compression:
                file_range.note_unsplittable(f"a {self._compression} file", "Decompress it")
            return [one_ahead(self._stream(file_range))]
        return [
            iter([functools.partial(self._split, start, stop)])
            for start, stop in file_range.splits(SPLIT_SCALE)
        ]

    def _split(self, start: int, stop: int) -> Payloads:
        """The records that start in a byte range. A header is known by its checksum: no index is needed."""
        data = self._file.read(start, stop + _SLACK_BYTES)
        size = stop - start
        first = kernels.find_header(data, 0, size)
        if first < 0:
            return Payloads(Text.of([]), self._file.path, int)
        texts, end, ending = _walk(data, first, size)
        before = functools.partial(self._records_before, start + first)
        if ending == kernels.CUT_SHORT and end + HEADER_BYTES <= len(data):
            length = self._length_at(data, end, Payloads(texts, self._file.path, before))
            data = np.concatenate(
                [data, self._file.read(start + len(data), start + end + length + 2 * _FRAME_BYTES)]
            )
            texts, end, ending = _walk(data, first, size)
        if ending == kernels.REACHED_LIMIT:
            ending = self._ending_before_next(data, size, end, start)
        return self._verified(Payloads(texts, self._file.path, before, start), ending)

    def _ending_before_next(self, data: np.ndarray, size: int, end: int, start: int) -> int:
        """The next split starts at the first header that it finds, which must be where this one ends."""
        data = np.concatenate([data[size:], self._file.read(start + len(data), start + end + HEADER_BYTES)])
        found = kernels.find_header(data, 0, end - size + 1)
        if 0 <= found < end - size:
            raise DataError(
                f"{self._file.path}: a record holds TFRecord data of its own, so the file cannot be split."
                " Compress it with gzip, and it is read in order."
            )
        if found >= 0 or start + end == self._file.size:
            return kernels.REACHED_LIMIT
        return kernels.CUT_SHORT if len(data) < end - size + HEADER_BYTES else kernels.BAD_HEADER

    def _stream(self, file_range: FileRange) -> Iterator[Callable[[], Payloads]]:
        count = 0
        base = 0

        def boundaries(data: np.ndarray) -> np.ndarray:
            texts, end, ending = _walk(data, 0, len(data), verifies=False)
            payloads = Payloads(texts, self._file.path, functools.partial(int, count))
            if ending == kernels.BAD_HEADER:
                self._verified(payloads, ending)
            if end + HEADER_BYTES <= len(data):
                self._length_at(data, end, payloads)
            return np.append(texts.starts - HEADER_BYTES, end)

        contents = streams.read_pieces(self._file, self._compression, SPLIT_BYTES)
        splits = streams.whole_records(contents, boundaries, self._longest + _FRAME_BYTES)
        for turn, (data, offsets) in enumerate(splits):
            first, last = file_range.portion(len(offsets) - 1, turn)
            if first < last:
                yield functools.partial(self._part, data, offsets[first], offsets[last], count + first, base)
            count += len(offsets) - 1
            base += len(data)

    def _part(self, data: np.ndarray, start: int, stop: int, records_before: int, offset: int) -> Payloads:
        texts, _, ending = _walk(data, start, stop)
        payloads = Payloads(texts, self._file.path, functools.partial(int, records_before), offset)
        return self._verified(payloads, ending)

    def _length_at(self, data: np.ndarray, at: int, payloads: Payloads) -> int:
        length = int.from_bytes(data[at : at + 8].tobytes(), "little")
        if length > self._longest:
            raise streams.too_long(payloads.place(len(payloads.texts)), self._longest)
        return length

    def _verified(self, payloads: Payloads, ending: int) -> Payloads:
        texts = payloads.texts
        if ending == kernels.BAD_CHECKSUM:
            raise DataError(f"{payloads.place(len(texts))}: the checksum does not match. {_AGAIN}")
        if len(texts.data) > self._longest and texts.lengths.max(initial=0) > self._longest:
            raise streams.too_long(
                payloads.place(int(np.argmax(texts.lengths > self._longest))), self._longest
            )
        if ending == kernels.REACHED_LIMIT:
            return payloads
        if (
            not len(texts)
            and not payloads.records_before()
            and (ending == kernels.BAD_HEADER or not self.is_seekable)
        ):
            raise DataError(
                f"{self._file.path}: this is not a TFRecord file, or its start is broken. Check input_type."
            )
        fault = "the file is cut short" if ending == kernels.CUT_SHORT else "the record's header is corrupt"
        raise DataError(f"{payloads.place(len(texts))}: {fault}. {_AGAIN}")

    def _records_before(self, offset: int) -> int:
        with self._lock:
            at = max(known for known in self._record_counts if known <= offset)
            count = self._record_counts[at]
            while at < offset:
                data = self._file.read(at, at + SPLIT_BYTES)
                texts, end, ending = _walk(data, 0, min(offset - at, len(data)), verifies=False)
                if ending == kernels.BAD_HEADER or len(data) < HEADER_BYTES:
                    place = f"{self._file.path}: record {count + len(texts) + 1}"
                    raise DataError(f"{place}: the record's header is corrupt. {_AGAIN}")
                at += end or int.from_bytes(data[:8].tobytes(), "little") + _FRAME_BYTES
                count = self._record_counts[at] = count + (len(texts) or 1)
            return count
