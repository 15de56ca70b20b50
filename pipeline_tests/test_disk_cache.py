"""Compiled pipelines on disk."""

import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide import disk_cache
from rewrite_halide.backend.emitted import RECORD_CLASSES, Dialect
from rewrite_halide.frontend.execution import compilation, stored
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import For, ForKind
from rewrite_halide.ir.records import from_json, to_json
from rewrite_halide.ir.types import F32, I32, U64

SCRIPT = """
import sys
import numpy as np
import rewrite_halide as hl

unused = [(hl.Var(), hl.Func(), hl.RDom([(0, 1)])) for _ in range(int(sys.argv[1]))]
x, r, scale, f = hl.Var(), hl.RDom([(0, 3)]), hl.Param(hl.Float(32)), hl.Func()
f[x] = hl.sum(hl.Buffer(np.arange(9.0, dtype="f"))[hl.i32(hl.sqrt(scale)) + x + r.x])
scale.set(4.0)
assert list(np.asarray(f.realize([4]))) == [9, 12, 15, 18]
try:
    f.realize([9])
except hl.HalideError as error:
    assert "too small" in str(error)
    print([name for name in ("rewrite_halide.engine", "rewrite_halide.lowering") if name in sys.modules])
"""


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(tmp_path))
    return tmp_path / "pipelines"


@pytest.fixture
def lowerings(monkeypatch):
    calls, lower = [], compilation.lower
    monkeypatch.setattr(compilation, "lower", lambda *args: calls.append(args) or lower(*args))
    return calls


def run_afresh(step=3, **keywords):
    compilation._build.cache_clear()
    x, f = hl.Var(), hl.Func()
    f[x] = x * step
    return np.asarray(f.compute_root().realize([3], **keywords)).tolist()


def test_a_new_process_runs_without_the_compiler_whatever_else_it_defined(shelf):
    def loaded(unused):
        return subprocess.run([sys.executable, "-c", SCRIPT, unused], capture_output=True, text=True, check=True)

    assert "engine" in loaded("0").stdout
    assert loaded("5").stdout == "[]\n"


def test_the_key_holds_the_program_the_options_the_rules_and_the_version(shelf, lowerings, monkeypatch):
    rules = shelf.with_name("own.rules")
    runs = [{}, {"step": 4}, {"fast_math": True}, {"without": "minmax"}]
    for keywords in runs * 2:
        assert run_afresh(**keywords)[1] == keywords.get("step", 3)
    assert len(lowerings) == len(runs)
    for text in ("a: x | x => x for i32", "a: x & x => x for i32", "a: x | x => x for i32"):
        rules.write_text(text)
        run_afresh(rules=rules, check_rules=False)
    assert len(lowerings) == len(runs) + 2
    monkeypatch.setattr(stored, "source_digest", lambda *patterns: b"another version")
    run_afresh()
    assert len(lowerings) == len(runs) + 3


def test_constants_that_compare_equal_have_their_own_entries(shelf):
    assert [np.signbit(run_afresh(zero)[1]) for zero in (0.0, -0.0)] == [False, True]


def test_rules_that_were_once_trusted_are_still_checked(shelf):
    rules = shelf.with_name("wrong.rules")
    rules.write_text("wrong: x | 1 => x for i32")
    run_afresh(rules=rules, check_rules=False)
    with pytest.raises(hl.HalideError, match="wrong"):
        run_afresh(rules=rules)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b.replace(b"* 3", b"* 5") + b"."])
def test_a_damaged_entry_is_rebuilt(shelf, lowerings, damage):
    run_afresh()
    (entry,) = shelf.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert run_afresh() == run_afresh() == [0, 3, 6]
    assert len(lowerings) == 2


@pytest.mark.parametrize("folder", ["off", "False", " no", __file__])
def test_without_a_usable_folder_it_compiles_each_time(tmp_path, monkeypatch, lowerings, folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REWRITE_HALIDE_CACHE", folder)
    assert run_afresh() == run_afresh() == [0, 3, 6]
    assert (len(lowerings), os.listdir()) == (2, [])


def test_the_entries_used_longest_ago_make_room(shelf, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 3500)
    entries = [disk_cache.Entry("pipelines", bytes([number])) for number in range(4)]
    for entry in entries[:3]:
        entry.write(bytes(1000))
    (shelf / "notes.txt").write_bytes(bytes(9000))
    for age, entry in enumerate(entries[:3]):
        os.utime(entry._path, (age, age))
    entries[0].read()
    entries[3].write(bytes(1000))
    assert [entry.read() is not None for entry in entries] == [True, False, True, True]
    assert (shelf / "notes.txt").exists()


def test_a_reader_sees_one_writer_s_whole_entry(shelf):
    entry, bodies = disk_cache.Entry("pipelines", b"key"), [bytes([number]) * 200_000 for number in range(4)]

    def write_and_read(body):
        entry.write(body)
        return entry.read()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, bodies * 10)) <= set(bodies)
    assert len(os.listdir(shelf)) == 1


def test_importing_the_package_loads_no_compiler_and_no_solver():
    script = "import sys, rewrite_halide; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    heavy = {"egglog", "z3", "sympy", "hypothesis", "matplotlib", "highspy", "pyopencl", "rewrite_halide.lowering"}
    assert "numpy" in loaded and not heavy.intersection(loaded)


def test_an_entry_is_json_and_may_name_only_the_records_of_a_program(shelf):
    run_afresh()
    (entry,) = shelf.iterdir()
    body = entry.read_bytes().partition(b"\n")[2]
    assert json.loads(body) and b"def host" not in body
    with pytest.raises(KeyError, match="Popen"):
        from_json(json.dumps([[], ["Popen", "true"]]), RECORD_CLASSES)


def test_a_record_keeps_every_node_however_deep():
    deep = build.variable("x", F32)
    for number in range(3000):
        deep = build.add(deep, build.const(F32, (-0.0, math.inf, math.nan, 0.1)[number % 4]))
    loop = For(
        "i\ud800",
        build.i32(0),
        build.i32(9),
        build.store("a", deep, build.cast(I32, build.const(U64, 2**64 - 1))),
        ForKind.PARALLEL,
    )
    record = (loop, frozenset("ab"), None, Dialect(True))
    assert from_json(to_json(record), RECORD_CLASSES) == record
