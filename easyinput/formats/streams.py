"""Files that must be read from their start: compressed ones, and text in another encoding."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence

import numpy as np

from easyinput.columns import concat_values
from easyinput.errors import DataError
from easyinput.formats.compression import decompressed
from easyinput.reading.files import DataFile

Pieces = Sequence[bytes | memoryview]
"""Consecutive bytes of a stream, which have not been joined yet."""

# Each file has a thread, whose heap would keep several larger pieces in memory once they are freed.
_PIECE_BYTES = 512 << 10


def read_stream(file: DataFile, compression: str | None, step: int) -> Generator[bytes, None, None]:
    """The content, `step` bytes at a time."""
    yield from map(b"".join, read_pieces(file, compression, step))


def read_pieces(file: DataFile, compression: str | None, step: int) -> Generator[Pieces, None, None]:
    """As `read_stream`, for a caller that copies the bytes anyway."""
    if compression:
        yield from _recut(decompressed(file, compression, min(step, _PIECE_BYTES)), step)
        return
    with file.open() as stream:
        while content := stream.read(step):
            yield [content]


def _recut(parts: Iterable[bytes], step: int) -> Iterator[Pieces]:
    pieces: list[memoryview] = []
    lacking = step
    for whole in parts:
        part = memoryview(whole)
        while len(part) >= lacking:
            pieces.append(part[:lacking])
            # Taken out of the list, so that the caller alone keeps them alive.
            yield [pieces.pop(0) for _ in range(len(pieces))]
            part = part[lacking:]
            lacking = step
        if part:
            pieces.append(part)
            lacking -= len(part)
    if pieces:
        yield pieces


def to_utf8(contents: Iterable[bytes], encoding: str, path: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(contents, encoding):
            yield text.encode()
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise DataError(
            f"{path}: the text is not {encoding} ({reason}). Set encoding to the file's own."
        ) from None


class RecordTooLongError(Exception):
    """A record of a stream is over `max_row_bytes`. The format catches this, and names the place."""


def whole_records(
    contents: Iterable[Pieces], boundaries: Callable[[np.ndarray], np.ndarray], longest: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Recut a stream so that no record is divided. Yields bytes and the offsets around their records.

    `boundaries` gives those offsets, up to the end of the last complete record. What is left when the stream
    ends comes as one more record.
    """
    rest = np.empty(0, np.uint8)
    for pieces in contents:
        data = concat_values([rest, *(np.frombuffer(piece, np.uint8) for piece in pieces)])
        del pieces
        offsets = boundaries(data)
        if offsets[-1]:
            yield data[: offsets[-1]], offsets
        rest = data[offsets[-1] :]
        if len(rest) > longest:
            raise RecordTooLongError
    if len(rest):
        yield rest, np.array([0, len(rest)])


def too_long(place: str, longest: int, cause: str = "") -> DataError:
    return DataError(f"{place}: longer than max_row_bytes ({longest:,}). Raise that limit{cause}.")
