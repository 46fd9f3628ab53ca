import ast
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from easyinput.config.expression import Call, Name, Number, parse_expression
from easyinput.errors import ConfigError

NAMES = ("a", "b", "c")
PYTHON_OPS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.Pow: "**"}


def parse(text):
    return parse_expression(text, NAMES)


def from_python(node):
    match node:
        case ast.Name():
            return Name(node.id)
        case ast.Constant():
            return Number(node.value)
        case ast.UnaryOp():
            return Call("neg", (from_python(node.operand),))
        case ast.Call():
            return Call(node.func.id, tuple(map(from_python, node.args)))
    return Call(PYTHON_OPS[type(node.op)], (from_python(node.left), from_python(node.right)))


ARITHMETIC = st.recursive(
    st.sampled_from([*NAMES, "2", "0.5", "1e-3"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(list(PYTHON_OPS.values())), inner).map("".join),
        st.builds(str.format, st.sampled_from(["-{}", "({})", "log({})", "min({}, 1, {})"]), inner, inner),
    ),
    max_leaves=12,
)


@settings(max_examples=200)
@given(ARITHMETIC)
def test_arithmetic_groups_as_in_python(text):
    assert parse(text) == from_python(ast.parse(text, mode="eval").body)


@pytest.mark.parametrize(
    ("text", "bracketed"),
    [
        ("a > 1 & b < 2 | c == 3", "((a > 1) and (b < 2)) or (c == 3)"),
        ("a || b && c", "a or (b and c)"),
        ("!a > 1 & b", "(not (a > 1)) and b"),
        ("1 < a + 1 <= b != c", "((1 < a + 1) and (a + 1 <= b)) and (b != c)"),
        ("-a ** -b ** c", "-(a ** (-(b ** c)))"),
    ],
)
def test_logic_binds_looser_than_comparisons_which_chain(text, bracketed):
    assert parse(text) == parse(bracketed)


def test_brackets_break_a_chain():
    assert parse("(a < b) == c") == Call("==", (parse("a < b"), Name("c")))


def test_integers_stay_exact():
    assert repr(parse("9007199254740993")) == "Number(value=9007199254740993)"


@pytest.mark.parametrize("name", ["価格", "कीमत", "7d_clicks", "user.age", "order", "min"])
def test_names_need_not_be_python_names(name):
    assert parse_expression(f"{name}*2", [name]) == Call("*", (Name(name), Number(2)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + len(b)", '"len" at position 5 is not a function'),
        ("a + d", '"d" at position 5 is not among the input_names'),
        ("a = b", '"=" at position 3 .* write =='),
        ("a b", '"b" at position 3'),
        ("a +", "the end at position 4"),
        ("(a", r'"\(" at position 1'),
        ("a)", "closes no bracket"),
        ("(a, b)", "outside a function"),
        ("log()", r'"\)" at position 5'),
        ("clip(a, b)", "takes 3 arguments, not 2"),
        ("max(a)", "takes 2 or more"),
        ("9" * 5000, "64-bit"),
        ("1e999", "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_names_the_token_and_its_position(text, message):
    with pytest.raises(ConfigError, match=f"^expression .*{message}"):
        parse(text)


@pytest.mark.parametrize(
    ("before", "after"), [("(", ")"), ("-", ""), ("a+", ""), ("a**", ""), ("abs(", ")"), ("a+(", ")")]
)
def test_depth_is_limited_without_exhausting_the_stack(before, after):
    def nested(levels):
        return before * levels + "a" + after * levels

    parse(nested(200))
    for levels in (201, 100_000):
        with pytest.raises(ConfigError, match="max_expression_depth"):
            parse(nested(levels))
    parse_expression(nested(1100), NAMES, max_depth=1100)


def test_nested_chains_cannot_double_without_end():
    with pytest.raises(ConfigError, match="terms"):
        parse("(a<" * 40 + "b" + "<c)" * 40)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"a1(),-!<&.$", "**", "min(", "not ", "log("])).map("".join))
def test_any_text_parses_or_is_a_config_error(text):
    with suppress(ConfigError):
        parse(text)
