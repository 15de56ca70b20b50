"""The suite's programs. Each is a module with these members.

- `REAL` and `SMALL`: sizes for measuring and for tests.
- `plain(hl, size, by_hand)`: the output Func and an array for it to fill. It is one text for both libraries, and
  `by_hand` adds a schedule for Halide.
- `factored(hl, size)`: the same, as a Halide programmer would factor and schedule it.
- `LIBRARY` and `library(module, size)`, if there is one that has the filter: a call that gives the result.
"""

import importlib
import pkgutil
from types import ModuleType

from . import held_out, programs


def _modules(package: ModuleType) -> dict[str, ModuleType]:
    names = (each.name for each in pkgutil.iter_modules(package.__path__))
    return {name: importlib.import_module(f"{package.__name__}.{name}") for name in names}


GROUPS = {"Formulas": _modules(programs), "Formulas that nothing was tuned on": _modules(held_out)}
PROGRAMS = {name: module for group in GROUPS.values() for name, module in group.items()}
