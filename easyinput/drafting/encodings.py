"""The encoding of text files that do not declare theirs with a byte-order mark."""

from __future__ import annotations

import codecs
import contextlib
import re
from collections.abc import Iterator, Sequence

from easyinput.drafting.answers import Question
from easyinput.drafting.quoting import listed
from easyinput.errors import DataError
from easyinput.reading import streams
from easyinput.reading.files import DataFile
from easyinput.reading.shares import SPLIT_BYTES

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_ZIP = b"PK\x03\x04"
_ACCENTED_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,20}")


def find_encoding(files: Sequence[DataFile]) -> tuple[str, str]:
    """The encoding, which is "" for UTF-8, and a remark if it had to be assumed."""
    for file in files:
        with contextlib.closing(_contents(file)) as contents:  # type: ignore[type-var]
            head = next(contents, b"")
        if head.startswith(_MARKS):
            continue
        # A stray zero byte is no sign: exports of fixed width leave some.
        if 50 * head[:4096].count(0) > len(head[:4096]) or head.startswith(_ZIP):
            return _wide_encoding(file.path, head[:4096]), ""
        if content := _undecodable(file, "utf-8"):
            return _western_encoding(file.path, content, files)
    return "", ""


def _contents(file: DataFile) -> Iterator[bytes]:
    return streams.read_stream(file, streams.compression_of(file), SPLIT_BYTES)


def _undecodable(file: DataFile, encoding: str) -> bytes:
    """The first stretch of the file that the encoding does not fit."""
    try:
        for _ in codecs.iterdecode(_contents(file), encoding):
            pass
    except UnicodeDecodeError as error:
        return bytes(error.object)
    return b""


def _wide_encoding(path: str, head: bytes) -> str:
    for encoding, high, low in (("utf-16-le", head[1::2], head[::2]), ("utf-16-be", head[::2], head[1::2])):
        if 2 * high.count(0) > len(high) and 10 * low.count(0) < len(low):
            return encoding
    if head.startswith(_ZIP):
        raise DataError(f"{path}: this is a zip or Excel file. Unpack it, or save it as CSV.")
    raise Question(
        f"{path}: this is neither TFRecord, Parquet nor UTF-8. If it is text, pass its --encoding."
    )


def _western_encoding(path: str, content: bytes, files: Sequence[DataFile]) -> tuple[str, str]:
    """Western languages put an accent among plain letters. Other scripts cannot be told apart by rule."""
    words = _ACCENTED_WORD.findall(content)
    if 4 * sum(re.search(rb"[\x80-\xff]{3}", word) is not None for word in words) > len(words):
        raise Question(
            f"{path}: the text is not UTF-8. Which encoding has it?"
            " Pass --encoding, for example gbk, shift_jis, euc_kr or cp1251."
        )
    encoding = "latin-1" if any(_undecodable(file, "cp1252") for file in files) else "cp1252"
    letters = dict.fromkeys(letter for letter in b"".join(words).decode(encoding) if not letter.isascii())
    return encoding, (
        f"The text is not UTF-8. As {encoding} it has {listed(letters)}; if that is wrong, pass --encoding."
    )
