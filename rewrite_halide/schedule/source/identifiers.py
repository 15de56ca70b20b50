"""Users' names in a script: as identifiers, and as text."""

from __future__ import annotations

import builtins
import json
import keyword
import re
from collections.abc import Collection, Hashable
from itertools import count

from ...ir.names import as_typed


class Identifiers(dict[Hashable, str]):
    """Each thing in a script has one of its own, which is as near to its name as Python lets it be."""

    def __init__(self) -> None:
        self._taken = {"hl", "pipeline", *keyword.kwlist, *dir(builtins)}

    def of(self, thing: Hashable, name: str, avoided: Collection[str] = ()) -> str:
        if thing not in self:
            stem = re.sub(r"^(?=\d|$)|[^A-Za-z0-9_]", "_", as_typed(name))
            candidates = (f"{stem}_{number}" if number else stem for number in count())
            self[thing] = next(each for each in candidates if each not in self._taken and each not in avoided)
            self._taken.add(self[thing])
        return self[thing]


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def comment(text: str) -> str:
    """A line that stays a comment, whatever the text holds."""
    return f"# {text if text.isprintable() else repr(text)[1:-1]}"
