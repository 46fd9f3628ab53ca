"""Telling a file's compression from its first bytes, and undoing it."""

from __future__ import annotations

import codecs
import contextlib
import functools
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from isal import igzip, igzip_lib

from easyinput.columns import byte_array
from easyinput.errors import DataError
from easyinput.formats import block_compression
from easyinput.kernels.tfrecord import find_header
from easyinput.reading.files import DataFile
from easyinput.storage.hidden import is_hidden

_SNIFFED_BYTES = 4096
_READ_BYTES = 256 << 10

_MARKS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "lzma": rb"\x5d\0\0..\xff{8}",
    "lz4": rb"\x04\x22\x4d\x18",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "framed snappy": rb"\xff\x06\0\0sNaPpY",
    "snappy-java": rb"\x82SNAPPY\0",
}
_UNPACK = "Unpack it first."
_UNREAD_MARKS = {
    rb".{257}ustar(\0|  \0)": ("a tar archive", _UNPACK),
    rb"7z\xbc\xaf\x27\x1c": ("a 7z archive", _UNPACK),
    rb"Rar!\x1a\x07": ("a rar archive", _UNPACK),
    rb"\x89LZO\0": ("compressed with lzo", _UNPACK),
    rb"LZIP\x01[\x0c-\x1d]": ("compressed with lzip", _UNPACK),
    rb"\x1f\x9d": ("compressed with Unix compress (.Z)", _UNPACK),
    rb"\x02\x21\x4c\x18": ("compressed in the legacy format of lz4", _UNPACK),
    rb"LZ4Block[\x10-\x2f].{3}\0": ("compressed in the block format of lz4-java", _UNPACK),
    rb"\xd0\xcf\x11\xe0": ("an Excel file (xls)", "Save it as CSV."),
}
# Both zstd and LZ4 may start with a frame that holds no content.
_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18(....)", re.DOTALL)
# These have no mark. Their suffix counts only if the content is no text: `sales.br` may be Brazil's.
_SUFFIXES = {".br": "brotli", ".brotli": "brotli", ".snappy": "snappy", ".lzma": "lzma"}
_NOT_IN_TEXT = re.compile(rb"[\0\x02-\x08\x0e-\x19]")
_WIDE_TEXT = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_EMPTY_BROTLI = (b"\x06", b"\x3b", b"\x3f", b"\xa1\x01")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}

