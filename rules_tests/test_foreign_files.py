"""Halide's C++ and egg's Rust, read as they are; and files with mistakes, of which none hides the rest."""

import json
import pickle
from pathlib import Path

import pytest

import rewrite_halide as hl
from rewrite_halide.check.soundness import check_rule
from rewrite_halide.reasoning import prove
from rewrite_halide.rules.language import Rule, Unread, load_rules, parse_rules, read_files
from rules_tests.test_commands import run  # noqa: F401

VISITOR = """#include "Simplify_Internal.h"
namespace Halide {{
Expr Simplify::visit(const Node *op, ExprInfo *info) {{
    auto rewrite = IRMatcher::rewriter(IRMatcher::node(a, b), op->type);
    {}
}}
}}
"""
EVERY = "int, bool, real"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, file="Simplify_Node.cpp"):
    Path(file).write_text(text)
    return read_files(file)


def in_visitor(body):
    return read(VISITOR.format(body))


def test_calls_are_found_across_lines_comments_and_macros():
    found = in_visitor("""if (EVAL_IN_LAMBDA  // rewrite(x, x)
        (rewrite(x + 11, /* rewrite(y, y) */
                 11 + x) || rewrite(x + 12, 12 + x) ||
         /* rewrite(x + 13, x) ||
          */
#if 0
         rewrite(x + 14, x) ||
#endif
         rewrite(x + 15, 15 + x))) {
        debug(0) << "rewrite(x + 16, x) {" << ')';
        return other.rewrite(rewrite.result);
    }""")
    assert [(rule.name, rule.line) for rule in found] == [
        ("Simplify_Node:6", 6),
        ("Simplify_Node:7", 7),
        ("Simplify_Node:13", 13),
    ]
    assert found[0].text == f"rewrite(x + 11, 11 + x) for {EVERY}"
    assert [rule.name for rule in in_visitor("rewrite(x + 1, a) || rewrite(x + 2, a);")][1] == "Simplify_Node:5.2"


@pytest.mark.parametrize(
    ("code", "types"),
    [
        ("if (no_overflow(op->type) && (false || @)) {}", "index, real"),
        ("if ((no_overflow(op->type) && other) || @) {}", EVERY),
        ("if (no_overflow(op->type) && other || @) {}", EVERY),
        ("if (no_overflow(ty) && EVAL_IN_LAMBDA(false || (!ty.is_float() && @))) {}", "index"),
        ("if (!no_overflow(op->type) && @) {}", "wrapping, bool"),
        ("if (op->type.is_uint() && op->type.bits() <= 16 && @) {}", "bool, u8, u16"),
        ("if ((ty.is_float() || no_overflow_scalar_int(ty)) && @) {}", "index, real"),
        ("bool exact = no_overflow_int(a.type()); if (exact && @) {}", "index"),
        ("if (op->type.is_float()) { if (@) {} }", "real"),
        ("if (op->type.is_float()) { return a; } else if (@) {}", "int, bool"),
        ("if (op->type.is_float()) return a; if (@) {}", EVERY),
        ("if (rewrite(x * 0, 0)) {} else if (@) {}", EVERY),
    ],
)
def test_the_conditions_around_a_call_decide_its_types(code, types):
    assert in_visitor(code.replace("@", "rewrite(x + 7, 7 + x)"))[-1].text == f"rewrite(x + 7, 7 + x) for {types}"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("rewrite(y * z - x * z, a - b)", "y * z - x * z => y * z - x * z"),
        ("rewrite((x - y) - z, a * 2)", "(x - y) - z => (x - y) * 2"),
        ("rewrite(max(x + -1, x), b)", "max(x + -1, x) => x"),
        ("rewrite(select(x < y, z, w), false_value)", "select(x < y, z, w) => w"),
        ("rewrite(x * 3 + y, y, !is_const(x) && (y < 2 || y > 4))", "x * 3 + y => y if y < 2 || y > 4"),
        ("rewrite(x * y, y * x, is_const(y))", "x * c0 => c0 * x"),
        ("rewrite(x * y, 0, is_const(y, 0))", "x * c0 => 0 if c0 == 0"),
        ("rewrite(min(x, c0), a, is_max_value(c0))", "min(x, c0) => x if c0 == 2147483647"),
        ("rewrite(max(x, ty.min()), a)", "max(x, -2147483648) => x"),
        ("rewrite(x - y, 0, can_prove(x == y, this))", "x - y => 0 if x == y"),
        ("denominator_non_zero && rewrite((x * y) / y, x)", "(x * y) / y => x if y != 0"),
        ("rewrite(ramp(x, c0, lanes) * 0, broadcast(0, lanes))", "ramp(x, c0, c1) * 0 => broadcast(0, c1)"),
        ("rewrite(slice(x, 0, 1, c0), x, lanes_of(x) == c0)", "slice(x, 0, 1, c0) => x if lanes(x) == c0"),
    ],
)
def test_the_words_of_halides_matcher(theirs, ours):
    (found,), (wanted,) = in_visitor(f"if ({theirs}) {{}}"), parse_rules(f"r: {ours} for i32")
    assert found.instances_at(wanted.types[0]) == wanted.instances


