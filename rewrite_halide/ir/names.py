"""Users' names inside the IR.

The compiler derives names by joining with dots (`f.s0.x`), and the front end tells namesakes apart with a suffix
(`f$2`). So those two characters, and the escape character, are percent-encoded where a user wrote them.
"""

from __future__ import annotations

import re

_ESCAPES = {"%": "%25", ".": "%2E", "$": "%24"}
_CHARACTERS = {escape: character for character, escape in _ESCAPES.items()}


def escaped(name: str) -> str:
    return name.translate(str.maketrans(_ESCAPES))


def as_typed(text: str) -> str:
    """A name, or a message that holds names, as the user wrote them."""
    return re.sub("|".join(_CHARACTERS), lambda match: _CHARACTERS[match[0]], text)
