"""What the built-in rules must rewrite, prove and leave alone."""

import numpy as np
import pytest

from rewrite_halide import HalideError
from rewrite_halide.engine import Engine, Limits, Stop
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir.parser import parse_expr, parse_stmt
from rewrite_halide.ir.traversal import inline_lets, walk
from rewrite_halide.reasoning import Reasoner, explain, list_rules, prove, simplify

pytestmark = pytest.mark.egglog

SIMPLER = {
    "(x + y) - (y + x - 1)": "1",
    "(x*4 + y*8)/4 - x": "y*2",
    "(x/8)*8 + x%8": "x",
    "((x + 3)/4 + 1)/2": "(x + 7)/8",
    "min(x + 7, y + 7) - 7": "min(x, y)",
    "max(x/2, (x + 1)/2)": "(x + 1)/2",
    "min((x - y)/8*8 + y + 7, x)": "x",
    "min(min(min(x, y), z), x + 1)": "min(min(x, y), z)",
    "select(x < y, x, y)": "min(x, y)",
    "x*3 + 6 <= 15": "x <= 3",
    "!((uint8)a < (uint8)b)": "(uint8)b <= (uint8)a",
    "((uint8)a + 200) + 100": "(uint8)a + 44",
    "u8(i32((uint8)a))": "(uint8)a",
    "(float32)f * 1.0f": "(float32)f",
    "u8(200) + u8(100)": "u8(44)",
    "(x*8) >> 3": "x",
    "(x*8 + y + 13)%4": "(y + 1)%4",
    "(x%8*3 + 1)%8": "(x*3 + 1)%8",
}
LEFT_ALONE = [
    "(x + 3)/4*4",
    "(x*-85 - 70)/3",
    "((uint8)a + (uint8)b)/2",
    "(uint8)a*2/2",
    "max((uint8)d, max((uint8)c, d) + 87)",
    "max(i32((uint32)u), -128)",
    "(float32)f + 0.0f",
    "(float32)f*0.0f",
    "(float32)f - f",
    "(float32)f/3.0f",
    "(float32)f == f",
]
VERDICTS = {
    "(x + 3)/4*4 >= x": True,
    "min(x, y) - min(x, y - 1) >= 0": True,
    "(32*x + 72)/7 != 0": True,
    "x*2 == y*4 + 1": False,
    "x < 3 || x > 1": True,
    "x < y && y < z && z < x": False,
    "x/4 == y/4 && x%4 == y%4 && x != y": False,
    "x*3 % 8 == y*3 % 8 && 0 <= x && x < y && y < 8": False,
    "min(min(x*8 + 1113, y*4) - x*8, 504) % 4 == 0": True,
    "select(x > 0, x, 0 - x) >= 0": True,
    "(x & 7) < 8": True,
    "x*x >= 0": True,
    "x/3 + (x + 1)/3 + (x + 2)/3 == x": True,
    "(x - y)*(x + y) == x*x - y*y": True,
    "y <= 0 || x%y < y": True,
    "y == 0 || x/y*y + x%y == x": True,
    "y != 0 || x%y == x": None,
    "(uint8)a < (uint8)b && b < a": False,
    "(uint8)a/2 + 128 > (uint8)b/2": True,
    "(uint8)a + 1 > a": None,
    "x/x == 1": None,
    "x != 123456789": None,
    "x*1000 + y != 77777777 || y > 777 || y < 0": None,
}


def test_simplifies():
    reasoner = Reasoner()
    found = dict(zip(SIMPLER, map(parse_expr, reasoner.simplify_all(SIMPLER)), strict=True))
    assert found == {start: parse_expr(goal) for start, goal in SIMPLER.items()}


def test_leaves_alone():
    assert list(map(parse_expr, Reasoner().simplify_all(LEFT_ALONE))) == list(map(parse_expr, LEFT_ALONE))


def test_proves():
    assert dict(zip(VERDICTS, Reasoner().prove_all(VERDICTS), strict=True)) == VERDICTS


def test_an_assumption_holds_for_its_question_only():
    assert simplify("x/4 + x%4", assume=["0 <= x", "x < 4"]) == "x"
    assert prove("(uint8)a + 1 > a", assume="a < 200") is True
    assert prove("a + 1 > a", assume="(uint8)a > 200") is None
    assert prove("x < 4") is None


