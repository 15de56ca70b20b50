"""An added rule over vectors or loads reaches the kernel."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.ir.printer import to_text

DATA = np.random.default_rng(0).integers(0, 256, 64).astype(np.uint8)
x = hl.Var("x")


def lowered_and_realized(f, sizes, tmp_path, text):
    (path := tmp_path / "mine.rules").write_text(text)
    return to_text(f.lower(rules=path, check_rules=False).statement), np.asarray(
        f.realize(sizes, rules=path, check_rules=False)
    )


@pytest.mark.parametrize("settings", ["", "stage select\nrounds 2\n"])
def test_a_guard_on_the_lanes_turns_a_gather_into_a_dense_load(tmp_path, settings):
    """Only the e-graph can tell that each vector starts at an even place."""
    f, data, (y, xo, xi) = hl.Func("f"), hl.Buffer(DATA.reshape(2, 32)), map(hl.Var, ("y", "xo", "xi"))
    f[x, y] = data[x ^ 1, y] + data[x, y]
    f.bound(x, 0, 32).split(x, xo, xi, 4).reorder(xi, y, xo).vectorize(xi)
    rule = "swap: m[(ramp(a, 1, 4) ^ 1) + x4(b)] => shuffle(m[ramp(a + b, 1, 4)], 1, 0, 3, 2) if a % 2 == 0 for u8"
    text, found = lowered_and_realized(f, [32, 2], tmp_path, settings + rule)
    assert np.array_equal(found.ravel(), DATA[np.arange(64) ^ 1] + DATA)
    assert "xor" not in text and "xor" in to_text(f.lower().statement), text


@pytest.mark.parametrize("settings", ["", "rounds 2\n"])
def test_a_rule_on_scalar_loads(tmp_path, settings):
    f, data = hl.Func("f"), hl.Buffer(DATA)
    f[x] = (data[x] | data[x + 1]) - (data[x] & data[x + 1])
    rule = "differing: (m[i] | m[j]) - (m[i] & m[j]) => m[i] ^ m[j] for u8"
    text, found = lowered_and_realized(f, [32], tmp_path, settings + rule)
    assert np.array_equal(found, DATA[:32] ^ DATA[1:33])
    assert "xor" in text and "xor" not in to_text(f.lower().statement), text
