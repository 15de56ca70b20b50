"""Text that is nearly right gets deeper into a parser than random text does."""

import random
import re

import pytest

from rewrite_halide.check.soundness import check_rule
from rewrite_halide.ir.parser import ParseError, parse_expr, parse_stmt
from rewrite_halide.ir.printer import to_text
from rewrite_halide.rules.language.loader import parse_rules

EXPRESSIONS = [
    "select(a && x < 3, u8(x) >> 1, absd((u8)v, 7)) + reinterpret<u8>(i8(-y))",
    "let t = min(x, y, 0x10) in clamp(sqrt(t)*1.5f, -inf, 1e3) / f64(~t & 3)",
    "shuffle((u8x4)in[ramp(x, 1, 4) aligned(4, 0)] if x4(p), x2(u8(3)), 0, 5) == x2((u8)image::f(x, y)[1])",
    "@1=(`a b` % 2) * @1 - likely(abs(x))",
]
STATEMENTS = [
    "allocate a[u16 * n] in Stack if p\n produce a {\n parallel (y, 0, n) partition Never { a[y] = 3 } }; free a",
    "realize f<u8, f32>([0, n], [1, 2]) {\n let t = x\n predicate (t < 1)\n f(t, y) = {u8(1), 2.0f} }",
    'if (p) { assert(x > 0, stringify("x is ", x)) } else if (q) { atomic (h) { h[x] = h[x] + 1 } } else { 0 }',
    "@1={ prefetch f([x, 4]) }\n @1\n block { gpu_thread_barrier() }",
]
RULES = [
    "a: (x * c0) / c1 => x * fold(c0 / c1) if c1 > 0 && c0 % c1 == 0 for index",
    "b: select(a || b, t, f) <=> select(a, t, select(b, t, f)) for u8, float",
    "c: u8(u16(x) << 1) + abs(y) => absd(y, 0) - ~u8(x) for i8",
    "d: sqrt(x * x) + 0.5 * y => pow(y, 2) * x - y if is_finite(x) for real",
    "rewrite(min(x + c0, y), x + c0, can_prove(x + c0 <= y, this) && !overflows(c0 * 2)) ||",
]
WORD = re.compile(r"[\w.]+|<=>|=>|[<>=!]=|&&|\|\||<<|>>|::|[^ ]")
VOCABULARY = [*WORD.findall(" ".join(EXPRESSIONS + STATEMENTS + RULES)), "9" * 30, "handle64", "\u2212", "\0", "#"]


def mutants(texts, count, seed=0):
    chance = random.Random(seed)
    for _ in range(count):
        words = WORD.findall(chance.choice(texts))
        for _ in range(chance.choice((1, 1, 2, 3))):
            at = chance.randrange(len(words))
            alike = [word for word in VOCABULARY if word[0].isalnum() == words[at][0].isalnum()]
            words[at : at + chance.choice((0, 1, 1, 1, 3))] = chance.choices(alike, k=chance.choice((0, 1, 1, 1)))
        yield " ".join(words).replace("@ ", "@")


def accepted(parse, texts):
    for text in texts:
        try:
            yield parse(text)
        except ParseError as error:
            assert str(error).endswith("^"), text
            assert 1 <= error.column <= len(error.source_line) + 1, text


@pytest.mark.parametrize(("parse", "texts"), [(parse_expr, EXPRESSIONS), (parse_stmt, STATEMENTS)])
def test_damaged_text_is_refused_clearly_or_round_trips(parse, texts):
    nodes = list(accepted(parse, mutants(texts, 2000)))
    assert len(nodes) > 100
    assert all(parse(to_text(node)) is node for node in nodes)


def test_a_damaged_rule_is_refused_clearly_or_is_well_typed():
    rules = [rule for found in accepted(parse_rules, mutants(RULES, 3000)) for rule in found]
    assert len(rules) > 100
    assert all(each.lhs.type == each.rhs.type and each.guard.type.is_bool for rule in rules for each in rule.instances)
    assert all(check_rule(rule).verdict for rule in rules[:15])
