"""The containers that Hadoop and others put around blocks of Snappy and LZ4. Arrow reads only the blocks.

Broken data raises EOFError, ValueError or Arrow's OSError.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import BinaryIO

from easyinput.columns import byte_array
from easyinput.kernels.tfrecord import is_intact
from easyinput.reading.files import DataFile

_LARGEST_BLOCK = 1 << 30
_LARGEST_TRIED_BLOCK = 4 << 20
# One byte of Snappy gives at most 64/3 bytes of content.
_BEST_SNAPPY_RATIO = 22
# An LZ4 frame of independent blocks up to 4 MB, without checksums.
_LZ4_FRAME_START = b"\x04\x22\x4d\x18\x60\x70\x73"
_LZ4_FRAME_END = bytes(4)
_SNAPPY_JAVA_MARK = b"\x82SNA"
_SNAPPY_JAVA_HEADER_BYTES = 16

# The kinds of chunk in framed Snappy.
_COMPRESSED = 0
_STORED = 1
_FIRST_SKIPPABLE = 0x80


def hadoop_codec(file: DataFile, head: bytes, suffix: str) -> str | None:
    """The codec of a file in Hadoop's block format, which has no mark: it starts with two lengths."""
    if len(head) < 4 or head[0]:
        return None
    if suffix in (".snappy", ".lz4"):
        return suffix[1:]
    content_bytes = int.from_bytes(head[:4], "big")
    stored_bytes = int.from_bytes(head[4:8], "big")
    if not content_bytes or not 0 < stored_bytes <= _LARGEST_TRIED_BLOCK:
        return None
    if _snappy_size(head[8:]) == content_bytes:
        return "snappy"
    block = file.read(8, 8 + stored_bytes).tobytes()
    for codec, decompress in _CODECS.items():
        with contextlib.suppress(OSError, ValueError):
            if 0 < len(decompress(block)) <= content_bytes:
                return codec
    return None


def hadoop_blocks(raw: BinaryIO, codec: str) -> Iterator[bytes]:
    """Each block is its content's length, and then chunks that each start with their own."""
    while header := raw.read(4):
        left = _length(header)
        while left > 0:
            content = _CODECS[codec](_exactly(raw, _length(raw.read(4))))
            left -= len(content)
            if left < 0:
                raise ValueError("a block is longer than its header says")
            yield content


def snappy_java_blocks(raw: BinaryIO) -> Iterator[bytes]:
    while header := raw.read(4):
        if header == _SNAPPY_JAVA_MARK:
            _exactly(raw, _SNAPPY_JAVA_HEADER_BYTES - len(header))
        else:
            yield snappy_block(_exactly(raw, _length(header)))


def snappy_frames(raw: BinaryIO) -> Iterator[bytes]:
    while kind := raw.read(1):
        chunk = _exactly(raw, int.from_bytes(_exactly(raw, 3), "little"))
        if kind[0] >= _FIRST_SKIPPABLE:
            continue
        if kind[0] not in (_COMPRESSED, _STORED) or len(chunk) < 4:
            raise ValueError("a chunk is of no known kind")
        content = snappy_block(chunk[4:]) if kind[0] == _COMPRESSED else chunk[4:]
        # The checksum is the one that follows a payload in TFRecord.
        if not is_intact(byte_array(content + chunk[:4])):
            raise ValueError("a checksum does not match")
        yield content


def snappy_block(block: bytes) -> bytes:
    import pyarrow

    size = _snappy_size(block)
    if size > _BEST_SNAPPY_RATIO * len(block):
        raise ValueError("a block is shorter than its header says")
    return pyarrow.decompress(block, size, "snappy", asbytes=True)


def _snappy_size(block: bytes) -> int:
    size = 0
    for at, byte in enumerate(block[:5]):
        size |= (byte & 127) << 7 * at
        if byte < 128:
            break
    return size


def _lz4_block(block: bytes) -> bytes:
    import pyarrow

    # For a bare block Arrow needs the size of its content, which Hadoop does not store.
    frame = _LZ4_FRAME_START + len(block).to_bytes(4, "little") + block + _LZ4_FRAME_END
    return pyarrow.CompressedInputStream(pyarrow.BufferReader(frame), "lz4").read()


def _length(header: bytes) -> int:
    length = int.from_bytes(header, "big")
    if len(header) < 4 or length > _LARGEST_BLOCK:
        raise ValueError("a block has no valid length")
    return length


def _exactly(raw: BinaryIO, count: int) -> bytes:
    content = raw.read(count)
    if len(content) < count:
        raise EOFError("the last block is not whole")
    return content


_CODECS = {"snappy": snappy_block, "lz4": _lz4_block}
