"""The header of a Parquet page, and the parts that follow it."""

from __future__ import annotations

from typing import Any, NamedTuple

from numba import int64

from easyinput.kernels.jit import brief_kernel, helper
from easyinput.kernels.machine import word_at
from easyinput.kernels.thrift import ABSENT, read_struct

PLAIN = 0
CODED = 8
"""Positions in the chunk's dictionary."""

_PLAIN_DICTIONARY = 2
_RLE = 3
_LARGEST_PAGE = 256 << 20
_MOST_VALUES = 1 << 26

# The numbers of PageHeader's fields, and of those of the headers inside it.
_SIZE = 2
_STORED_SIZE = 3
_CHECKSUM = 4
_DATA = 5
_DICTIONARY = 7
_DATA_V2 = 8
_COUNT = 1
_ENCODING = 2
_LEVEL_ENCODING = 3
_REPEAT_ENCODING = 4
_V2_ENCODING = 4
_V2_LEVEL_BYTES = 5
_V2_LIST_BYTES = 6
_V2_IS_COMPRESSED = 7


class Header(NamedTuple):
    """What a page says of itself. Its body is the levels of version 2, and then what may be compressed."""

    length: int
    """Of the header itself. 0 for one that is broken, or of a kind that is left to Arrow."""
    stored_bytes: int
    full_bytes: int
    checksum: int
    is_dictionary: bool
    values: int
    encoding: int
    is_version_2: bool
    repeat_bytes: int
    bare_bytes: int
    """How many bytes of the body are never compressed."""
    is_compressed: bool


@brief_kernel
def read_header(data: Any, fields: Any, has_levels: bool, is_list: bool) -> Header:
    """Of the page at the start of `data`. `fields` is room for `read_struct`."""
    length = read_struct(data, fields)
    outer = fields[0]
    is_version_2 = outer[_DATA_V2] != ABSENT
    is_dictionary = outer[_DICTIONARY] != ABSENT and not is_version_2
    inner = fields[_DATA_V2 if is_version_2 else _DICTIONARY if is_dictionary else _DATA]
    encoding = inner[_V2_ENCODING if is_version_2 else _ENCODING]
    if encoding == _PLAIN_DICTIONARY:
        encoding = PLAIN if is_dictionary else CODED
    repeat_bytes = max(inner[_V2_LIST_BYTES], 0) if is_version_2 else 0
    bare_bytes = repeat_bytes + inner[_V2_LEVEL_BYTES] if is_version_2 else 0
    is_usual = length > 0 and 0 <= outer[_STORED_SIZE] <= _LARGEST_PAGE and 0 <= inner[_COUNT] <= _MOST_VALUES
    is_usual &= encoding == PLAIN or (encoding == CODED and not is_dictionary)
    is_usual &= repeat_bytes <= bare_bytes <= outer[_SIZE] <= _LARGEST_PAGE and (is_list or not repeat_bytes)
    if not is_version_2 and not is_dictionary:
        is_usual &= not is_list or inner[_REPEAT_ENCODING] == _RLE
        is_usual &= not has_levels or inner[_LEVEL_ENCODING] == _RLE
    return Header(
        length if is_usual else 0,
        outer[_STORED_SIZE],
        outer[_SIZE],
        outer[_CHECKSUM],
        is_dictionary,
        inner[_COUNT],
        encoding,
        is_version_2,
        repeat_bytes,
        bare_bytes,
        not is_version_2 or inner[_V2_IS_COMPRESSED] != 0,
    )


@helper
def _end_after_length(content: Any, at: int) -> int:
    """Version 1 puts their length before the levels."""
    if at + 4 > len(content):
        return at + 4
    return at + 4 + (int64(word_at(content, at)) & 0xFFFFFFFF)


@brief_kernel
def level_ends(content: Any, has_levels: bool, is_list: bool) -> tuple[int, int]:
    """Where the repetition and the definition levels end in the content of a version 1 data page."""
    repeats_end = _end_after_length(content, 0) if is_list else 0
    return repeats_end, _end_after_length(content, repeats_end) if has_levels else repeats_end
