"""Plants faults in a copy of the repository, one at a time, and says which test catches each.

    python -m benchmarks.planted_faults [NAME...]

A fault counts as caught if a test fails with it and passes without it. The exit status is 1 if any is not.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
COPIED = ("rewrite_halide", "rules_tests", "property_tests", "pipeline_tests", "benchmarks", "examples", "docs")

# The tests that are about each part, the quickest first.
TESTS = {
    "rules": ["rules_tests/test_builtin_soundness.py"],
    "analyses": [
        "property_tests/test_analyses_at_edges.py",
        "rules_tests/test_reasoning.py",
        "property_tests/test_engine.py",
        "property_tests/test_random_pipelines.py",
    ],
    "encoding": [
        "property_tests/test_vector_rules.py",
        "rules_tests/test_bounds_lines.py",
        "property_tests/test_bounds_readers.py",
    ],
    "extraction": ["property_tests/test_engine_extremes.py", "property_tests/test_interrupted_runs.py"],
    "partitioning": [
        "rules_tests/test_partitioning_rules.py",
        "property_tests/test_partitioning_keeps_stores.py",
        "pipeline_tests/test_partitioning.py",
    ],
    "definitions": ["property_tests/test_backend.py", "rules_tests/test_builtin_soundness.py"],
    "emitter": [
        "property_tests/test_inexact_division.py",
        "property_tests/test_backend.py",
        "pipeline_tests/test_known_faults.py",
    ],
}


class Fault(NamedTuple):
    part: str
    file: str  # in the package
    right: str
    wrong: str


FAULTS = {
    "guard-lets-in-a-negative-divisor": Fault(
        "rules",
        "rules/library/scalar/minmax.rules",
        "=> min(x, y) / c0               if c0 > 0",
        "=> min(x, y) / c0 if c0 != 0",
    ),
    "index-rule-on-wrapping-types": Fault(
        "rules",
        "rules/library/scalar/minmax.rules",
        "=> x + max(y, z)              for index",
        "=> x + max(y, z) for int",
    ),
    "float-plus-zero": Fault("rules", "rules/library/scalar/floats.rules", "x + -0.0 => x", "x + 0.0 => x"),
    "cast-guard-one-too-wide": Fault(
        "rules", "rules/library/scalar/casts.rules", "&& x <= highest(U)", "&& x <= highest(U) + 1"
    ),
    "product-bounds-miss-a-corner": Fault(
        "rules", "rules/library/bounds/integer_bounds.rules", "max(a * c, a * d, b * c,", "max(a * d, b * c,"
    ),
    "quotient-of-bounds-rounds-to-zero": Fault(
        "encoding", "engine/encoding/primitives.py", "(/ (- {first} {remainder}) {divisor})", "(/ {first} {divisor})"
    ),
    "built-term-is-taken-to-be-in-range": Fault(
        "encoding", "engine/encoding/bounds_compiler.py", "_LARGE = 256", "_LARGE = 1 << 64"
    ),
    "any-float-is-a-number": Fault("encoding", "engine/saturation/seeds.py", " and interval.is_number is TRUE", ""),
    "slice-matches-any-stride": Fault(
        "encoding", "engine/encoding/shaped_patterns.py", "(= {stride} (>> {name} {2 * FIELD_BITS}))", "(= {stride} 2)"
    ),
    "built-ramp-is-taken-to-fit": Fault(
        "encoding", "rules/analyses/lanes.egg", "((gathers e v t) (fits e))", "((gathers e v t))"
    ),
    "quotient-loses-its-sign": Fault(
        "analyses", "rules/analyses/linear.egg", "(= q (* sign (/ (- n j) k)))", "(= q (/ (- n j) k))"
    ),
    "remainder-one-too-small": Fault("analyses", "rules/analyses/inequalities.egg", "(- j (- k 1))", "(- j (- k 2))"),
    "negated-comparison-stays-strict": Fault(
        "analyses",
        "rules/analyses/claims.egg",
        "(Exceeds b a 1) (Exceeds a b 0)",
        "(Exceeds b a 1) (Exceeds a b 1)",
    ),
    "new-sums-are-taken-to-fit": Fault(
        "analyses", "rules/analyses/overflow.egg", "(<= lo (lower e)) (<= (upper e) hi))", "(<= lo (lower e)))"
    ),
    "stopped-run-loses-its-input": Fault("extraction", "engine/encoding/export.py", " | self.given.keys()", ""),
    "lower-bound-rounds-down": Fault(
        "partitioning", "rules/analyses/solving.egg", "(= offset (- (- c 1) k))", "(= offset (- 0 k))"
    ),
    "inner-loop-at-its-best-end": Fault(
        "partitioning", "rules/analyses/solving.egg", "(> (* c sign) 0)", "(< (* c sign) 0)"
    ),
    "epilogue-starts-before-the-steady-state": Fault(
        "partitioning", "lowering/partition/plans.py", "steady.end, start, after)", "steady.end, first, after)"
    ),
    "prologue-never-reaches-the-far-edge": Fault(
        "partitioning", "lowering/partition/plans.py", " and (starts_before_end or not own.end)", ""
    ),
    "cut-reads-what-the-loop-writes": Fault(
        "partitioning", "lowering/partition/questions.py", "allocated | buffers_written(self._loop)", "allocated"
    ),
    "division-by-zero-gives-the-dividend": Fault(
        "definitions", "rules/library/device/definitions.rules", "select(y == 0, 0, x / max(y, 1))", "x / max(y, 1)"
    ),
    "shift-by-the-width": Fault(
        "definitions",
        "rules/library/device/definitions.rules",
        "select(y < bits(x), x << min",
        "select(y <= bits(x), x << min",
    ),
    "nan-to-integer": Fault(
        "definitions",
        "rules/library/device/definitions.rules",
        "T(select(x < highest(T) + 1, max(x, lowest(T)), 0))",
        "T(max(x, lowest(T)))",
    ),
    "narrow-operands-stay-promoted": Fault(
        "emitter",
        "backend/codegen/dialect.py",
        "(a, b), own, needs), a.type)",
        "(a, b), own, needs), _promoted(a.type))",
    ),
    "scattered-store-off-by-one": Fault(
        "emitter", "backend/codegen/expressions.py", "(store.index, start + lane)", "(store.index, start + lane + 1)"
    ),
    "software-division-rounds-ties-up": Fault(
        "emitter", "backend/codegen/rounding.py", "(is_more || (kept & 1))", "true"
    ),
}


def first_failure(tree, tests):
    """The test's name, or None if all pass."""
    command = [sys.executable, "-m", "pytest", "-x", "-q", "-rf", "--tb=no", "-p", "no:cacheprovider", *tests]
    run = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    if failed := re.search(r"^FAILED (.*?)(?: - .*)?$", run.stdout, re.MULTILINE):
        return failed[1]
    if run.returncode:
        raise SystemExit(f"pytest ended with status {run.returncode}:\n{run.stdout[-2000:]}{run.stderr[-2000:]}")
    return None


