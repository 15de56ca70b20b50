"""The share of safe updates whose RVar can be made parallel, here and in Halide.

    python benchmarks/races.py [COUNT] [--seed N] [--misses]

Updates are drawn from a grammar, and running every iteration says which are safe. Their domains are small, so
REWRITE_HALIDE_WITHOUT=points shows how many would be proved on a domain too large to take point by point.
"""

from __future__ import annotations

import argparse
import itertools
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

PARAM_VALUES = (*range(-3, 20), 32, 100)
DATA_VALUES = (0, 1, 2, 3)


@dataclass(frozen=True)
class RandomUpdate:
    """`f[store] = 1 + f[load] + ...`, as Python text over the RVars x, y and z, a Param n and an image g."""

    shape: str
    domain: tuple[tuple[int, int | str], ...]
    store: tuple[str, ...]
    loads: tuple[tuple[str, ...], ...]
    conditions: tuple[str, ...]
    rvar: int

    def __str__(self) -> str:
        loads = "".join(f" + f[{', '.join(load)}]" for load in self.loads)
        where = "".join(f" where {condition}" for condition in self.conditions)
        return f"f[{', '.join(self.store)}] = 1{loads}{where} over {list(self.domain)}, across {'xyz'[self.rvar]}"


class Grammar:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.rvars = "x"

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def small(self, low: int = -4, high: int = 6) -> int:
        return self.random.randint(low, high)

    def factor(self) -> int:
        return int(self.pick(1, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, -1, -2, -3))

    def divisor(self) -> int:
        return int(self.pick(2, 3, 4, 5, 7, 8, 10, 16, 17, 64))

    def line(self) -> str:
        return f"({self.factor()} * {self.pick(*self.rvars)} + {self.small()})"

    def affine(self) -> str:
        terms = [f"{self.factor() * self.pick(1, 1, 4, 10)} * {rvar}" for rvar in self.rvars]
        return f"({' + '.join(self.random.sample(terms, self.small(1, len(terms))))} + {self.small()})"

    def comparison(self) -> str:
        return f"({self.line()} {self.pick('<', '<=', '>', '>=', '==', '!=')} {self.pick(self.small(), self.line())})"

    def condition(self) -> str:
        modulus, rvar = self.pick(2, 2, 3, 4), self.pick(*self.rvars)
        residue = f"({self.pick(rvar, rvar, self.affine())} % {modulus} == {self.small(0, modulus - 1)})"
        own = f"(f[{', '.join(self.line() for _ in range(self.dimensions))}] > 0)"
        either = f"({self.comparison()} | {self.comparison()})"
        return str(self.pick(*[residue] * 4, *[self.comparison()] * 3, either, f"(g[{rvar}] > 1)", own))

    def coordinates(self) -> dict[str, list[str]]:
        """One or two, of each shape."""
        e, k, x, y = self.affine(), self.divisor(), self.pick(*self.rvars), self.pick(*self.rvars)
        own = f"f[{', '.join([self.line()] * self.dimensions)}]"
        return {
            "plain": [
                f"{rvar} + {self.pick(0, 0, self.small())}" for rvar in self.random.sample(self.rvars, len(self.rvars))
            ],
            "affine": [e, self.affine()],
            "quotient": [f"{e} // {self.pick(2, 2, 3, 4)}"],
            "remainder": [f"{e} % {k}"],
            "quotient and remainder": self.pick(
                [f"{e} // {k}", f"{e} % {k}"], [f"{e} % {k} * {self.pick(3, 8, 20, 100)} + {e} // {k}"]
            ),
            "polynomial": self.pick(
                [f"{self.factor()} * {x} * {x} + {self.line()}"],
                [f"{self.line()} * {self.line()}"],
                [f"{x} * ({x} + 1) // 2 + {self.pick(0, y)}"],
                [f"{x} * {x} * {x} + {self.small()} * {x} * {x} + {self.line()}"],
            ),
            "piecewise": self.pick(
                [f"{self.pick('min', 'max')}({self.line()}, {self.pick(self.small(0, 20), self.line())})"],
                [f"max(min({e}, {self.small(5, 40)}), {self.small()})"],
                [f"select({self.comparison()}, {self.line()}, {self.line()})"],
            ),
            "bits": self.pick(
                [f"({x} << {self.small(1, 4)}) + {self.pick(0, 1, y)}"],
                [f"{e} >> {self.small(1, 2)}", f"{e} & {self.pick(1, 3, 7)}"],
                [f"{e} & {self.pick(3, 7, 15, 63)}"],
                [f"{x} ^ {self.small(1, 7)}"],
            ),
            "parameter": self.pick([f"{e} + n"], [f"n - {x}"], [f"{x} + {y} * n"], [f"({x} + n) % {k}"]),
            "data": self.pick(
                [f"g[{x}]"], [f"{x} * {self.pick(2, 4, 8)} + g[{y}] % 4"], [f"{e} + g[0]"], [f"{e} + {own} % 4"]
            ),
        }

    def update(self) -> RandomUpdate:
        self.rvars, self.dimensions = self.pick("x", "x", "x", "xy", "xy", "xyz"), self.pick(1, 1, 2)
        longest = {1: 40, 2: 10, 3: 5}[len(self.rvars)]
        domain = [(self.pick(0, 0, 0, 1, self.small()), self.small(2, longest)) for _ in self.rvars]
        if self.random.random() < 0.15:
            domain[0] = (domain[0][0], "n")
        shape = self.pick(*self.coordinates())

        def place() -> tuple[str, ...]:
            return (*self.coordinates()[shape], self.pick("0", self.line()))[: self.dimensions]

        store = place()
        near = tuple(f"({part}) + {self.pick(0, 1, -1, 2, self.small(), 50)}" for part in store)
        loads = self.pick((), (store,), (store,), (near,), (store, near), (place(),))
        conditions = tuple(self.condition() for _ in range(self.pick(0, 0, 0, 1, 1, 2)))
        return RandomUpdate(shape, tuple(domain), store, loads, conditions, self.random.randrange(len(self.rvars)))


