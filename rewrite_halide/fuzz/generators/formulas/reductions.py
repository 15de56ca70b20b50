"""Domains, the conditions on them, and the ways to spell a reduction over them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from .sheet import Field, Numbers, Point, Reach, Sheet, Term

_WIDTHS = ((1, 2, 3, 5, 9, 12, 17, 31, 64, 101), (1, 2, 3, 5, 7, 9, 9, 11, 13, 15, 21), (2, 3, 5, 7, 9))
_UPDATES = {
    "sum": ("{f} += {term}", "{f} += {term}", "{f} = {term} + {f}"),
    "product": ("{f} *= {term}", "{f} = {term} * {f}"),
    "minimum": ("{f} = hl.min({f}, {term})", "{f} = hl.min({term}, {f})"),
    "maximum": ("{f} = hl.max({f}, {term})", "{f} = hl.max({term}, {f})"),
}
_SO_FAR = ("{r} <= {x}", "{r} < {x}", "{x} >= {r}", "{x} > {r}", "{r} - {x} <= 0", "{r} < {x} + 1", "~({r} > {x})")
_TO_COME = ("{r} >= {x}", "{r} > {x}", "{x} <= {r}", "{x} - 2 < {r}", "~({r} < {x})")
_NO_SCAN = ("{r} * 2 <= {x}", "{r} <= {x} * 2", "{r} <= {x} / 2", "{r} != {x}", "({x} - 4 < {r}) & ({r} <= {x})")


class Range(NamedTuple):
    min: str
    extent: str
    steps: int  # at most
    furthest: int  # from zero
    is_fixed: bool = True


class Domain(NamedTuple):
    ranges: Sequence[Range]
    names: Sequence[str]  # of one RDom for all the ranges, or of one for each
    rvars: Sequence[str]

    @property
    def steps(self) -> int:
        return prod(each.steps for each in self.ranges)

    @property
    def furthest(self) -> int:
        return max(each.furthest for each in self.ranges)

    @property
    def divisor(self) -> str:
        return f"hl.max({' * '.join(f'hl.i32({each.extent})' for each in self.ranges)}, 1)"


def random_range(sheet: Sheet, width: int, start: int | None = None) -> Range:
    """Mostly centred. A Param may be its extent or its radius."""
    chance = sheet.chance
    if start is None:
        start = chance.one_of(*[-(width // 2)] * 4, 0, 0, 1 - width, 3, -width - 2)
        if chance.happens(0.08):
            radius = sheet.param(width // 2)
            return Range(f"-{radius}", f"2 * {radius} + 1", width + 1, width // 2, False)
    if chance.happens(0.08):
        return Range(str(start), sheet.param(width), width, abs(start) + width, False)
    return Range(str(start), str(width), width, max(abs(start), abs(start + width)))


def window_ranges(sheet: Sheet, count: int, widest: int = 999) -> list[Range]:
    widths = [width for width in _WIDTHS[max(count, sheet.rank * (sheet.rank > 2)) - 1] if width <= widest]
    if sheet.chance.happens(0.6):
        return [random_range(sheet, sheet.chance.choice(widths))] * count
    return [random_range(sheet, sheet.chance.choice(widths)) for _ in range(count)]


def declared(sheet: Sheet, ranges: Sequence[Range], is_nested: bool = False) -> Domain:
    groups = [[each] for each in ranges] if is_nested else [ranges]
    spelled = (", ".join(f"({each.min}, {each.extent})" for each in group) for group in groups)
    names = [sheet.declare("r", f"hl.RDom([{group}], NAME)") for group in spelled]
    rvars = [f"{name}.{axis}" for name, group in zip(names, groups, strict=True) for axis in "xyz"[: len(group)]]
    return Domain(ranges, names, rvars)


def random_operator(sheet: Sheet, steps: int) -> str:
    return sheet.chance.choices(list(_UPDATES), (12, steps <= 100, 3, 3))[0]


def scan_condition(sheet: Sheet, rvar: str, var: str) -> str:
    forms = sheet.chance.one_of(_SO_FAR, _SO_FAR, _SO_FAR, _TO_COME, _TO_COME, _NO_SCAN)
    return sheet.chance.choice(forms).format(r=rvar, x=var)


def window_condition(sheet: Sheet, domain: Domain, point: Point) -> str:
    """A clip, a shape, a mask, or a condition that is the same for the whole window."""
    chance, first, last = sheet.chance, domain.rvars[0], domain.rvars[-1]
    match chance.one_of("clip", "clip", "clip", "shape", "shape", "mask", "steady"):
        case "clip":
            ends = (f"({place} >= 0) & ({place} < {chance.one_of(3, 8, 20, 45)})" for place in point)
            return " & ".join(ends)
        case "shape":
            disc = f"{first} * {first} + {last} * {last} <= {domain.furthest**2 // chance.one_of(1, 2)}"
            others = f"{first} <= {last}", f"{first} != 0", f"{last} % 2 == 0", f"({first} > -2) & ({last} < 3)"
            return chance.one_of(disc, disc, *others)
        case "mask":
            mask = sheet.table(sheet.rank)
            return f"{mask.read(point)} > {chance.one_of('2', '6', mask.read(sheet.vars))}"
    return f"{chance.choice(sheet.vars)} % 3 != 1"


def as_factor(sheet: Sheet, term: Term) -> Term:
    """One of which a long product neither overflows nor vanishes."""
    if sheet.type.is_float:
        return Term(f"(1 + hl.min(hl.abs({term.text}), 8) / 128)", Reach(1.07))
    return Term(f"({term.text} % 2 * 2 - 1)" if sheet.type.is_index else f"({term.text} * 2 + 1)", Reach(1))


def _reach(operator: str, term: Term, steps: int) -> Reach:
    if operator == "product":
        return Reach(term.reach.factor**steps)
    return term.reach.times(steps) if operator == "sum" else term.reach


def inline(sheet: Sheet, operator: str, name: str, ranges: Sequence[Range], term: Term, is_cut: bool = False) -> Term:
    """Over one RDom. An extreme that may be of nothing is limited, or its identity would overflow what follows."""
    sheet.allow(sheet.type, reach := _reach(operator, term, prod(each.steps for each in ranges)))
    text = f"hl.{operator}({name}, {term.text})"
    may_be_empty = is_cut or not all(each.is_fixed for each in ranges)
    if operator in ("minimum", "maximum") and may_be_empty and (sheet.type.is_index or sheet.is_real):
        text = (
            f"hl.min({text}, {sheet.constant(99)})" if operator == "minimum" else f"hl.max({text}, {sheet.cast('1')})"
        )
        return Term(text, reach.plus(Reach(99)))
    return Term(text, reach)


def nested(sheet: Sheet, operator: str, domain: Domain, term: Term) -> Term:
    """Over each of the domain's RDoms in turn."""
    for index, name in enumerate(domain.names):
        term = inline(sheet, operator, name, [domain.ranges[index]] if domain.names[1:] else domain.ranges, term)
    return term


