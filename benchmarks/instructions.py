"""Which of OpenCL's built-in functions are faster than the plain operators, on the default device.

Each kernel applies one idiom four times to data in the cache, on one core. It is compiled with every line of
`instructions.rules`, whatever kind of device the line is for, and with none.

    python -m benchmarks.instructions [NAME ...]
"""

from __future__ import annotations

import argparse
import re
import tempfile
from collections.abc import Callable
from functools import partial, reduce
from importlib.resources import files
from operator import xor
from pathlib import Path
from typing import Any

import numpy as np

import rewrite_halide as hl
from rewrite_halide.backend import choose_device

from .timing import time_in_turns

WIDTH, HEIGHT, TERMS = 2048, 1024, 4
NARROW = (np.uint8, np.int16, np.uint16, np.int32)


def wide(value: Any) -> Any:
    return hl.cast(value.type().with_bits(2 * value.type().bits()), value)


def narrow(value: Any) -> Any:
    return hl.cast(value.type().with_bits(value.type().bits() // 2), value)


# By the name of the line: the idiom, and the types of its data.
IDIOMS: dict[str, tuple[Callable[[Any, Any], Any], tuple[Any, ...]]] = {
    "add_sat": (hl.saturating_add, NARROW),
    "sub_sat": (hl.saturating_sub, NARROW),
    "hadd": (hl.halving_add, NARROW),
    "rhadd": (hl.rounding_halving_add, NARROW),
    "abs_diff": (hl.absd, NARROW),
    "mul_hi": (lambda a, b: narrow(wide(a) * wide(b) >> a.type().bits()), NARROW),
    "mad24": (lambda a, b: (a >> 20) * (b >> 20) + (a >> 8), (np.int32,)),
    "convert_sat": (lambda a, _: hl.u8_sat(a), NARROW[1:]),
}


def speed_up(name: str, dtype: Any, is_vector: bool, rules: Path) -> float | None:
    """How many times as fast the kernel is with the line. None if that is not selected."""
    x, r, f = hl.Var("x"), hl.RDom([(0, HEIGHT)]), hl.Func("f")
    numbers = np.random.default_rng(0).integers(-(2**31), 2**31, (2, WIDTH + HEIGHT + TERMS))
    a, b = (hl.Buffer(row.astype(dtype)) for row in numbers)
    terms = [IDIOMS[name][0](a[x + r.x + term], b[x + r.x + term]) for term in range(TERMS)]
    f[x] = hl.cast(terms[0].type(), 0)
    f[x] = reduce(xor, terms, f[x])
    update = f.bound(x, 0, WIDTH).update().reorder(x, r.x)
    if is_vector:
        update.vectorize(x, 64 // np.dtype(dtype).itemsize)
    ways = {
        way: {"rules": rules, "check_rules": False, "without": ["instructions", *more]}
        for way, more in (("plain", [rules.stem]), ("selected", []))
    }
    if not re.search(rf"\b{name}_[0-9a-f]{{8}}_", f.compile_to_opencl(**ways["selected"])):
        return None
    outputs = {way: np.asarray(f.realize([WIDTH], **ways[way])) for way in ways}
    assert np.array_equal(*outputs.values()), f"{name} gives other values on {np.dtype(dtype)}"
    rivals = {way: partial(f.realize, outputs[way], **ways[way]) for way in ways}
    seconds = time_in_turns(rivals, rounds=61)
    return seconds["plain"] / seconds["selected"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(IDIOMS)}; all by default")
    names = parser.parse_args().names or list(IDIOMS)
    if unknown := set(names) - IDIOMS.keys():
        parser.error(f"there is no idiom called {min(unknown)}")
    text = (files("rewrite_halide") / "rules/library/device/instructions.rules").read_text(encoding="utf-8")
    print(f"{choose_device()}: speed with the built-in function\n{'':22}{'scalar':>8}{'vector':>8}")
    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder) / "everywhere.rules"
        rules.write_text(re.sub(r"(?m)^device .*", "", text), encoding="utf-8")
        for name in names:
            for dtype in IDIOMS[name][1]:
                ratios = (speed_up(name, dtype, is_vector, rules) for is_vector in (False, True))
                cells = "".join(f"{ratio:7.2f}x" if ratio else f"{'-':>8}" for ratio in ratios)
                print(f"{name:14}{np.dtype(dtype).name:8}{cells}", flush=True)


if __name__ == "__main__":
    main()