def random_updates(seed: int) -> Iterator[RandomUpdate]:
    grammar = Grammar(seed)
    return iter(grammar.update, None)


class _Memory:
    """Gives arbitrary values, and notes where it was read."""

    def __init__(self, salt: int) -> None:
        self.salt, self.read = salt, list[tuple[int, ...]]()

    def __getitem__(self, place: Any) -> int:
        self.read.append(place if isinstance(place, tuple) else (place,))
        return DATA_VALUES[
            self.salt if self.salt < len(DATA_VALUES) else hash((self.salt, place)) // 7 % len(DATA_VALUES)
        ]


def is_safe(update: RandomUpdate) -> bool:
    """By running it, for many values of the Param and of the data."""
    text = str(update)
    uses_data = "g[" in text or "f[" in "".join(update.store + update.conditions + sum(update.loads, ()))
    values = PARAM_VALUES if "n" in _compiled(update)[3] else [0]
    return not any(_collides(update, n, salt) for n in values for salt in range(40 if uses_data else 1))


def _compiled(update: RandomUpdate) -> Any:
    conditions = [compile(text, "", "eval") for text in update.conditions]
    store = compile(f"({', '.join(update.store)},)", "", "eval")
    loads = [compile(f"f[{', '.join(load)}]", "", "eval") for load in update.loads]
    names = {name for code in (*conditions, store, *loads) for name in code.co_names} | {update.domain[0][1]}
    return conditions, store, loads, names


def _collides(update: RandomUpdate, n: int, salt: int) -> bool:
    conditions, store, loads, _ = _compiled(update)
    f = _Memory(salt)
    names = {"f": f, "g": _Memory(salt), "n": n, "min": min, "max": max, "select": lambda c, a, b: a if c else b}
    stored, touched = set(), defaultdict(set)
    for point in itertools.product(
        *(range(low, low + (n if size == "n" else int(size))) for low, size in update.domain)
    ):
        names.update(zip("xyz", point, strict=False))
        f.read.clear()
        if all(eval(condition, names) for condition in conditions):
            place = eval(store, names)
            stored.add(place)
            f.read.append(place)
            for load in loads:
                eval(load, names)
        for place in f.read:
            touched[place].add(point[update.rvar])
    return any(len(touched[place]) > 1 for place in stored)


def define(hl: ModuleType, update: RandomUpdate) -> tuple[Any, Any]:
    """The Func and the RVar in question."""
    f, n = hl.Func("f"), hl.Param(hl.Int(32), "n")
    f[tuple(hl.Var(f"v{d}") for d in range(len(update.store)))] = 0
    r = hl.RDom([(low, n if size == "n" else size) for low, size in update.domain])
    names = {
        "f": f,
        "g": hl.ImageParam(hl.Int(32), 1, "g"),
        "n": hl.Expr(n),
        "min": hl.min,
        "max": hl.max,
        "select": hl.select,
    }
    rvars = [r[d] for d in range(len(update.domain))]
    names.update(zip("xyz", map(hl.Expr, rvars), strict=False))
    for condition in update.conditions:
        r.where(eval(condition, names))
    loads = "".join(f" + f[{', '.join(load)}]" for load in update.loads)
    f[eval(f"({', '.join(update.store)},)", names)] = eval(f"x{loads}", names)
    return f, rvars[update.rvar]


def accepts(hl: ModuleType, update: RandomUpdate) -> bool:
    f, rvar = define(hl, update)
    try:
        f.update().parallel(rvar)
    except hl.HalideError:
        return False
    return True


def main() -> None:
    import halide

    import rewrite_halide

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int, nargs="?", default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--misses", action="store_true", help="list the safe updates that are refused here")
    options = parser.parse_args()
    tally: Counter[tuple[str, str]] = Counter()
    seconds = dict.fromkeys(("ours", "Halide"), 0.0)
    for update in itertools.islice(random_updates(options.seed), options.count):
        safe = is_safe(update)
        rows = (update.shape, "all safe") if safe else ("all racy",)
        tally.update((row, "count") for row in rows)
        for name, hl in (("ours", rewrite_halide), ("Halide", halide)):
            started = time.process_time()
            accepted = accepts(hl, update)
            seconds[name] += time.process_time() - started
            tally.update((row, name) for row in rows if accepted)
            if name == "ours" and accepted != safe and (options.misses or accepted):
                print("WRONGLY ACCEPTED" if accepted else "missed", update, flush=True)
    print(f"{'accepted':24}{'count':>7}{'ours':>9}{'Halide':>9}")
    for row in sorted({row for row, _ in tally}, key=lambda row: (row.startswith("all"), row == "all racy", row)):
        count = tally[row, "count"]
        print(f"{row:24}{count:7}{tally[row, 'ours'] / count:9.1%}{tally[row, 'Halide'] / count:9.1%}")
    print(f"{'ms for each update':31}" + "".join(f"{total / options.count * 1000:9.1f}" for total in seconds.values()))


if __name__ == "__main__":
    main()
