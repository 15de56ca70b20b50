"""OpenCL C expressions as shared terms, and the lines of text that they and statements are written to."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from typing import cast

from ...ir.errors import HalideError
from ...ir.nodes import Node
from ...ir.traversal import walk
from ...ir.types import Kind, Type

_C_NAMES = {8: "char", 16: "short", 32: "int", 64: "long"}
_LONGEST_REPEATED = 24  # characters; longer text is named when it is used twice
_LONGEST_NESTED = 80  # longer text is named even when it is used once, which also bounds the depth of brackets
_DEEPEST_BLOCK = 200  # clang stops at 256


class Precedence(IntEnum):
    ANY = 0
    COMPARISON = 1
    SUM = 2
    PRODUCT = 3
    UNARY = 4
    PRIMARY = 5


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Term(Node):
    """C text with a `{}` for each argument. It has exactly the C type that `type` names."""

    type: Type
    template: str
    args: tuple[Term, ...] = ()
    precedence: Precedence = Precedence.PRIMARY
    needs: tuple[Precedence, ...] = ()  # an argument that binds less tightly gets brackets
    integer: int | None = None  # the value, of an integer constant


def c_type(type_: Type) -> str:
    if type_.is_bool:
        return "bool"
    if type_.is_float:
        element = "float" if type_.bits == 32 else "double"
    else:
        element = "u" * (type_.kind is Kind.UINT) + _C_NAMES[type_.bits]
    return f"{element}{type_.lanes}" if type_.is_vector else element


def harmless(name: str) -> str:
    """Letters, digits and underscores that recall a name. With `_` added, it is no keyword, built-in or macro."""
    letters = (letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    words = re.findall("[A-Za-z0-9]+", "".join(c if c.isascii() else f" u{ord(c):04x} " for c in letters))
    stem = "_".join(words)[:48].rstrip("_")
    stem = stem if stem[:1].isalpha() else f"v{stem}"
    return stem.lower() if stem.isupper() else stem  # a header's include guard may end in an underscore


class Writer:
    """The body of one function. The program's names end in an underscore there, and the compiler's do not."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._scopes: list[set[str]] = [set()]
        self._temporaries = count()
        self._scalars = [0.0]  # declared in each open block; a vector, which LLVM takes faster, is half
        self.most_scalars = 0.0  # in any one block

    def line(self, text: str) -> None:
        self.lines.append("    " * len(self._scopes) + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        if len(self._scopes) > _DEEPEST_BLOCK:
            raise HalideError(f"loops and ifs nest more than {_DEEPEST_BLOCK} deep, which OpenCL compilers refuse")
        if header == "else":
            self.lines[-1] += " else {"
        else:
            self.line(f"{header} {{")
        self._scopes.append(set())
        self._scalars.append(0)
        yield
        self._scopes.pop()
        self._scalars.pop()
        self.line("}")

    def identifier(self, name: str) -> str:
        """One that is not yet visible."""
        stem = harmless(name)
        candidates = (f"{stem}_{number}_" if number > 1 else f"{stem}_" for number in count(1))
        chosen = next(text for text in candidates if not any(text in scope for scope in self._scopes))
        self._scopes[-1].add(chosen)
        return chosen

    def release(self, identifier: str) -> None:
        self._scopes[-1].remove(identifier)

    def temporary(self) -> str:
        return f"t{next(self._temporaries)}"

    def declare(self, type_: Type, identifier: str, text: str) -> Term:
        self.line(f"const {c_type(type_)} {identifier} = {text};")
        self._scalars[-1] += 0.5 if type_.is_vector else 1
        self.most_scalars = max(self.most_scalars, self._scalars[-1])
        return Term(type_, identifier)

    def named(self, *terms: Term) -> list[Term]:
        """Compute the terms now, so that later stores cannot change them."""
        return [
            Term(term.type, text) if text.isidentifier() else self.declare(term.type, self.temporary(), text)
            for term, text in zip(terms, self.spell(*terms), strict=True)
        ]

    def spell(self, *roots: Term) -> list[str]:
        """The text of each root, after declarations for its shared and its long parts."""
        terms = cast(list[Term], list(walk(*roots, below=lambda term: cast(Term, term).args)))
        uses = Counter(arg for term in terms for arg in term.args)
        uses_as_root = Counter(roots)
        spelt: dict[Term, tuple[str, Precedence]] = {}
        for term in terms:
            needs = term.needs or (Precedence.ANY,) * len(term.args)
            parts = (
                text if precedence >= need else f"({text})"
                for (text, precedence), need in zip(map(spelt.__getitem__, term.args), needs, strict=True)
            )
            text = term.template.format(*parts)
            longest = _LONGEST_REPEATED if uses[term] + uses_as_root[term] > 1 else _LONGEST_NESTED
            if term.args and uses[term] and len(text) > longest:
                spelt[term] = self.declare(term.type, self.temporary(), text).template, Precedence.PRIMARY
            else:
                spelt[term] = text, term.precedence
        return [spelt[root][0] for root in roots]
