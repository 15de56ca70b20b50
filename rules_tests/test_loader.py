import pickle

import pytest

from rewrite_halide.ir.errors import HalideError
from rewrite_halide.ir.parser import ParseError
from rewrite_halide.ir.printer import to_infix
from rewrite_halide.rules.language.loader import load_rules, parse_rules

INTEGERS = "i8 i16 i32 i64 u8 u16 u32 u64"


def types_of(line):
    return " ".join(type_.short_name for type_ in parse_rules(line)[0].types if type_)


@pytest.mark.parametrize(
    ("rule", "types"),
    [
        ("x + 0 => x for int", INTEGERS),
        ("x + 0 => x for index", "i32 i64"),
        ("x + 0 => x for wrapping", "i8 i16 u8 u16 u32 u64"),
        ("x + 0 => x for u8, float", "u8 f32 f64"),
        ("x + 0 => x for uint8 i16", "u8 i16"),
        ("x + 0 => x", f"{INTEGERS} f32 f64"),
        ("select(a, x, x) => x", f"bool {INTEGERS} f32 f64"),
        ("x & x => x", f"bool {INTEGERS}"),
        ("x * 0.5 => x / 2", "f32 f64"),
        ("x * -1 => 0 - x for int", "i8 i16 i32 i64"),
        ("min(x, 300) => x for int", "i16 i32 i64 u16 u32 u64"),
        ("abs(x) => x", "u8 u16 u32 u64 f32 f64"),
        ("!!a => a", ""),
        ("u8(u16(x)) => x for u8", ""),
    ],
)
def test_the_types_that_a_rule_claims(rule, types):
    assert types_of(f"name: {rule}") == types


def test_the_parts_of_a_rule():
    text = "\n# Scaling\nscale_div: (x * c0) / c1 => x * fold(c0 / c1) for i32 if c1 > 0  # why\n"
    (rule,) = parse_rules(text, "folder/mine.rules")
    (instance,) = rule.instances
    assert (rule.name, rule.rule_set, rule.line) == ("scale_div", "mine", 3)
    assert [to_infix(part) for part in (instance.lhs, instance.rhs, instance.guard)] == [
        "x*c0/c1",
        "x*fold(c0/c1)",
        "c1 > 0",
    ]
    assert pickle.loads(pickle.dumps(rule)).instances == rule.instances


def test_both_ways():
    forwards, backwards = parse_rules("a: !(a && b) <=> !a || !b")[0].instances
    assert (forwards.lhs, forwards.rhs) == (backwards.rhs, backwards.lhs)


def test_real_is_for_fast_math_unless_the_type_is_also_claimed_exactly():
    (rule,) = parse_rules("a: x * 1 => x for real, f64, i8")
    assert [(each.type.short_name, each.is_real) for each in rule.instances] == [
        ("f32", True),
        ("f64", False),
        ("i8", False),
    ]


