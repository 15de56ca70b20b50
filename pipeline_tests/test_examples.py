"""The programs of examples/, which run unchanged under real Halide."""

import importlib
import runpy
import sys
from pathlib import Path

import halide
import imageio.v3 as iio
import numpy as np
import pytest
from skimage import data

from pipeline_tests.peers import assert_equal

EXAMPLES = Path(__file__).parent.parent / "examples"
PHOTOGRAPH = data.coins()[:203, :301].copy()
# Small whole numbers, whose float sums are exact in any order.
LEFT, RIGHT = (np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32) for shape in [(37, 50), (50, 45)])

CALLS = {
    "blur": ("blur", PHOTOGRAPH.astype(np.uint16)),
    "histogram_equalisation": ("equalise", PHOTOGRAPH),
    "summed_area_table": ("summed_area_table", PHOTOGRAPH),
    "max_filter": ("max_filter", PHOTOGRAPH),
    "block_matching": ("match_blocks", PHOTOGRAPH, data.coins()[3:206, 2:303].copy()),
    "matrix_product": ("matrix_product", LEFT, RIGHT),
}


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.mark.parametrize("name", CALLS)
def test_an_example_equals_halide(name, monkeypatch):
    module = importlib.import_module(name)
    function, *arguments = CALLS[name]
    on_device = getattr(module, function)(*arguments)
    monkeypatch.setattr(module.hl.Func, "realize", module.hl.Func.interpret)
    interpreted = getattr(module, function)(*arguments)
    monkeypatch.setattr(module, "hl", halide)
    expected = getattr(module, function)(*arguments)
    assert_equal(on_device, expected)
    assert_equal(interpreted, expected)


def test_the_plain_formula_is_factored_and_equals_halide(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    iio.imwrite("coins.png", PHOTOGRAPH)
    monkeypatch.setattr(sys, "argv", ["tent_blur", "coins.png"])
    runpy.run_path(str(EXAMPLES / "tent_blur.py"), run_name="__main__")
    assert "sum_factor" in capsys.readouterr().out
    module = importlib.import_module("tent_blur")
    monkeypatch.setattr(module, "hl", halide)
    assert_equal(iio.imread("tent.png"), np.asarray(module.tent_blur(PHOTOGRAPH).realize(PHOTOGRAPH.shape[::-1])))


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("blur", "wrote blurred.png"),
        ("histogram_equalisation", "wrote equalised.png"),
        ("summed_area_table", f"{PHOTOGRAPH.mean():.2f}"),
        ("max_filter", "wrote brightest.png"),
        ("block_matching", "block moved by (3, -2)"),
        ("matrix_product", "e-0"),
    ],
)
def test_an_example_runs_as_a_script(name, output, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    iio.imwrite("coins.png", PHOTOGRAPH)
    monkeypatch.setattr(sys, "argv", [name, "coins.png"])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert output in capsys.readouterr().out