_FAULTS: Any = (
    OSError,
    EOFError,
    ValueError,
    igzip_lib.IsalError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


class _UnreadError(Exception):
    """Content that is whole, but that we do not unpack. Takes what it is, and what to do."""


def compression_of(file: DataFile) -> str | None:
    """The file's compression, if any. Its first bytes decide, since names and configs are often wrong.

    Raises DataError for an archive or a compression that is not read.
    """
    head = file.read(0, _SNIFFED_BYTES).tobytes()
    if marked := _marked(head):
        return marked
    if unread := _unread(head):
        raise DataError(f"{file.path}: this is {unread[0]}. {unread[1]}")
    if skippable := _SKIPPABLE_FRAME.match(head):
        after = skippable.end() + int.from_bytes(skippable[1], "little")
        return _marked(file.read(after, after + 4).tobytes()) or "zstd"
    if _is_zlib(head):
        return "zlib"
    suffix = os.path.splitext(file.path)[1].lower()
    if codec := block_compression.hadoop_codec(file, head, suffix):
        return f"Hadoop {codec}"
    if suffix == ".lzo_deflate" and head.startswith(b"\0"):
        raise DataError(f"{file.path}: this is compressed with lzo. {_UNPACK}")
    is_binary = head in _EMPTY_BROTLI or (_NOT_IN_TEXT.search(head) and not head.startswith(_WIDE_TEXT))
    return _SUFFIXES.get(suffix) if is_binary else None


def decompressed(file: DataFile, compression: str, size: int) -> Iterator[bytes]:
    """The content in parts. They have about `size` bytes, unless the codec has blocks of its own."""
    with file.open() as raw:
        try:
            parts = _READERS[compression](raw, max(size, _SNIFFED_BYTES))
            first = next(parts, b"")
            _refuse_packed_content(first, compression)
            yield first
            del first
            yield from parts
        except _UnreadError as error:
            raise DataError(f"{file.path}: this is {error.args[0]}. {error.args[1]}") from None
        except _FAULTS as error:
            if getattr(error, "errno", None) is not None:
                raise
            raise DataError(
                f"{file.path}: the {compression} data is cut short or corrupt ({error})."
                " Copy or write the file again."
            ) from None


def _marked(head: bytes) -> str | None:
    return next((name for name, mark in _MARKS.items() if re.match(mark, head, re.DOTALL)), None)


def _unread(head: bytes) -> tuple[str, str] | None:
    return next((said for mark, said in _UNREAD_MARKS.items() if re.match(mark, head, re.DOTALL)), None)


def _is_zlib(head: bytes) -> bool:
    # The two bytes of a zlib header can also begin a line of text, so the rest must inflate.
    if len(head) < 2 or head[0] != 0x78:
        return False
    try:
        zlib.decompressobj().decompress(head, _SNIFFED_BYTES)
    except zlib.error:
        # Broken near its start. The headers of the usual levels are no UTF-8.
        return head[1] in b"\x9c\xda" and _NOT_IN_TEXT.search(head) is not None
    with contextlib.suppress(UnicodeDecodeError):
        return not "".join(head.decode().split()).isprintable()
    return True


def _refuse_packed_content(head: bytes, compression: str) -> None:
    inner = _marked(head)
    unread = (f"{inner} data", _UNPACK) if inner else _unread(head)
    # The length that starts a TFRecord file can look like a mark.
    if unread and find_header(byte_array(head), 0, 1) != 0:
        raise _UnreadError(f"{unread[0]}, inside {compression}", unread[1])


def _parts(stream: Any, size: int) -> Iterator[bytes]:
    with stream:
        while part := stream.read(size):
            yield part


def _gzip(raw: BinaryIO, size: int) -> Iterator[bytes]:
    return _parts(igzip.IGzipFile(fileobj=raw, mode="rb"), size)


def _by_arrow(codec: str, raw: BinaryIO, size: int) -> Iterator[bytes]:
    import pyarrow

    return _parts(pyarrow.CompressedInputStream(pyarrow.PythonFile(raw, "r"), codec), size)


def _members(new_decompressor: Callable[[], Any], raw: BinaryIO, size: int) -> Iterator[bytes]:
    """Streams laid end to end. Python's own file classes would pass over a broken one after the first."""
    data = b""
    while data or (data := raw.read(_READ_BYTES)):
        # xz allows zeros after a stream.
        if not (data := data.lstrip(b"\0")):
            continue
        decompressor = new_decompressor()
        while not decompressor.eof:
            is_starved = decompressor.needs_input and not data and not (data := raw.read(_READ_BYTES))
            if part := decompressor.decompress(data, size):
                yield part
            elif is_starved and not decompressor.eof:
                raise EOFError("the end mark is missing")
            data = b""
        data = decompressor.unused_data


def _zip(raw: BinaryIO, size: int) -> Iterator[bytes]:
    try:
        archive = zipfile.ZipFile(raw)
        if _WORKBOOK_PARTS & set(archive.namelist()):
            raise _UnreadError("an Excel file (xlsx) or another workbook", "Save it as CSV.")
        files = [each for each in archive.infolist() if not each.is_dir()]
        members = [each for each in files if not is_hidden(os.path.basename(each.filename))] or files
        if len(members) > 1:
            raise _UnreadError(f"a zip archive of {len(members)} files", _UNPACK)
        for member in members:
            yield from _parts(archive.open(member), size)
    except NotImplementedError as error:
        raise _UnreadError(f"a zip archive that Python cannot unpack ({error})", _UNPACK) from None
    except RuntimeError:
        raise _UnreadError("an encrypted zip archive", _UNPACK) from None


_READERS: dict[str, Callable[[BinaryIO, int], Iterator[bytes]]] = {
    "gzip": _gzip,
    "zlib": functools.partial(_members, lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)),
    "xz": functools.partial(_members, lzma.LZMADecompressor),
    "lzma": functools.partial(_members, lzma.LZMADecompressor),
    "zip": _zip,
    **{codec: functools.partial(_by_arrow, codec) for codec in ("zstd", "bz2", "lz4", "brotli")},
    "Hadoop snappy": lambda raw, _: block_compression.hadoop_blocks(raw, "snappy"),
    "Hadoop lz4": lambda raw, _: block_compression.hadoop_blocks(raw, "lz4"),
    "framed snappy": lambda raw, _: block_compression.snappy_frames(raw),
    "snappy-java": lambda raw, _: block_compression.snappy_java_blocks(raw),
    "snappy": lambda raw, _: iter([block_compression.snappy_block(raw.read())]),
}