def test_halides_spelling():
    first, second = parse_rules(
        "// from C++\n"
        "rewrite(x + 0, x) ||\n"
        "   rewrite(min(x, y + c0), x, can_prove(x <= y, this) && !overflows(c0 * 2));  // why\n",
        "mine.rules",
    )
    assert (first.name, second.name) == ("mine:2", "mine:3")
    assert first.instances == parse_rules("a: x + 0 => x for i32")[0].instances
    assert to_infix(second.instances[0].guard) == "x <= y && !(c0*2 != c0*2)"


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("x + 0 => x", 1, "starts with its name"),
        ("a: x + 0 = x", 10, "'=>' or '<=>'"),
        ("a: x + 0 -> x", 11, "expected an expression"),
        ("a: x + 0 =>", 12, "expected an expression"),
        ("a: x + 0 => y", 13, "y does not occur on the left"),
        ("a: x + 0 => x if y > 0", 18, "y does not occur on the left"),
        ("a: x * 0 <=> 0", 4, "x does not occur on the right"),
        ("a: x => x + 0", 4, "bare wildcard"),
        ("a: x + c0 => fold(x + c0)", 19, "x may be anything"),
        ("a: x + fold(c0) => x", 8, "cannot be matched"),
        ("a: mni(x, y) => x", 4, "no function called mni"),
        ("a: x + 0 => x for integer", 19, "a class"),
        ("a: x & y => x for float", 6, "not defined on f32"),
        ("a: x + 300 => x for u8", 8, "300 is not a value"),
        ("a: u8(x) => u16(x)", 10, "left side is u8, but the right side is u16"),
        ("a: u8(x) + u16(y) => 0", 10, "cast one of them"),
        ("a: x + 0 => x if u8(x)", 18, "a bool is needed"),
        ("a: u16((u8)x) + (u16)x => 0", 22, "x is already u8"),
        ("a: let t = x in t => x", 4, "operators and loads only"),
        ("a: x4(x) => x8(x)", 10, "4 lanes meets one of 8"),
        ("a: x4(ramp(x, 1, 4)) => x4(x)", 22, "made of scalars"),
        ("a: ramp(x, 1, n) => x", 15, "n may be anything"),
        ("a: ramp(x, 1, c0 + 1) => x", 18, "cannot be matched"),
        ("a: m[x] => n[x]", 12, "n does not occur on the left"),
        ("a: (m[x] if p) => m[x]", 5, "no predicate"),
        ("a: m[x] => m[x] if m[x] > 0", 20, "cannot stand in a guard"),
        ("a: x + 0 => lo(x)", 13, "for `bounds` lines"),
        ("a: T(x) => T(x) if bits(U) > 8", 20, "U does not occur"),
        ("a: T(x) => T(x) if bits(T) > 64 for int", 28, "never holds"),
        ("a: halving_add(x) => x", 4, "takes 2 operands"),
        ("a: halving_add(x, y) => x for float", 4, "not defined on f32"),
        ("bounds b: x + y => x", 17, "'in' and the ends"),
        ("bounds b: x + y in [x, inf]", 21, "write lo(x) or hi(x)"),
        ("bounds b: x + y in [lo(z), inf]", 21, "z does not occur in the pattern"),
        ("bounds b: x < y in [0, 1] for int", 21, "a bool is needed"),
        ("bounds b: x + y in [0.5, 1] for int", 21, "0.5 is not a value"),
        ("operator min(x, y) = x + y", 10, "already has a meaning"),
        ("operator f(x, x) = x + x", 15, "different names"),
        ("operator f(x) = x + y", 21, "y does not occur among the parameters"),
        ('operator f(x) = x + 1 opencl "x); } void g() { (x"', 30, "one expression"),
        ('operator f(x) = x + 1 opencl "x) + (1"', 30, "unmatched"),
        ("operator f(x) = x + 1 cost 2", 29, "needs its OpenCL"),
        ("stage early", 7, "a stage (simplify, "),
        ("rounds 0", 8, "a number of rounds"),
        ("a: x \u2212 0 => x", 6, "U+2212 MINUS SIGN"),
        ("a: x + 0 \u21d2 x", 10, "write =>"),
        ("\u201ca\u201d: x + 0 => x", 1, "LEFT DOUBLE QUOTATION MARK"),
        ("add\u2013zero: x + 0 => x", 4, "EN DASH"),
        ("first: x * 1 => x", 1, "line 1 already has a rule called first"),
        pytest.param("a: " + "!" * 70 + "p => p", 10, "64 deep", id="deep"),
        pytest.param("a: " + "x + " * 600 + "x => x", 1, "limit is 1,000", id="long"),
    ],
)
def test_a_mistake_has_a_file_a_line_a_column_and_a_cause(line, column, cause):
    with pytest.raises(ParseError) as raised:
        parse_rules(f"first: x + 0 => x\n\n{line}\n", "mine.rules")
    assert str(raised.value).startswith(f"mine.rules:3:{column}: ")
    assert cause in raised.value.cause


CLEAN = "# Mine\nadd_zero: x + 0 => x for int\nknown: min(x, y) => x if x <= y for index\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.rstrip().encode(),
        CLEAN.replace(" ", "\t").encode(),
        CLEAN.replace(" ", "\u00a0").encode(),
        CLEAN.replace("\n", " \n\n \t\n  ").encode(),
        CLEAN.replace("\n", " # \u201c\u52a0\u6cd5\u201d \u2212 \u0935\u093f\u0927\u093f \u2028 it's `so\n").encode(),
        CLEAN.replace("Mine", "R\u00e8gles \u2013 \u00e0 moi").encode("cp1252"),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    path = tmp_path / "mine.rules"
    path.write_bytes(saved)
    assert [(rule.name, rule.instances) for rule in load_rules(path)] == [
        (rule.name, rule.instances) for rule in parse_rules(CLEAN)
    ]


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "wide.rules").write_text(CLEAN, encoding="utf-16")
    for name, cause in [
        ("wide.rules", "save the file as UTF-8"),
        ("missing.rules", "No such file"),
        ("", "directory"),
    ]:
        with pytest.raises(HalideError, match=cause):
            load_rules(tmp_path / name)
