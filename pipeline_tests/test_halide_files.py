"""The command that runs Halide's own files judges each by what happens, here on files made for the purpose."""

import subprocess
import sys
from pathlib import Path

TESTS = """
import halide as hl
from compiled import function

def test_passes(): assert hl.evaluate(hl.Expr(2) + 1) == 3
def test_wrong_value(): assert hl.evaluate(hl.Expr(2) + 1) == 4
def test_wording(): assert repr(hl.Var("x")) == "another text"
def test_wrong_after_wording():
    assert repr(hl.Var("x")) == "another text"
    assert hl.Var("x").name() == "y"
def test_autodiff(): hl.propagate_adjoints
def test_compiled(): function()
def test_second_call_fails(value): assert value

if __name__ == "__main__":
    test_wrong_value()
    test_second_call_fails(1)
    test_second_call_fails(0)
"""
CRASH = "import os\ndef test_crash(): os._exit(3)"
GENERATOR = """
import halide as hl

@hl.generator()
class Differs:
    output = hl.OutputBuffer(int, 1)
    def generate(self):
        x = hl.Var("x")
        self.output[x] = x * len(hl.__name__)
"""


def test_each_verdict_comes_from_what_happened(tmp_path):
    files = {"test/correctness/some": TESTS, "test/correctness/crash": CRASH, "apps/identity_generator": GENERATOR}
    for name, source in {**files, "tutorial/lesson_01_unchosen": ""}.items():
        path = tmp_path / "python_bindings" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    command = [sys.executable, "-m", "benchmarks.halide_files", tmp_path, "tests", "::written"]
    done = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    lines = done.stdout.partition("\n\n")[0].splitlines()
    assert {line[11:].split()[0].partition("::")[2]: line[:10].strip() for line in lines} == {
        "written": "fails",
        "test_crash": "fails",
        "test_passes": "passes",
        "test_wrong_value": "fails",
        "test_wording": "wording",
        "test_wrong_after_wording": "fails",
        "test_autodiff": "stays out",
        "test_compiled": "stays out",
        "test_second_call_fails": "fails",
    }
    assert "202 of 203 elements differ" in done.stdout
    assert done.returncode == 1