def test_a_rule_of_truths_is_exact_although_it_is_tried_on_floats_too():
    (found,), (wanted,) = in_visitor("rewrite(y && (x || neg(y)), a && x);"), parse_rules("r: y && (x || !y) => y && x")
    assert found.instances == wanted.instances and not found.unfit_types


def test_a_verdict_is_for_the_types_that_halide_claims():
    rule = "rewrite(max(x + 3, x), a)"
    guarded, bare = in_visitor(f"if ((no_overflow_int(op->type) && {rule}) ||\n(!op->type.is_float() && {rule})) {{}}")
    assert check_rule(pickle.loads(pickle.dumps(guarded)), warnings=False).by_type == {"i32": "proved", "i64": "proved"}
    assert check_rule(bare, warnings=False).by_type["u8"] == "disproved"


def test_single_lines_may_use_those_words_and_keep_their_own():
    text = "rewrite(a + b, b + a) ||\nrewrite(min(x, x), a, !is_const(x)) ||\nwide: rewrite(x * 1, a) for i64"
    assert [rule.instances for rule in parse_rules(text)] == [
        rule.instances
        for rule in parse_rules("r: a + b => b + a for i32\ns: min(x, x) => x for i32\nt: x * 1 => x for i64")
    ]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("rewrite(IRMatcher::Overflow() * 2, a)", "no value that stands for an overflow"),
        ("rewrite(h_add(x * 2, lanes), h_add(x, lanes) * 2)", "no reduction across lanes"),
        ("rewrite(broadcast(ramp(x, 0, c0), c1), broadcast(x, c0 * c1))", "no vectors of vectors"),
        ("rewrite(x % c0, 0, stride % c0 == 0)", "stride is a variable of the C++"),
        ("is_even(a) && rewrite(x % 2, 0)", "condition around it cannot be stated"),
        ("no_overflow(op->type) && rewrite(x < x + 1, true)", "holds for no type"),
    ],
)
def test_a_rule_with_no_counterpart_is_skipped_aloud(call, cause):
    good, skipped = in_visitor(f"if (rewrite(x * 1, a) ||\n({call})) {{}}")
    assert (skipped.line, skipped.is_skipped) == (6, True) and cause in skipped.cause
    with pytest.warns(RuntimeWarning, match="without 1 of 2 rules:\nSimplify_Node.cpp:6"):
        assert load_rules("Simplify_Node.cpp") == [good]


@pytest.mark.parametrize("bad", ["rewrite(x + (y, a)", "rewrite(x +, a)", "rewrite(x + 0, y)", "rewrite()", "(" * 900])
def test_a_broken_call_hides_no_other(bad):
    first, *middle, last = in_visitor(f"if (rewrite(x * 1, a) ||\n{bad} ||\nrewrite(x - 0, a)) {{}}")
    assert isinstance(first, Rule) and isinstance(last, Rule)
    assert [(each.line, each.is_skipped) for each in middle] == [(6, False)] * ("rewrite" in bad)


