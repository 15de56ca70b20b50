"""Files of rules and of expressions mean the same however an editor saved them."""

import pytest

import rewrite_halide as hl
from rewrite_halide.experiments.files import numbered_queries
from rewrite_halide.experiments.saturation.jobs import read_query
from rewrite_halide.reasoning import list_rules, prove
from rewrite_halide.rules.language.loader import parse_rules
from rules_tests.test_commands import run  # noqa: F401

SAVINGS = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "pasted from a page": lambda text: text.replace(" ", "\u00a0").encode(),
    "joined": lambda text: b"".join(line.encode("utf-8-sig") for line in text.splitlines(keepends=True)),
    "no final newline": lambda text: text.rstrip().encode(),
    "right to left": lambda text: text.replace("# note", "\u200f# \u05d4\u05e2\u05e8\u05d4").encode(),
    "a legacy code page": lambda text: text.replace("note", "d\u00e9j\u00e0 \u201cvu\u201d").encode("cp1252"),
    "a comment like egg": lambda text: text.replace("# note", "#[1] (is ?x) rw!(\u2028").encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_of_rules(saving, tmp_path):
    path = tmp_path / "mine.rules"
    path.write_bytes(SAVINGS[saving]("# note\nfirst: x + 0 => x for int# note\n\nrewrite(x * 1, x)\n"))
    found = {r.name: " ".join(r.text.split()) for r in list_rules(rules=[path]) if r.rule_set == "mine"}
    assert found == {"first": "x + 0 => x for int", "mine:4": "rewrite(x * 1, x)"}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_of_expressions(saving, run, tmp_path):  # noqa: F811
    text = "# note\nx <= x # note\n\n// C++\n(< x x) # note\n; egg\nx < y\n"
    (tmp_path / "q.txt").write_bytes(SAVINGS[saving](text))
    assert run("prove", "--file", "q.txt") == (0, "\ntrue\n\n\nfalse\n\nunknown\n", "")
    found = [(number, read_query(line).text) for number, line in numbered_queries("q.txt")]
    assert found == [(2, "(x <= x)"), (5, "(x < x)"), (7, "(x < y)")]


@pytest.mark.parametrize(
    ("read", "text", "name"),
    [
        (prove, "x \u2212 1 < x", "MINUS SIGN"),
        (prove, "(< (+ x \u22121) x)", "MINUS SIGN"),
        (prove, "(< (\u2212 x 1) x)", "MINUS SIGN"),
        (prove, "\u201cx < 1\u201d", "LEFT DOUBLE QUOTATION MARK"),
        (parse_rules, "a: x + 0 \u21d2 x", "RIGHTWARDS DOUBLE ARROW"),
        (parse_rules, "a: (+ ?x 0) \u21d2 ?x", "RIGHTWARDS DOUBLE ARROW"),
        (parse_rules, "rw!(\u201ca\u201d; \u201c(+ ?x 0)\u201d => \u201c?x\u201d)", "LEFT DOUBLE QUOTATION MARK"),
    ],
)
def test_a_look_alike_is_named(read, text, name):
    with pytest.raises(hl.HalideError, match=f":1:.*{name}"):
        read(text)
