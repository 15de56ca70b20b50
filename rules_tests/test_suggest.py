"""Rules that are proposed for conditions which stay unknown."""

from typer.testing import CliRunner

from rewrite_halide.check import Verdict, check_files
from rewrite_halide.cli import app
from rewrite_halide.experiments import suggest
from rewrite_halide.reasoning import prove


def test_a_removed_rule_is_found_again(tmp_path):
    query, other = "((a + 1)*b + min(c, 7)) % b <= min(c, 7) % b", "(p*q + 5) % p == 5 % p"
    gap = {"without": "mod_plus_multiple, product_lemmas"}
    assert prove(query) is True and prove(query, **gap) is None
    lines = ["# вопросы", "x <= x", query, "x \u2212 1 < x", "", "x < y", other]
    (tmp_path / "open.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))

    result = CliRunner().invoke(app, ["suggest", str(tmp_path / "open.txt"), "--without", gap["without"]])
    assert result.exit_code == 1 and "open.txt:4:3" in result.stderr and "open.txt:6: it depends" in result.stderr
    assert result.stdout.splitlines()[-1].endswith(": (x*y + z) % y => z % y   for i32")
    (path := tmp_path / "new.rules").write_text(result.stdout)
    assert [report.verdict for report in check_files(path)] == [Verdict.PROVED]
    assert prove(query, rules=path, **gap) is prove(other, rules=path, **gap) is True


def test_a_constant_becomes_a_wildcard_under_a_guard():
    (found,) = suggest("(n | 7) >= n", without="bit_lemmas")
    assert found.rule.endswith(": (x | c0) >= x => true   if c0 >= 0   for i32")


def test_a_constant_that_matters_stays():
    (found,) = suggest("~n + n == -1", without="bit_lemmas")
    assert "c0" not in found.rule and "=> -1" in found.rule


def test_nothing_is_proposed_for_what_is_known_or_only_seems_true():
    assert suggest(["min(x, y) <= x", "(x ^ 1234567) != 7654321"], without="bit_lemmas") == []


def test_a_search_that_runs_out_of_time_proposes_nothing():
    assert suggest("(n | 7) >= n", without="bit_lemmas", seconds=1e-6) == []
