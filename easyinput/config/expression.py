"""The grammar of an ExprFeature. The parser keeps its own stacks, so no input can exhaust Python's."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from easyinput.errors import ConfigError, suggestion


@dataclass(frozen=True)
class Number:
    """A literal in an expression."""

    value: int | float


@dataclass(frozen=True)
class Name:
    """A field that an expression reads."""

    name: str


@dataclass(frozen=True)
class Call:
    """An operator or a function, with its arguments."""

    op: str
    args: tuple[Node, ...]


Node = Number | Name | Call

MAX_DEPTH = 200
# A chained comparison repeats its middle operand, so nested ones double in size with each level.
_MAX_TERMS = 100_000

_ARITY = {
    **dict.fromkeys(("log", "log1p", "exp", "sqrt", "abs", "floor", "ceil"), 1),
    **dict.fromkeys(("min", "max", "div_no_nan"), 2),
    **dict.fromkeys(("clip", "where"), 3),
}
_VARIADIC = ("min", "max")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LOOSEST_FIRST = (("or",), ("and",), ("not",), _COMPARISONS, ("+", "-"), ("*", "/", "%"), ("neg",), ("**",))
_PRECEDENCE = {op: level for level, ops in enumerate(_LOOSEST_FIRST) for op in ops}
_PREFIX = ("not", "neg")
_SPELLINGS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"}

_LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!{_LETTER}))"
    rf"|(?P<symbol>(?:and|or|not)(?!{_LETTER})|\*\*|&&|\|\||[<>=!]=|[-+*/%<>&|!(),])"
    rf"|(?P<name>{_LETTER}+)(?P<function>\s*\()?"
    r"|(?P<other>\S)"
)


class _Token(NamedTuple):
    """A number, symbol, name or function, with its position in the expression, from 1."""

    kind: str
    text: str
    position: int


class _Operand(NamedTuple):
    """A parsed subtree, with its depth and its number of leaves."""

    node: Node
    depth: int = 0
    terms: int = 1
    last_compared: _Operand | None = None
    """The right side of an unbracketed comparison, from which a chain goes on."""


class _Pending(NamedTuple):
    """An operator that waits for its right side, or an open bracket."""

    op: str
    token: _Token
    first_operand: int = 0


def parse_expression(text: str, names: Collection[str], max_depth: int = MAX_DEPTH) -> Node:
    """The tree of a formula over the fields in `names`."""
    return _ExpressionParser(text, names, max_depth).parse()


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        yield _Token(match.lastgroup or "", match["name"] or match[0], match.start() + 1)


def _shortened(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."


class _ExpressionParser:
    """An operator-precedence parser for one expression."""

    def __init__(self, text: str, names: Collection[str], max_depth: int) -> None:
        self._text = text
        self._names = names
        self._max_depth = max_depth
        self._operands: list[_Operand] = []
        self._pending: list[_Pending] = []

    def parse(self) -> Node:
        operand_is_due = True
        for token in _tokens(self._text):
            operand_is_due = self._take_operand(token) if operand_is_due else self._take_operator(token)
        if operand_is_due:
            end = _Token("end", "", len(self._text) + 1)
            raise self._error(end, "comes too soon. A field, a number or a bracket is due.")
        self._reduce_from(0)
        if self._pending:
            raise self._error(self._pending[-1].token, 'opens a bracket that no ")" closes.')
        return self._operands[0].node

    def _take_operand(self, token: _Token) -> bool:
        """Returns whether an operand is still due."""
        if token.kind in ("number", "name"):
            self._operands.append(
                _Operand(self._number(token) if token.kind == "number" else self._name(token))
            )
            return False
        if token.kind == "function" and token.text not in _ARITY:
            raise self._error(token, f"is not a function. {suggestion(token.text, _ARITY)}")
        if token.kind == "function" or token.text == "(":
            self._wait(_Pending("(", token, len(self._operands)))
        elif token.text in ("-", "!", "not"):
            self._wait(_Pending("neg" if token.text == "-" else "not", token))
        elif token.text != "+":
            raise self._error(token, "stands where a field, a number or a bracket is due.")
        return True

    def _take_operator(self, token: _Token) -> bool:
        """Returns whether an operand is due next."""
        if token.text in (")", ","):
            self._end_argument(token)
            return token.text == ","
        op = _SPELLINGS.get(token.text, token.text)
        if token.kind != "symbol" or op not in _PRECEDENCE or op in _PREFIX:
            fix = {"=": " To compare, write ==.", "^": " For a power, write **."}.get(op, "")
            raise self._error(token, f"stands where an operator is due.{fix}")
        if op != "**":
            self._reduce_from(_PRECEDENCE[op])
        self._wait(_Pending(op, token))
        return True

    def _end_argument(self, token: _Token) -> None:
        self._reduce_from(0)
        if token.text == ",":
            if not self._pending or self._pending[-1].token.kind != "function":
                raise self._error(token, "stands outside a function's brackets.")
            return
        if not self._pending:
            raise self._error(token, "closes no bracket.")
        _, opener, first = self._pending.pop()
        args = self._operands[first:]
        if opener.kind != "function":
            self._operands[first] = args[0]._replace(last_compared=None)
            return
        arity = _ARITY[opener.text]
        variadic = opener.text in _VARIADIC
        if len(args) < arity or (len(args) > arity and not variadic):
            wanted = f"{arity}{' or more' if variadic else ''} argument{'s' if arity > 1 else ''}"
            raise self._error(opener, f"takes {wanted}, not {len(args)}.")
        self._operands[first:] = [self._call(opener.text, opener, *args)]

    def _wait(self, pending: _Pending) -> None:
        self._pending.append(pending)
        # A level such as `a + (` waits as two entries; the tree's own depth is checked as it is built.
        if len(self._pending) > 2 * self._max_depth or self._open_brackets() > self._max_depth:
            raise self._too_deep(pending.token)

    def _open_brackets(self) -> int:
        return sum(pending.op == "(" for pending in self._pending)

    def _reduce_from(self, precedence: int) -> None:
        while self._pending and _PRECEDENCE.get(self._pending[-1].op, -1) >= precedence:
            op, token, _ = self._pending.pop()
            right = self._operands.pop()
            if op in _PREFIX:
                self._operands.append(self._call(op, token, right))
            else:
                self._operands.append(self._binary(op, token, self._operands.pop(), right))

    def _binary(self, op: str, token: _Token, left: _Operand, right: _Operand) -> _Operand:
        if op not in _COMPARISONS:
            return self._call(op, token, left, right)
        result = self._call(op, token, left.last_compared or left, right)
        if left.last_compared:
            result = self._call("and", token, left, result)
        return result._replace(last_compared=right)

    def _call(self, op: str, token: _Token, *args: _Operand) -> _Operand:
        depth = 1 + max(arg.depth for arg in args)
        terms = sum(arg.terms for arg in args)
        if depth > self._max_depth:
            raise self._too_deep(token)
        if terms > _MAX_TERMS:
            raise self._error(token, f"brings it to more than {_MAX_TERMS:,} terms. Simplify it.")
        return _Operand(Call(op, tuple(arg.node for arg in args)), depth, terms)

    def _number(self, token: _Token) -> Number:
        if not token.text.isdigit():
            if math.isfinite(value := float(token.text)):
                return Number(value)
            raise self._error(token, "is too large a number.")
        digits = token.text.lstrip("0") or "0"
        if len(digits) > 19 or int(digits) >= 2**63:
            raise self._error(token, "does not fit a 64-bit integer. Add .0 to make it a float.")
        return Number(int(digits))

    def _name(self, token: _Token) -> Name:
        if token.text not in self._names:
            raise self._error(token, f"is not among the input_names. {suggestion(token.text, self._names)}")
        return Name(token.text)

    def _too_deep(self, token: _Token) -> ConfigError:
        return self._error(
            token, f"is more than {self._max_depth} levels deep. Simplify it, or raise max_expression_depth."
        )

    def _error(self, token: _Token, problem: str) -> ConfigError:
        what = f'"{_shortened(token.text)}"' if token.text else "the end"
        return ConfigError(
            f'expression "{_shortened(self._text)}": {what} at position {token.position} {problem}'
        )
