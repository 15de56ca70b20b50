"""The things that expressions refer to by name: Funcs, images, Params and reduction domains.

Each gets a name of its own, `label$serial`, however many share its label. The serials are dropped again when a
pipeline is assembled, so compiled code doesn't depend on what else the process has defined.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable

from ...ir.errors import HalideError
from ...ir.names import as_typed, escaped
from ...ir.nodes import Variable

_serials = itertools.count()
SERIAL = re.compile(r"\$[0-9]+")


def checked_label(label: str) -> str:
    if not isinstance(label, str):
        raise HalideError(f"a name must be a string, not {label!r}")
    return label


def fresh_name(label: str) -> str:
    return f"{escaped(checked_label(label))}${next(_serials)}"


def shown(text: str) -> str:
    """A name, or an expression's text, as the user knows it."""
    return as_typed(SERIAL.sub("", text))


class Entity:
    def __init__(self, label: str) -> None:
        self.label = label
        self.name = fresh_name(label)
        self.revision = 0  # counts the changes that call for a new compilation
        self.wrappers: dict[Entity | None, Entity] = {}  # made by `in_`, by caller; None stands for any
        self.traces_loads = False  # of an image, which has no schedule to say so

    def fixed_variables(self) -> Iterable[Variable]:
        """Those of its own that are known before a pipeline runs: a Param's value, or an image's shape."""
        return ()
