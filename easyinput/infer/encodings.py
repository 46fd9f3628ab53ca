"""Text files must be UTF-8, have a byte-order mark, or be in the encoding that the user names."""

from __future__ import annotations

import codecs
import contextlib
import itertools

from easyinput.config.text_options import KEEP_BYTES
from easyinput.formats import streams
from easyinput.formats.compression import compression_of
from easyinput.infer.answers import Question
from easyinput.reading.files import DataFile
from easyinput.reading.splits import SPLIT_BYTES

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_HEAD_BYTES = 4096


class EncodingQuestion(Question):
    """The text is in another encoding."""


def require_encoding(file: DataFile, encoding: str | None) -> None:
    """Reads the whole file, since its one accent may be in the last row."""
    if encoding == KEEP_BYTES:
        return
    with contextlib.closing(streams.read_stream(file, compression_of(file), SPLIT_BYTES)) as parts:
        first = next(parts, b"")
        head = first[:_HEAD_BYTES]
        if head.startswith(_WIDE_MARKS):
            return
        # UTF-16 without a mark passes for UTF-8 with many zero bytes. Exports of fixed width leave a few.
        if not encoding and 50 * head.count(0) > len(head):
            raise EncodingQuestion(
                f"{file.path}: this is neither TFRecord, Parquet nor UTF-8."
                " If it is text, pass its --encoding, for example utf-16-le."
            )
        expected = encoding if encoding and not head.startswith(codecs.BOM_UTF8) else "UTF-8"
        try:
            for _ in codecs.iterdecode(itertools.chain([first], parts), expected):
                pass
        except UnicodeError:
            raise EncodingQuestion(
                f"{file.path}: the text is not {expected}. Which encoding has it? Pass --encoding,"
                f" such as cp1252, gbk or shift_jis, or --encoding {KEEP_BYTES} to keep its bytes."
            ) from None