def test_rust_with_macros_of_its_own():
    found = read(
        """define_language! { enum Logic { Truth(bool), "->" = Then([Id; 2]), } }
        macro_rules! law {
            ($n:ident : $l:literal, $r:literal) => { fn $n() -> Rewrite { rewrite!(stringify!($n); $l => $r) } };
            ($n:ident, $m:ident : $l:literal, $r:literal) => { law!($n: $l, $r); law!($m: $r, $l); };
        }
        law! {there, back: "(-> ?p (~ ?q))", "(~ (& ?p ?q))"}
        fn f<'a>() { multi_rewrite!("both"; "?x = (~ ?p), ?y = ?p" => "?x = ?y") }
        macro_rules! endless { ($x:literal) => { endless!($x); endless!($x); } ; () => { rw!() } }
        endless!("");""",
        "logic.rs",
    )
    assert [(each.name, each.line) for each in found[:3]] == [("there", 6), ("back", 6), ("both", 7)]
    assert check_rule(found[1]).verdict == "proved"
    assert found[2].is_skipped and "expands more than" in found[3].cause


def test_eggs_conditions_and_types():
    whole = read(
        """vec![
        egg::rewrite!("scale"; "(min (* ?a ?k) (* ?b ?k))" => "(* (min ?a ?b) ?k))" if trs::is_const_pos("?k")),
        rw!("even"; "(% (* ?a ?m) ?n)" => "(0)" if compare_c0_c1("?m", "?n", "%0")),
        rw!("even"; r#"(% (+ ?a ?a) 2)"# => "0"),
        rw!("fresh"; "(+ ?a ?b)" => { Fresh { a: var("?a") } }),
        rw!("free"; "(+ ?a ?b)" => "?a" if is_free(var("?b"))),
        ]""",
        "whole.rs",
    )
    wanted = (
        "r: min(a*c0, b*c0) => min(a, b)*c0 if c0 > 0 for i32\ns: a*c0 % c1 => 0 if c1 != 0 && c0 % c1 == 0 for i32"
    )
    assert [rule.instances for rule in whole[:2]] == [rule.instances for rule in parse_rules(wanted)]
    assert whole[2].name == "even:4" and [each.is_skipped for each in whole[3:]] == [True, True]
    language = "type Number = NotNan<f64>;\ndefine_language! { enum L { Num(Number), } }\n"
    (real,) = read(language + 'rw!("half"; "(* (/ ?a 2) 2)" => "?a")', "real.rs")
    assert all(each.is_real for each in real.instances) and read("pub mod whole;\n", "mod.rs") == []


FIRST = "good: x + 0 => x for u8\nopen: (x + 1 => x\nfalse: x + 1 => x for u8\nstage nowhere\ngood: x * 1 => x\n"
PLACES = ["a.rules:2", "a.rules:4", "a.rules:5", "missing.rules", "b.rules:1"]


@pytest.fixture
def bad_files():
    Path("a.rules").write_text(FIRST)
    Path("b.rules").write_text("unbound: x - x => y\nlast: x - 0 => x for u8\n")
    return "a.rules", "missing.rules", "b.rules"


def test_check_lists_every_mistake_and_judges_the_rest(bad_files, run):  # noqa: F811
    status, output, errors = run("check", *bad_files, "--json", "--no-warnings")
    assert status == 2 and all(place in errors for place in PLACES)
    assert [(each["name"], each["line"], each["verdict"]) for each in json.loads(output)] == [
        *[("good", 1, "proved"), ("open", 2, "error"), ("false", 3, "disproved"), (None, 4, "error")],
        *[("good", 5, "error"), (None, None, "error"), ("unbound", 1, "error"), ("last", 2, "proved")],
    ]


def test_a_run_lists_every_mistake(bad_files):
    with pytest.raises(hl.HalideError) as caught:
        load_rules(*bad_files)
    assert all(place in str(pickle.loads(pickle.dumps(caught.value))) for place in PLACES)
    assert sum(isinstance(each, Unread) for each in read_files(*bad_files)) == len(PLACES)
    x, f, files = hl.Var("x"), hl.Func("f"), ["a.rules", "b.rules"]
    f[x] = x
    for use in (lambda: f.realize([1], rules=files), lambda: prove("x < 1", rules=files)):
        with pytest.raises(hl.HalideError, match=r"(?s)4 mistakes.*a.rules:2.*a.rules:5.*b.rules:1"):
            use()
