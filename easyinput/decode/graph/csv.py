"""Lines into cells with stock ops.

`tf.io.decode_csv` will not do: it names no row, takes one-byte separators only, and refuses a quote inside an
unquoted cell.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from easyinput.columns import Column
from easyinput.decode import problems
from easyinput.decode.graph.backend import GraphBackend, literal, split_all
from easyinput.decode.graph.branches import either
from easyinput.decode.source import Raw, Source

# Quoted lines are read as Latin-1, so that any byte is a character and these two cannot occur in them.
_CELL_END = "\u0100"
_LINE_END = "\u0101"
_ROW = ("the line",)


class LineSource(Source):
    """The cells of CSV lines in a graph. `positions` gives each field's column among `width`."""

    def __init__(
        self,
        ops: GraphBackend,
        lines: tf.Tensor,
        separator: str,
        trim_spaces: bool,
        positions: Mapping[str, int],
        width: int,
    ) -> None:
        self._positions = positions
        has_quotes = tf.strings.regex_full_match(lines, r'\C*"\C*')
        cells, starts, widths, is_broken = either(
            tf.reduce_any(has_quotes),
            _with_quotes,
            _without_quotes,
            [lines, has_quotes],
            separator,
            trim_spaces,
        )
        broken_quote = problems.Problem("broken quote", _ROW, lambda _: problems.BROKEN_QUOTE)
        ops.reject(is_broken, broken_quote, lambda: lines)
        misfit = tf.not_equal(widths, width)
        ops.reject(
            misfit,
            problems.Problem(
                "wrong number of columns", _ROW, lambda count: problems.wrong_width(count, width)
            ),
            lambda: widths,
        )
        self._cells = cells
        self._starts = starts[:, None]

    def field(self, name: str) -> Raw:
        return Raw(Column(tf.reshape(self.matrix([name]).column.values, [-1])))

    def matrix(self, names: Sequence[str]) -> Raw:
        columns = tf.constant([self._positions[name] for name in names], tf.int64)
        # A short line reads on into the next, which does no harm, since it is rejected already.
        at = tf.minimum(self._starts + columns, tf.size(self._cells, tf.int64) - 1)
        return Raw(Column(tf.gather(self._cells, at)))


def _without_quotes(lines: tf.Tensor, has_quotes: tf.Tensor, separator: str, _: bool) -> list[tf.Tensor]:
    """All cells; and for each line its first cell, how many it has, and whether a quote is broken."""
    cells = split_all(lines, separator)
    return [cells.values, cells.starts, cells.lengths, has_quotes]


def _with_quotes(
    lines: tf.Tensor, has_quotes: tf.Tensor, separator: str, trim_spaces: bool
) -> list[tf.Tensor]:
    ops = GraphBackend()
    update = tf.tensor_scatter_nd_update
    plain = split_all(tf.where(has_quotes, "", lines), separator)
    rows = tf.where(has_quotes)
    quoted, broken = _split_quoted(tf.gather_nd(lines, rows), separator, trim_spaces)
    unreadable = tf.gather(rows, tf.gather(ops.row_ids(quoted.splits[0]), ops.nonzero(broken)))
    return [
        tf.concat([plain.values, quoted.values], axis=0),
        update(plain.starts, rows, quoted.starts + plain.splits[0][-1]),
        update(plain.lengths, rows, quoted.lengths),
        tf.scatter_nd(unreadable, tf.ones_like(unreadable[:, 0]), tf.shape(lines, tf.int64)) > 0,
    ]


def _split_quoted(lines: tf.Tensor, separator: str, trim_spaces: bool) -> tuple[Column, tf.Tensor]:
    """The cells without their quotes, and which cells have broken ones."""
    matches = tf.strings.regex_full_match
    replace = tf.strings.regex_replace
    pad = " *" if trim_spaces and not separator.startswith(" ") else ""
    whole = f'{pad}"(?:[^"]|"")*"{pad}'
    end = f"(?:{literal(separator.encode().decode('latin-1'))}|{_LINE_END})"
    wide = tf.strings.unicode_transcode(lines, "ISO-8859-1", "UTF-8") + _LINE_END
    marked = replace(replace(wide, f"(?s)({whole}|.*?){end}", rf"\1{_CELL_END}"), f"{_CELL_END}$", "")
    cells = split_all(marked, _CELL_END)
    is_quoted = matches(cells.values, whole)
    bare = replace(replace(cells.values, f'^{pad}"|"{pad}$', ""), '""', '"')
    broken = matches(cells.values, f'(?s){pad}".*') & ~is_quoted
    return cells.with_values(_narrow(tf.where(is_quoted, bare, cells.values))), broken


def _narrow(text: tf.Tensor) -> tf.Tensor:
    """Back from Latin-1 characters to bytes. TensorFlow transcodes only into Unicode."""
    codes = tf.strings.unicode_decode(text, "UTF-8")
    letters = tf.gather(np.array([bytes([code]) for code in range(256)], object), codes.values)
    return tf.strings.unsorted_segment_join(letters, codes.value_rowids(), tf.size(text))
