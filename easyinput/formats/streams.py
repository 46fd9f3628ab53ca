"""Files that must be read from their start: compressed ones, and text in another encoding."""

from __future__ import annotations

import codecs
import contextlib
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np

from easyinput.errors import DataError
from easyinput.reading.files import DataFile
from easyinput.reading.parallel import one_ahead

_SNIFFED_BYTES = 4096


def compression_of(file: DataFile) -> str | None:
    """The file's compression, if any. Its first bytes decide, since names and configs are often wrong."""
    head = file.read(0, _SNIFFED_BYTES).tobytes()
    if head.startswith(b"\x1f\x8b\x08"):
        return "gzip"
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        return "zstd"
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return "bz2"
    return "zlib" if _is_zlib(head) else None


def _is_zlib(head: bytes) -> bool:
    # The two bytes of a zlib header can also begin a line of text, so the rest must inflate.
    if len(head) < 2 or head[0] != 0x78:
        return False
    try:
        zlib.decompressobj().decompress(head, _SNIFFED_BYTES)
    except zlib.error:
        return False
    with contextlib.suppress(UnicodeDecodeError):
        return not "".join(head.decode().split()).isprintable()
    return True


def read_stream(file: DataFile, compression: str | None, step: int) -> Generator[bytes, None, None]:
    """The content, `step` bytes at a time."""
    with file.open() as raw:
        stream = _decompressed(raw, compression) if compression else raw
        try:
            while content := stream.read(step):
                yield content
        except OSError as error:
            if error.errno is not None:
                raise
            raise DataError(
                f"{file.path}: the {compression} data is cut short or corrupt ({error})."
                " Copy or write the file again."
            ) from None


def _decompressed(raw: BinaryIO, compression: str) -> Any:
    import pyarrow

    # Arrow's gzip codec reads zlib too.
    return pyarrow.CompressedInputStream(
        pyarrow.PythonFile(raw, "r"), "gzip" if compression == "zlib" else compression
    )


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
    contents: Iterable[bytes], boundaries: Callable[[np.ndarray], np.ndarray], longest: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Recut a stream so that no record is divided. Yields bytes and the offsets around their records.

    `boundaries` gives those offsets, up to the end of the last complete record. What is left when the stream
    ends comes as one more record.
    """
    rest = np.empty(0, np.uint8)
    # Each stream is inflated by a thread of its own, so several files use several cores.
    for content in one_ahead(iter(contents)):
        data = np.concatenate([rest, np.frombuffer(content, np.uint8)])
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
