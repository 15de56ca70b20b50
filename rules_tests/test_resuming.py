"""A stored row stands exactly as long as what its trial used stays the same."""

import os
import py_compile
import re
import shutil
from pathlib import Path

import pytest

from rewrite_halide import HalideError
from rewrite_halide.experiments import run_experiment
from rewrite_halide.experiments.sweeps import dependencies, trials
from rewrite_halide.experiments.sweeps.config import read_config
from rewrite_halide.experiments.sweeps.trials import current_rows, run_trial, trials_of

FILES = {
    "study/study.toml": 'inputs = [{pipeline = "pipes.py:build"}]\nsettings.max_iterations = 0',
    "study/pipes.py": """
import importlib, os, sys
from pathlib import Path
import numpy as np
import rewrite_halide as hl
import helper

HERE = Path(__file__).parent
sys.path.append(str(HERE / ".." / "shared"))
try:
    import optional
except ImportError:
    pass

def build():
    import iniconfig, distant
    lazy = importlib.import_module("parts.lazy")
    data = int(np.loadtxt(HERE / "taps.txt")) + int(open("local.txt").read()) + len([*HERE.glob("frames/*")])
    (HERE / "log.txt").write_text(str(os.getpid()))
    (HERE / "log.txt").read_text()
    x, f = hl.Var("x"), hl.Func("f")
    f[x] = x * (helper.GAIN + lazy.GAIN + distant.GAIN + data + int(os.environ.get("EXTRA_GAIN", 0)))
    return f.parallel(x)
""",
    "study/helper.py": "from deep import GAIN",
    "study/deep.py": "GAIN = 1000",
    "study/parts/__init__.py": "",
    "study/parts/lazy.py": "GAIN = 200",
    "study/taps.txt": "30",
    "study/frames/a": "",
    "study/unused.py": "",
    "shared/distant.py": "GAIN = 2",
    "local.txt": "1",
}
CONFIG = "study/study.toml"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def gain(row):
    return int(re.search(r"x\*(\d+)", row["term"])[1])


def stands(row):
    return bool(current_rows(trials_of(read_config(CONFIG)), [row]))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("first"))
        write(FILES)
        (row,) = run_experiment(CONFIG).rows
    assert gain(row) == 1234
    return folder, row


@pytest.fixture
def row(first_run, tmp_path, monkeypatch, no_plots):
    """The first run's row, in a copy of its folder that is reached through a link."""
    shutil.copytree(first_run[0], tmp_path / "copy")
    (tmp_path / "link").symlink_to("copy")
    monkeypatch.chdir(tmp_path / "link")
    return first_run[1]


@pytest.mark.parametrize(
    "name",
    [
        *("study/pipes.py", "study/helper.py", "study/deep.py", "study/parts/__init__.py", "study/parts/lazy.py"),
        *("shared/distant.py", "study/taps.txt", "local.txt"),
        *("study/frames/b", "study/optional.py", "shared/optional.py", "study/distant.py", "study/iniconfig.py"),
    ],
)
def test_a_changed_or_new_file_that_the_script_would_use_needs_a_new_trial(row, name):
    assert stands(row)
    write({name: FILES.get(name, "") + " "})
    assert not stands(row)


def test_other_changes_do_not(row, monkeypatch):
    write({"study/unused.py": "1", "study/log.txt": "1", "study/notes.txt": "", "study/deep.py": "GAIN = 1000"})
    monkeypatch.setenv("OTHER_GAIN", "1")
    assert stands(row)


def test_a_variable_that_the_script_reads_counts(row, monkeypatch):
    monkeypatch.setenv("EXTRA_GAIN", "1")
    assert not stands(row)


@pytest.mark.parametrize("part", ["egglog", "numpy", "code"])
def test_the_packages_count(row, monkeypatch, part):
    monkeypatch.setitem(trials.versions(), part, "another")
    assert not stands(row)


def test_an_installed_package_counts_by_its_content(row, monkeypatch):
    assert "import:iniconfig" in row["depends_on"]
    monkeypatch.setattr(dependencies, "_INSTALLED", (os.path.abspath("site"),))
    prints = set()
    for text in ("a = 1", "a = 2", "a = 1"):
        write({"site/package/inner/module.py": text})
        prints.add(dependencies.fingerprint("import:package", Path("study/pipes.py").absolute(), {}, ["site"]))
    assert len(prints) == 2


def test_an_edit_that_bytecode_hides_gives_a_new_row_and_undoing_it_the_old_one(row):
    journal, module = Path("study-results/results.jsonl"), Path("study/deep.py")
    before, stamp = journal.read_text(), module.stat().st_mtime_ns
    py_compile.compile(module, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    module.write_text("GAIN = 5000")
    os.utime(module, ns=(stamp, stamp))
    (new,) = run_experiment(CONFIG).rows
    assert gain(new) == 5234 and new["key"] != row["key"]
    module.write_text("GAIN = 1000")
    assert run_experiment(CONFIG).rows == [row]
    assert journal.read_text().startswith(before) and journal.read_text().count("\n") == 2


def test_a_script_sees_no_module_of_an_earlier_trial_and_a_crash_stands_until_it_is_mended(row):
    write({CONFIG: 'inputs = [{pipeline = "pipes.py:build"}, {pipeline = "other/pipes.py:build"}]'})
    write({"study/other/pipes.py": "import helper", "study/other/helper.py": "import os; os._exit(7)"})
    first, second = map(run_trial, trials_of(read_config(CONFIG)))
    assert gain(first) == 1234 and second["status"] == "crash" and stands(second)
    write({"study/other/helper.py": ""})
    assert not stands(second)


def test_a_rule_file_that_is_edited_after_its_check_gives_no_row(row):
    write({CONFIG: FILES[CONFIG] + '\nsettings.rules = "mine.rules"', "study/mine.rules": ""})
    (trial,) = trials_of(read_config(CONFIG))
    write({"study/mine.rules": "false: x * c0 => x for i32"})
    with pytest.raises(HalideError, match=r"mine\.rules changed during the experiment"):
        run_trial(trial)
