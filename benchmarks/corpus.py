"""The prover and the simplifier on a corpus, beside Halide 21's recorded answers and z3 in the same run.

python -m benchmarks.corpus FOLDER

The folder holds two tab-separated files with a header line. `prove.tsv` has the columns `expression`, `truth`
(true, false or depends) and `halide21` (true, false or unknown). `simplify.tsv` has `expression` and `halide21_size`.
"""

from __future__ import annotations

import argparse
import csv
import operator
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import z3

from rewrite_halide.ir.nodes import Const, Expr, Op, Variable
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.traversal import fold, walk

Rows = Sequence[dict[str, str]]

Z3_MILLISECONDS = 2000
Z3_OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "eq", "ne", "lt", "le", "gt", "ge")},
    "div": lambda a, b: z3.If(b == 0, 0, a / b),
    "mod": lambda a, b: z3.If(b == 0, 0, a % b),
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a < b, b, a),
    "select": z3.If,
    "and": z3.And,
    "or": z3.Or,
    "not": z3.Not,
}


def read(path: Path) -> Rows:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def answers(command: str, rows: Rows) -> tuple[list[str], float]:
    """What the command line prints, and the seconds that it takes from start to exit."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "expressions.txt")
        path.write_text("".join(f"{row['expression']}\n" for row in rows))
        start = time.perf_counter()
        printed = subprocess.check_output([sys.executable, "-m", "rewrite_halide", command, "--file", path], text=True)
        return printed.splitlines(), time.perf_counter() - start


def for_z3(expr: Expr) -> Any:
    def translate(node: Any, operands: Sequence[Any]) -> Any:
        match node:
            case Const():
                return z3.BoolVal(bool(node.value)) if node.type.is_bool else z3.IntVal(node.value)
            case Variable():
                return z3.Int(node.name)
        return Z3_OPERATORS[node.op](*operands)

    return fold(expr, translate)


def has_model(condition: Any) -> bool | None:
    solver = z3.Solver()
    solver.set(timeout=Z3_MILLISECONDS)
    solver.add(condition)
    result = solver.check()
    return None if result == z3.unknown else result == z3.sat


def z3_verdict(text: str) -> str:
    condition = for_z3(parse_expr(text))
    return "true" if has_model(z3.Not(condition)) is False else "false" if has_model(condition) is False else "unknown"


def operators(text: str) -> int:
    """A repeated subexpression counts once."""
    return sum(isinstance(node, Op) for node in walk(parse_expr(text)))


def report_proofs(rows: Rows) -> int:
    found, seconds = answers("prove", rows)
    start = time.perf_counter()
    by_z3 = [z3_verdict(row["expression"]) for row in rows]
    z3_seconds = time.perf_counter() - start

    results = list(zip(rows, found, strict=True))
    wrong = sum(answer not in ("unknown", row["truth"]) for row, answer in results)
    print(f"{len(rows)} queries, {wrong} answered wrongly")
    for label, is_open in (("that Halide decides", False), ("that are decidable and Halide leaves open", True)):
        right = [
            answer == row["truth"]
            for row, answer in results
            if row["truth"] != "depends" and (row["halide21"] == "unknown") == is_open
        ]
        print(f"  decided {sum(right)} of the {len(right)} {label}")
    print(f"  {seconds / len(rows) * 1e3:.2f} ms a query, start-up included")
    print(f"  z3: {z3_seconds / len(rows) * 1e3:.2f} ms a query, {sum(v != 'unknown' for v in by_z3)} decided")
    print(f"  speed: {z3_seconds / seconds:.2f}x z3's")
    return wrong


def report_simplifications(rows: Rows) -> int:
    found, seconds = answers("simplify", rows)
    given = [row["expression"] for row in rows]
    differ = [has_model(for_z3(parse_expr(a)) != for_z3(parse_expr(b))) for a, b in zip(given, found, strict=True)]
    print(f"{len(rows)} expressions, {differ.count(True)} simplified wrongly, {differ.count(None)} too hard for z3")
    print(f"  operators: {sum(map(operators, given))} given, {sum(map(operators, found))} left")
    print(f"  Halide leaves {sum(int(row['halide21_size']) for row in rows)}")
    print(f"  {seconds / len(rows) * 1e3:.1f} ms an expression")
    return differ.count(True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    wrong = report_proofs(read(folder / "prove.tsv")) + report_simplifications(read(folder / "simplify.tsv"))
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
