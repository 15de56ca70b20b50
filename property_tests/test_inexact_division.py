"""On a device that does not round float32 quotients and roots correctly, the results still have the right bits."""

import numpy as np
import pytest

from rewrite_halide import backend
from rewrite_halide.fuzz import check_expressions
from rewrite_halide.fuzz.chance import Chance
from rewrite_halide.fuzz.comparisons.posing import Posing, posing_device
from rewrite_halide.ir.types import F32


@pytest.mark.parametrize(("lanes", "as_standard"), [(1, False), (4, True)])
@pytest.mark.parametrize("no_float64", [False, True])
def test_quotients_remainders_and_roots(no_float64, lanes, as_standard):
    posing = Posing(as_standard=as_standard, inexact_division=True, no_float64=no_float64)
    dialect = backend.dialect_of(posing_device(posing), fast_math=False)
    assert not dialect.rounds_division and not (no_float64 and dialect.has_float64)

    any_bits = np.random.default_rng(0).integers(1 << 32, size=(2, 8192), dtype=np.uint32).view(np.float32)
    # Only a subnormal quotient can be a tie.
    ties = np.arange(64, dtype=np.uint32).view(np.float32), np.full(64, 2, np.float32)
    a, b = (np.concatenate([any_bits[n], ties[n], Chance(n).values(F32, 1024)]) for n in range(2))
    texts = ["(float32)a / (float32)b", "(float32)a % (float32)b", "sqrt((float32)a)"]
    check_expressions(texts, {"a": a, "b": b}, lanes=lanes, **posing._asdict())
