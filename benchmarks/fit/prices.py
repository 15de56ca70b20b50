"""The CPU's table in the scheduler's file of prices."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

PRICES = Path(__file__).parents[2] / "rewrite_halide/schedule/automatic/prices.toml"
UNIT = "vector"  # it keeps its price, and the others are fitted in its terms
COMPILE_TIME = "operator"  # no run pays it


def read_prices(path: Path) -> dict[str, float]:
    """Those that a run pays."""
    return {name: price for name, price in tomllib.loads(path.read_text())["cpu"].items() if name != COMPILE_TIME}


def write_prices(path: Path, prices: Mapping[str, float]) -> None:
    """Changes only their numbers, so the comments and the other tables stay."""

    def line(found: re.Match[str]) -> str:
        return f"{found[1]} = {prices[found[1]]:.10g}" if found[1] in prices else found[0]

    def table(found: re.Match[str]) -> str:
        return re.sub(r"(?m)^(\w+) *= *[^\s#]+", line, found[0])

    path.write_text(re.sub(r"(?ms)^\[cpu\].*?(?=^\[|\Z)", table, path.read_text()))
