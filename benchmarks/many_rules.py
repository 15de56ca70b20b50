"""Halide's simplifier as a rule file, and what 2,000 added rules cost a compilation.

python -m benchmarks.many_rules verdicts HALIDE_CHECKOUT [--sample COUNT]
python -m benchmarks.many_rules compile [PIPELINE ...] [--rules FILE ...]
"""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from .cold_start import caches_in, compile_bytecode
from .pipelines import PIPELINES

FORMS = (
    "(x + {k}) - {k} => x for index",
    "min(x, x + {k}) => x for index",
    "(x * {k}) / {k} => x for index",
    "(x * {k} + y) % {k} => y % {k} for index",
    "min(x + {k}, y + {k}) => min(x, y) + {k} for index",
    "x + {k} < y + {k} => x < y for index",
    "x * {k} + y * {k} => (x + y) * {k} for u16, i32",
    "select(x < {k}, x, {k}) => min(x, {k}) for u16, i32",
    "max(min(x, {k}), {k}) => {k} for u16, i32",
    "(x ^ {k}) ^ {k} => x for u16",
)


def verdicts(checkout: Path, sample: int | None) -> None:
    from rewrite_halide.check import check_rules
    from rewrite_halide.rules.language import Rule, Unread, read_files

    lines = read_files(*sorted(checkout.glob("src/Simplify_*.cpp")))
    if not (rules := [line for line in lines if isinstance(line, Rule)]):
        sys.exit(f"there are no rules in {checkout}/src/Simplify_*.cpp")
    print(f"{len(lines)} rules, of which {len(rules)} are read ({len(rules) / len(lines):.1%})")
    for cause, count in Counter(line.cause for line in lines if isinstance(line, Unread)).most_common():
        print(f"{count:6} not read: {cause}")
    chosen = rules if sample is None else random.Random(0).sample(rules, min(sample, len(rules)))
    reports = check_rules(chosen, warnings=False)
    for title, found in (
        ("at all their types", (report.verdict for report in reports)),
        ("at i32", (report.by_type["i32"] for report in reports if "i32" in report.by_type)),
    ):
        print(f"{title}: " + ", ".join(f"{count} {verdict}" for verdict, count in Counter(found).most_common()))


def first_realize(name: str, rules: list[str] | None, is_checked: bool) -> float:
    import rewrite_halide as hl

    func, output = PIPELINES[name](hl, 512, 128, True)
    started = time.process_time()
    func.realize(hl.Buffer(output), **({"rules": rules, "check_rules": is_checked} if rules else {}))
    return time.process_time() - started


def in_new_process(kept: Path | None, *arguments: object) -> float:
    """With empty caches, but for what `kept` holds about rule files."""
    with tempfile.TemporaryDirectory() as folder:
        caches = caches_in(folder)
        Path(caches["REWRITE_HALIDE_CACHE"]).mkdir()
        for shelf in kept.iterdir() if kept else ():
            Path(caches["REWRITE_HALIDE_CACHE"], shelf.name).symlink_to(shelf)
        command = [sys.executable, "-m", __spec__.name, "child", json.dumps(arguments)]
        return float(subprocess.run(command, env=os.environ | caches, stdout=subprocess.PIPE, check=True).stdout)


def compile_times(names: list[str], rules: list[str] | None, is_checked: bool) -> None:
    compile_bytecode()
    with tempfile.TemporaryDirectory() as folder:
        if rules is None:
            lines = (f"r{n}: {FORMS[n % len(FORMS)].format(k=n // len(FORMS) + 2)}\n" for n in range(2000))
            rules = [f"{folder}/generated.rules"]
            Path(rules[0]).write_text("".join(lines))
        (kept := Path(folder, "kept")).mkdir()
        os.environ["REWRITE_HALIDE_CACHE"] = str(kept)
        from rewrite_halide.check import require_sound
        from rewrite_halide.rules.language import load_rules

        added = load_rules(*rules)
        require_sound(added if is_checked else [])
        print("| First realize, CPU s | No added rules | A new file, unchecked | A known file |\n" + "| --- " * 4 + "|")
        for name in names:
            plain = in_new_process(None, name, None, False)
            others = in_new_process(None, name, rules, False), in_new_process(kept, name, rules, is_checked)
            print(f"| {name} | {plain:.1f} |", " | ".join(f"{each:.1f}, {each / plain:.1f}x" for each in others), "|")


def main() -> None:
    if sys.argv[1:2] == ["child"]:
        print(first_realize(*json.loads(sys.argv[2])))
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    judging, timing = commands.add_parser("verdicts"), commands.add_parser("compile")
    judging.add_argument("checkout", type=Path)
    judging.add_argument("--sample", type=int, help="check only so many, chosen at random")
    timing.add_argument("pipelines", nargs="*", metavar="PIPELINE", help=", ".join(PIPELINES))
    timing.add_argument("--rules", nargs="+", metavar="FILE", help="instead of 2,000 generated ones")
    timing.add_argument("--no-check", action="store_true", help="the known file is unchecked too")
    options = parser.parse_args()
    if options.command == "verdicts":
        verdicts(options.checkout, options.sample)
    else:
        compile_times(options.pipelines or ["blur_u16", "harris"], options.rules, not options.no_check)


if __name__ == "__main__":
    main()