@pytest.mark.parametrize(("setting", "is_on"), [("false", False), ("off", False), ("1", True)])
def test_the_environment_switches_fast_math(monkeypatch, setting, is_on):
    monkeypatch.setenv("REWRITE_HALIDE_FAST_MATH", setting)
    assert ("3.0f" in simplify("((float32)f + 1.0f) + 2.0f")) == is_on


def test_real_arithmetic_needs_fast_math():
    text = "((float32)f + 1.0f) + 2.0f"
    assert parse_expr(simplify(text)) is parse_expr(text)
    assert parse_expr(simplify(text, fast_math=True)) is parse_expr("(float32)f + 3.0f")
    assert parse_expr(simplify(f"strict_float({text})", fast_math=True)) is parse_expr(f"strict_float({text})")


def test_switching_off_removes_the_optimisation():
    assert simplify("x + y - y", without="linear") == "x + y - y"
    with pytest.raises(HalideError, match="no rule or rule set 'liner'"):
        simplify("x", without="liner")


def test_an_explanation_is_minimal():
    text = "!!(uint1)p || select((uint1)q, p, p)"
    explanation = explain(text)
    names = {rule.name for rule in explanation.rules}
    assert (explanation.result, names) == ("p", {"not_not", "select_same", "or_self"})
    others = {rule.name for rule in list_rules()} - names
    assert simplify(text, without=others) == "p"
    assert all(simplify(text, without=others | {name}) != "p" for name in names)


def test_a_sum_of_loaded_values_is_not_regrouped_into_overflow():
    given = parse_expr("min(a[0] + 1, b[0] + 1) + -1 < 5 && min(c[0], 7) + 1 > d[0]")
    assert "(c[0] + 1)" not in repr(Engine().simplify(given))
    assert Engine().simplify(parse_expr("(a[0] - b[0]) + (c[0] - d[0])")) is parse_expr("(a[0] - b[0]) + (c[0] - d[0])")


def test_a_fact_stays_in_its_branch_and_a_load_on_its_side_of_a_store():
    given = (
        "for (i, 0, 8) {\n out[min(i, 9)] = a[0]\n a[0] = min(i, 3)\n if (i < 2) {\n out[i] = a[0] + min(i, 3)\n }\n}"
    )
    wanted = given.replace("min(i, 9)", "i").replace("+ min(i, 3)", "+ i")
    assert Engine().simplify(parse_stmt(given)) is parse_stmt(wanted)


@pytest.mark.parametrize(
    ("limits", "stop"),
    [(Limits(), Stop.SATURATED), (Limits(rounds=1), Stop.ROUNDS), (Limits(seconds=0), Stop.TIME)],
)
def test_a_run_says_why_it_stopped(limits, stop):
    engine = Engine(limits=limits)
    engine.simplify(parse_expr("(uint8)a * 1"))
    assert engine.reports[-1].stop is stop


def chained(step, count):
    """That many nested lets, each of which is `step` of the one before."""
    lets = "".join(f"let a{i + 1} = {step.format(a=f'a{i}', i=i)} in " for i in range(count))
    return f"(let a0 = x in {lets}a{count})"


def test_long_expressions_are_simplified_whole():
    assert simplify(" + ".join(["x", "y*2", "1"] * 200)) == "(x + y*2)*200 + 200"
    assert simplify(chained("{a} + 1", 600)) == "x + 600"
    distinct = " + ".join(f"v{i}" for i in range(400))
    assert parse_expr(simplify(distinct)) is parse_expr(distinct)
    assert prove(f"({distinct}) + 1 > ({distinct})") is True


def test_layers_keep_the_value_of_a_long_expression():
    given = inline_lets(parse_expr(chained("min(({a}*3 + {i}) % 1001, y + {i}) + 0", 80)))
    found = Engine().simplify(given)
    values = {"x": np.arange(-50, 50, dtype=np.int32), "y": np.arange(900, 1000, dtype=np.int32)}
    assert np.array_equal(evaluate(found, values), evaluate(given, values))
    assert len(list(walk(found))) < len(list(walk(given)))


def test_strict_float_covers_the_lower_layers():
    text = f"strict_float((float32)f{' + 1.0f' * 200})"
    assert parse_expr(simplify(text, fast_math=True)) is parse_expr(text)


def test_an_answer_does_not_depend_on_the_questions_before_it():
    assert prove("x < 4", assume="x < 3") is True
    assert simplify("min(x, 4)", assume="x < 3") == "x"
    assert simplify("min(x, 4)") == "min(x, 4)"
