"""Seeded families of inputs. The first n of a family don't depend on how many are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from random import Random

# Facts of the kind that lowering needs. X, Y and Z stand for coordinates, K for a tile size and J for less than K.
_FACTS = (
    "min({X}, {Y}) + {J} <= max({X}, {Z}) + {K}",
    "({X} + {K} - 1) / {K} * {K} >= {X}",
    "max(min({X}, {Y}), {Z}) <= max({Y}, {Z}) + {J}",
    "({X} * {K} + {J}) / {K} == {X}",
    "({X} * {K} + {J}) % {K} != 0",
    "{X} / {K} / {J} == {X} / ({K} * {J})",
    "min({X} / {K}, {Y} / {K}) == min({X}, {Y}) / {K}",
    "select({X} < {Y}, {X}, {Y}) <= {Y} + {J}",
    "{X} < {Y} || {Y} <= {X} + {J}",
    "!({X} <= {Y} && {Y} < {Z}) || {X} < {Z}",
    "({X} * {Y} + {Z}) % {Y} == {Z} % {Y}",
    "({X} & {K} - 1) < {K}",
    "min({X}, {Y}) + max({X}, {Y}) == {Y} + {X}",
    "{X} * {Y} + {X} * {Z} == ({Z} + {Y}) * {X}",
)

# What substituting one Func's bounds into another's leaves behind. A and B stand for conditions.
_REDUNDANT = (
    "min({X} + {Y}, {X} + {Z}) - {X}",
    "max(min({X}, {Y}), min({X}, {Z}))",
    "min(min({X} + {J}, {Y}), {X} + {K})",
    "({X} * {K} + {Y} * {K} + {J}) / {K}",
    "{X} / {K} / {J} + {Y} - {Y} / {K} * {K}",
    "select({A}, {X} + {Y}, {X} + {Z})",
    "select({A}, select({B}, {X}, {Y}), {Y})",
    "select({X} < {Y}, {X}, {Y}) + {J} - {K}",
    "({A} && {B}) || ({A} && !({X} < {Y}))",
    "{X} <= {Y} && {X} <= {Z}",
    "{X} * {Y} + {X} * {Z} + {X} - {X}",
    "({X} + {Y}) * {K} - {Y} * {K} + {J}",
)


def _filled(templates: tuple[str, ...], random: Random) -> Iterator[str]:
    while True:
        for template in templates:
            tile = random.choice((4, 8, 16, 32))
            x, y, z = (_coordinate(name, random) for name in random.sample("xyzuvw", 3))
            a, b = (f"({name} < {random.randint(1, 99)})" for name in "ij")
            yield template.format(X=x, Y=y, Z=z, A=a, B=b, K=tile, J=random.randint(2, tile - 1))


def _coordinate(name: str, random: Random) -> str:
    size = random.randint(2, 9)
    return random.choice((name, name, f"({name} + {size})", f"({name} * {size} + n)", f"min({name}, n - {size})"))


def _sums(random: Random) -> Iterator[str]:
    """A sum of 3, 4, ... 14 variables equals the same sum in another order and grouping."""
    while True:
        for count in range(3, 15):
            terms = [f"x{index}" for index in range(count)]
            shuffled = random.sample(terms, count)
            while shuffled[1:]:
                at = random.randrange(len(shuffled) - 1)
                shuffled[at : at + 2] = [f"({shuffled[at]} + {shuffled[at + 1]})"]
            yield f"{' + '.join(terms)} == {shuffled[0]}"


def _shared(random: Random) -> Iterator[str]:
    """Sums of products of a few operands, so that factoring one part can unshare another."""
    while True:
        names = "abcde"[: random.randint(4, 5)]
        products = [" * ".join(random.sample(names, 2)) for _ in range(random.randint(4, 6))]
        parts = [f"({' + '.join(random.sample(products, random.randint(2, 3)))})" for _ in range(random.randint(3, 5))]
        yield _extreme(parts, random)


def _products(random: Random) -> Iterator[str]:
    """Products with common factors. To share a pair of them, two products must often be regrouped at once."""
    while True:
        factors = [random.sample("abcdef", random.randint(3, 4)) for _ in range(random.randint(4, 5))]
        yield _extreme([" * ".join(each) for each in factors], random)


def _extreme(parts: list[str], random: Random) -> str:
    return reduce(lambda left, right: f"{random.choice(('min', 'max'))}({left}, {right})", parts)


GENERATORS: dict[str, Callable[[Random], Iterator[str]]] = {
    "facts": lambda random: _filled(_FACTS, random),
    "redundant": lambda random: _filled(_REDUNDANT, random),
    "sums": _sums,
    "shared": _shared,
    "products": _products,
}
