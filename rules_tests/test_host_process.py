"""The checker and the workbench leave their caller's process alone, and need no writable cache."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import gc, multiprocessing, os, signal, sys, warnings
from pathlib import Path
import psutil
from rewrite_halide import HalideError, experiments, reasoning

def state():
    handlers = [signal.getsignal(each) for each in signal.valid_signals()]
    lists = [list(each) for each in (warnings.filters, sys.path, sys.meta_path, gc.callbacks)]
    return dict(os.environ), handlers, lists, sys.getrecursionlimit(), os.getcwd()

def refusal(first):
    many = "".join(f"r{n}: x * {n} => {n} * x for u8\\n" for n in range(first, first + 8))
    Path(name := f"{first}.rules").write_text(many + "sine: sin(f32(x)) <= 1 => true for u8")
    try:
        reasoning.prove("x < y", rules=name)
    except HalideError as error:
        return str(error).splitlines()[1]
"""


def run_script(text, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("KMP", "MPL"))}
    environment |= {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), **variables}
    command = [sys.executable, "-c", PRELUDE + text]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def test_nothing_changes_and_nothing_is_left_even_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "study.toml").write_text('inputs = [{pipeline = "pipes.py:f"}]\nsettings.extractor = "ilp"')
    (tmp_path / "helper.py").write_text("import os, sys\nos.environ['SET'] = '1'\nsys.setrecursionlimit(5000)")
    (tmp_path / "pipes.py").write_text("import helper, rewrite_halide as hl\nf = hl.Func()\nf[hl.Var()] = 1")
    (temporary := tmp_path / "temporary").mkdir()
    unwritable = dict.fromkeys(("REWRITE_HALIDE_CACHE", "MPLCONFIGDIR"), str(tmp_path / "study.toml" / "cache"))
    script = """
before = state()
print(refusal(0), experiments.run_experiment("study.toml").rows[0]["status"])
assert not {"helper", "z3", "sympy", "hypothesis", "joblib", "matplotlib", "highspy"} & sys.modules.keys()
assert not psutil.Process().children()
print(len(experiments.suggest("(n | 7) >= n", without="bit_lemmas")))
assert state() == before
"""
    done = run_script(script, tmp_path, TMPDIR=str(temporary), **unwritable)
    assert (done.stdout, done.stderr) == ("0.rules:9: sine: tested for u8 ok\n1\n", "")
    made = {path.name for path in tmp_path.iterdir()} - {"study.toml", "helper.py", "pipes.py", "temporary"}
    assert made == {"0.rules", "study-results"} and not [*temporary.glob("matplotlib*")]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_daemon_checks_and_saturates_after_its_parent_has(tmp_path):
    script = """
def work(first):
    best = experiments.saturate("a*b + a*c", extractor="ilp").best
    return refusal(first), best.dag_cost, best.gap

print(*work(0))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.apply(work, [10]))
print(experiments.saturate("x + 0").best.term)
"""
    lines = run_script(script, tmp_path).stdout.splitlines()
    assert lines == [*(f"{first}.rules:9: sine: tested for u8 2.0 0.0" for first in (0, 10)), "x"]


def test_ctrl_c_reaches_python_during_a_call_of_z3(tmp_path):
    script = """
import threading
from rewrite_halide.check.scalars.proofs import questions
from rewrite_halide.check.scalars.claims import Claim
from rewrite_halide.check.smt.solver import Solver
from rewrite_halide.rules.language.loader import parse_rules

(rule,) = parse_rules("a: (x | y) * (x & y) + (x & ~y) * (~x & y) => x * y for u32")
question, seen = next(questions(Claim.of(rule.instances[0]), Solver(), 10)), []
question.ask("false")
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
timer.start()
question.ask(question.differ)
timer.join()
print(seen)
"""
    assert run_script(script, tmp_path).stdout == "[1]\n"