def reduced(sheet: Sheet, operator: str, domain: Domain, term: Term, condition: str = "") -> Field:
    """A Func, inline or with an update. A condition is a `where` or a select."""
    chance, name = sheet.chance, domain.names[-1]
    # Behind a condition, the interpreter computes the producers again each time that their box grows.
    sheet.taps = sheet.taps * (10 if condition else 1) + domain.steps
    if condition and (domain.names[1:] or chance.happens(0.3)):
        neutral = {"sum": "0", "product": "1", "minimum": "max", "maximum": "min"}[operator]
        is_safe = neutral.isdigit() or not (sheet.type.is_index or sheet.is_real)
        otherwise = sheet.cast(neutral) if neutral.isdigit() else f"{sheet.cast('0')}.type().{neutral}()"
        otherwise = otherwise if is_safe and chance.happens(0.8) else sheet.cast("1")
        term, condition = Term(f"hl.select({condition}, {term.text}, {otherwise})", term.reach.plus(Reach(1))), ""
    elif condition:
        sheet.lines.append(f"{name}.where({condition})")
    if domain.names[1:]:
        term = nested(sheet, operator, Domain(domain.ranges[:-1], domain.names[:-1], domain.rvars[:-1]), term)
    ranges = domain.ranges[-1:] if domain.names[1:] else domain.ranges
    if chance.happens(0.6):
        return sheet.stored(inline(sheet, operator, name, ranges, term, bool(condition)))
    moving = f"{chance.choice(sheet.vars)} % 5"
    start = chance.one_of(*[sheet.cast("1" if operator == "product" else "0")] * 2, sheet.cast(moving), sheet.cast("7"))
    func = sheet.func(start)
    forms = _UPDATES[operator] + ("{f} -= {term}",) * (operator == "sum" and sheet.numbers is not Numbers.POSITIVE)
    sheet.lines.append(chance.choice(forms).format(f=f"{func}[{', '.join(sheet.vars)}]", term=term.text))
    reach = _reach(operator, term, prod(each.steps for each in ranges))
    return sheet.field_of(func, sheet.type, reach.times(7) if operator == "product" else reach.plus(Reach(7)))