def catcher(tree, fault):
    path = tree / "rewrite_halide" / fault.file
    source = path.read_text(encoding="utf-8")
    if source.count(fault.right) != 1:
        raise SystemExit(f"{fault.file} no longer has {fault.right!r} just once: bring this fault up to date")
    path.write_text(source.replace(fault.right, fault.wrong), encoding="utf-8")
    try:
        return first_failure(tree, TESTS[fault.part])
    finally:
        path.write_text(source, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a fault, or a part. Default: all")
    names = parser.parse_args().names
    if unknown := set(names) - {*FAULTS, *TESTS}:
        parser.error(f"there is no fault or part {min(unknown)}: choose from {', '.join([*TESTS, *FAULTS])}")
    chosen = {name: fault for name, fault in FAULTS.items() if not names or {name, fault.part} & set(names)}

    with tempfile.TemporaryDirectory() as folder:
        tree, catchers = Path(folder), {}
        for name in COPIED:
            shutil.copytree(ROOT / name, tree / name)
        for name in ("conftest.py", "pyproject.toml"):
            shutil.copy(ROOT / name, tree)
        for name, fault in chosen.items():
            catchers[name] = catcher(tree, fault)
            print(f"{fault.part:13} {name:41} {catchers[name] or 'NOT CAUGHT'}", flush=True)
        caught = list(filter(None, catchers.values()))
        if caught and (broken := first_failure(tree, dict.fromkeys(caught))):
            raise SystemExit(f"{broken} fails with no fault planted, so it shows nothing")
    print(f"{len(caught)} of {len(chosen)} caught, by tests that pass without them")
    return int(len(caught) < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
