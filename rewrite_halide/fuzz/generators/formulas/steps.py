"""The steps of a formula. Each defines a Func from what came before, or from new inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from math import comb, prod

from ....ir.types import I32, U8
from . import reductions
from .reductions import Domain, Range, as_factor, declared, inline, nested, random_operator, reduced, window_ranges
from .sheet import Field, Numbers, Point, Reach, Sheet, Term

_PLACES = (
    *["{x} + {r}"] * 16,
    *("{r} + {x}", "{x} - {r}", "{x} - {r}", "{x} + {r} + 1", "2 * {x} + {r}", "2 * {x} + {r}", "{x} + 2 * {r}"),
    *("{x} / 2 + {r}", "({x} + {r}) / 2", "{x} * 2 - {r} * 2"),
)


def _sum(a: Term, b: Term, sign: str = "+") -> Term:
    return Term(f"({a.text} {sign} {b.text})", a.reach.plus(b.reach))


def _product(a: Term, b: Term) -> Term:
    return Term(f"({a.text} * {b.text})", a.reach.times(b.reach))


def _shifted(point: Point, offsets: Sequence[object]) -> list[str]:
    return [f"{place} + {offset}" for place, offset in zip(point, offsets, strict=False)] + list(point[len(offsets) :])


class Steps:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.chance = sheet, sheet.chance
        self._whole: list[Domain] = []  # those with no `where`, which other reductions may share

    def draw(self, source: Field | None) -> Field:
        """Under fast math only inputs are subtracted or compared, since either would magnify a rounding."""
        sheet = self.sheet
        is_exact = source is None or not sheet.is_real
        shares: dict[Callable[[Field | None], Field], float] = {
            self.window: 12,
            self.scan: 3,
            self.stencil: 2.5,
            self.pair: 1,
            self.moments: 2.5 * is_exact,
            self.matching: 2.5 * (is_exact and sheet.rank < 3),
            self.chain: 2.5 * (source is None and sheet.rank == 2),
            self.lookup: 1.0 * sheet.type.is_integer,
        }
        return self.chance.choices(list(shares), list(shares.values()))[0](source)

    def _source(self, source: Field | None, is_level: bool = False) -> Field:
        return self.sheet.converted(source) if source else self.sheet.picture(is_level)

    def _constant(self) -> Term:
        value = self.sheet.small()
        return Term(self.sheet.constant(value), Reach(abs(value)))

    def _domain(self, count: int, widest: int = 999, is_whole: bool = True) -> Domain:
        known = [each for each in self._whole if len(each.ranges) == count and each.steps <= widest**count]
        if is_whole and known and self.chance.happens(0.5):
            return self.chance.choice(known)
        domain = declared(self.sheet, window_ranges(self.sheet, count, widest), count > 1 and self.chance.happens(0.25))
        self._whole += [domain] * is_whole
        return domain

    def window(self, source: Field | None) -> Field:
        sheet, chance, field = self.sheet, self.chance, self._source(source)
        count = chance.one_of(sheet.rank, sheet.rank, sheet.rank, chance.randint(1, sheet.rank), min(sheet.rank + 1, 2))
        is_cut = chance.happens(0.25)
        domain = self._domain(count, is_whole=not is_cut)
        axes = chance.sample(range(sheet.rank), sheet.rank) if chance.happens(0.4) else range(sheet.rank)
        point, form, scale = list(sheet.vars), chance.choice(_PLACES), 1
        for index, rvar in enumerate(domain.rvars):
            axis, form = axes[index % sheet.rank], form if chance.happens(0.8) else chance.choice(_PLACES)
            form = form if index < sheet.rank else _PLACES[0]
            point[axis], scale = f"({form.format(x=point[axis], r=rvar)})", max(scale, 1 + ("* " in form))
        sheet.reads_within(domain.furthest * scale * (1 + (count > sheet.rank)) + 1, scale)
        operator, term = random_operator(sheet, domain.steps), self._varied(field, point)
        if operator == "product":
            term = as_factor(sheet, term)
        elif chance.happens(0.45):
            term = self._weighted(term, domain, "*" if operator == "sum" else chance.choice("+*-"))
        if domain.names[1:] and not is_cut and chance.happens(0.3):  # the inner one is of another kind
            inner = chance.one_of("sum", "minimum", "maximum")
            term = inline(sheet, inner, domain.names[0], domain.ranges[:1], term)
            term = as_factor(sheet, term) if operator == "product" else term
            sheet.taps += domain.steps
            domain = Domain(domain.ranges[1:], domain.names[1:], domain.rvars[1:])
        condition = reductions.window_condition(sheet, domain, point) if is_cut else ""
        return reduced(sheet, operator, domain, term, condition)

    def _varied(self, field: Field, point: Point) -> Term:
        """The field at a point, often combined with something that stays the same over the window."""
        sheet, chance, term = self.sheet, self.chance, field.at(point)
        if chance.happens(0.55):
            return term
        other = chance.one_of(self._constant(), field.at(sheet.vars), field.at(point))
        a, b = chance.sample([term, other], 2)
        match chance.choice(["+", "*", "*", "min", "max", "/", *["-", "-"] * (sheet.numbers is not Numbers.POSITIVE)]):
            case "*":
                return _product(a, b)
            case "/":
                return Term(f"({term.text} / {self._constant().text})", term.reach)
            case "min" | "max" as name:
                return Term(f"hl.{name}({a.text}, {b.text})", a.reach.plus(b.reach))
            case sign:
                return _sum(a, b, sign)

    def _weighted(self, term: Term, domain: Domain, symbol: str) -> Term:
        sheet, chance = self.sheet, self.chance
        is_separable = chance.happens(0.75)
        weights = [self._weight([rvar], domain) for rvar in domain.rvars] if is_separable else []
        if not is_separable or (sheet.is_real and chance.happens(0.3)):
            weights = [self._weight(domain.rvars, domain)]
        if symbol == "-" and sheet.numbers is not Numbers.POSITIVE:
            return _sum(term, self._joined(weights, _sum), "-")
        factors = [term, *weights]
        chance.shuffle(factors)
        return self._joined(factors, _product if symbol == "*" else _sum)

    def _joined(self, terms: Sequence[Term], join: Callable[[Term, Term], Term]) -> Term:
        if len(terms) == 1:
            return terms[0]
        middle = self.chance.randrange(1, len(terms))
        return join(self._joined(terms[:middle], join), self._joined(terms[middle:], join))

    def _weight(self, rvars: Point, domain: Domain) -> Term:
        """An input, or a formula, which may have a Func of its own."""
        sheet, chance, far = self.sheet, self.chance, domain.furthest
        if chance.happens(0.3):
            return sheet.converted(sheet.table(len(rvars), chance.one_of(U8, sheet.type))).at(rvars)
        is_func = chance.happens(0.35)
        names = ("x", "y", "c")[: len(rvars)] if is_func else rvars
        square = " + ".join(f"{name} * {name}" for name in names)
        forms = [
            Term(sheet.cast(f"{far + 1} - hl.i32(hl.abs({names[0]}))"), Reach(far + 1)),
            Term(sheet.cast(f"({square}) % 5"), Reach(4)),
            Term(sheet.cast(f"({' * '.join(names)} + 1) % 7"), Reach(6)),
            Term(sheet.cast(f"hl.mux({names[0]} % 5, [1, 4, 6, 4, 2])"), Reach(6)),
        ]
        if sheet.numbers is not Numbers.POSITIVE:
            forms.append(Term(sheet.cast(" - ".join(names)), Reach(far * len(names))))
        if sheet.is_real:
            width = (far * far + 1) / chance.one_of(2, 4)
            bells = [f"-{sheet.cast(square)} / {width}", f"{sheet.cast(f'-({square})')} / {width}"]
            bells.append(f"{sheet.cast(square)} * {sheet.constant(-1 / width)}")
            bells.append(f"-{sheet.cast(' + '.join(f'hl.abs({name})' for name in names))} / {far + 1}")
            forms += [Term(f"hl.exp({bell})", Reach(1)) for bell in bells] * 2
        text, reach = chance.choice(forms)
        return Term(f"{sheet.func(text, names)}[{', '.join(rvars)}]" if is_func else text, reach)

    def scan(self, source: Field | None) -> Field:
        """Over the points so far or to come, along one axis or two. With no condition, it is a total."""
        sheet, chance, field = self.sheet, self.chance, self._source(source)
        axes = chance.sample(range(sheet.rank), chance.one_of(1, 1, min(sheet.rank, 2)))
        lengths = (1, 5, 12, 20, 33) if axes[1:] or sheet.rank > 2 else (1, 5, 20, 33, 64, 150)
        ranges = [reductions.random_range(sheet, chance.choice(lengths), chance.one_of(0, 0, 0, -3, 2)) for _ in axes]
        domain, point = declared(sheet, ranges, len(axes) > 1 and chance.happens(0.25)), list(sheet.vars)
        sheet.reads_within(domain.furthest)
        conditions = []
        for axis, rvar in zip(axes, domain.rvars, strict=True):
            point[axis] = rvar
            conditions += [f"({reductions.scan_condition(sheet, rvar, sheet.vars[axis])})"] * chance.happens(0.9)
        operator, term = random_operator(sheet, domain.steps), self._varied(field, point)
        term = as_factor(sheet, term) if operator == "product" else term
        return reduced(sheet, operator, domain, term, " & ".join(conditions))

    def moments(self, source: Field | None) -> Field:
        """Products of deviations. They are small where the values are level, whose own products would not be."""
        sheet, chance, is_level = self.sheet, self.chance, self.sheet.is_real or self.chance.happens(0.6)
        domain = self._domain(chance.randint(1, min(sheet.rank, 2)), 31)
        point = _shifted(sheet.vars, domain.rvars)
        sheet.reads_within(domain.furthest)

        def deviation(field: Field) -> Term:
            if chance.happens(0.25):
                centre = field.read(sheet.vars)
            else:
                count = domain.divisor if all(each.is_fixed for each in domain.ranges) else str(domain.steps)
                total = nested(sheet, "sum", domain, field.at(point))
                centre = sheet.stored(Term(f"{total.text} / {sheet.cast(count)}", field.reach)).read(sheet.vars)
                if count != domain.divisor:  # a later run's window is shorter, so this is no mean
                    centre = f"hl.max({centre}, {field.read(sheet.vars)})"
            ends = chance.one_of(*[(field.read(point), centre)] * 3, (centre, field.read(point)))
            if sheet.type.is_index and chance.happens(0.15):
                return Term(sheet.cast(" - ".join(f"hl.i16(hl.u8({end}))" for end in ends)), Reach(255))
            return Term(f"({ends[0]} - {ends[1]})", field.spread)

        factors = [deviation(self._source(source, is_level))] * 2
        if not sheet.is_real and chance.happens(0.35):
            factors = chance.one_of(
                [factors[0], deviation(sheet.picture(is_level))], factors[:1], factors + factors[:1]
            )
        moment = reduced(sheet, "sum", domain, self._joined(factors, _product))
        if not sheet.is_real:
            return moment
        # Beside this floor, the rounding of the mean is nothing.
        floor = Term(sheet.constant(8 * domain.steps), Reach(8 * domain.steps))
        return sheet.stored(_sum(Term(f"hl.abs({moment.read(sheet.vars)})", moment.reach), floor))

    def matching(self, source: Field | None) -> Field:
        """Patches are compared at several offsets, to find the best or to weigh them."""
        sheet, chance, first = self.sheet, self.chance, self._source(source, self.sheet.is_real)
        second = first if sheet.is_real or chance.happens(0.5) else sheet.picture()
        patch, offsets = self._domain(sheet.rank, 9), declared(sheet, window_ranges(sheet, sheet.rank, 3))
        stride = chance.one_of(1, 1, 1, 2)
        corner = [f"{stride} * {var}" if stride > 1 else var for var in sheet.vars]
        sheet.reads_within(patch.furthest + offsets.furthest, stride)
        sheet.taps += patch.steps * offsets.steps
        shifts = ("u", "v")[: sheet.rank] if (is_func := chance.happens(0.6)) else offsets.rvars
        here = _shifted(corner, patch.rvars)
        a, b = first.read(here), second.read(_shifted(here, shifts))
        apart = first.spread if first is second else first.reach.plus(second.reach)
        difference = Term(f"({a} - {b})", apart)
        distance = chance.one_of(_product(difference, difference), Term(sheet.cast(f"hl.absd({a}, {b})"), apart))
        cost = nested(sheet, "sum", patch, distance)
        if is_func:
            name = sheet.func(cost.text, [*sheet.vars, *shifts])
            cost = Term(f"{name}[{', '.join([*sheet.vars, *offsets.rvars])}]", cost.reach)
        if chance.happens(0.25):
            return reduced(sheet, "minimum", offsets, cost)
        if sheet.is_real:
            weight = Term(f"hl.exp(-hl.min({cost.text} / {patch.steps * 20}, 8))", Reach(1))
            return reduced(sheet, "sum", offsets, _product(weight, second.at(_shifted(corner, offsets.rvars))))
        best = sheet.func(f"hl.{chance.one_of('argmin', 'argmin', 'argmax')}({offsets.names[0]}, {cost.text})")
        found = f"{best}[{', '.join(sheet.vars)}]"
        return sheet.stored(Term(f"{found}[0] + {found}[{sheet.rank - 1}] * 16", Reach(17 * offsets.furthest)), I32)

    def chain(self, _: Field | None) -> Field:
        """A product of three or four matrices, in any order, or its kin with a minimum of sums."""
        sheet, chance = self.sheet, self.chance
        operator, join = chance.one_of(*[("sum", _product)] * 5, ("minimum", _sum))
        lengths = [chance.one_of(1, 2, 3, 8, 24, 40) for _ in range(chance.one_of(2, 2, 3))]
        ranges = [reductions.random_range(sheet, length, chance.one_of(0, 0, 0, -1)) for length in lengths]
        matrices = [sheet.picture() for _ in range(len(ranges) + 1)]
        sheet.reads_within(max(lengths) + 1)
        if len(ranges) == 2 and chance.happens(0.3):
            domain = declared(sheet, ranges, chance.happens(0.5))
            places = ["y", *domain.rvars, "x"]
            terms = [matrix.at([places[i + 1], places[i]]) for i, matrix in enumerate(matrices)]
            return reduced(sheet, operator, domain, self._joined(terms, join))

        def multiplied(matrices: Sequence[Field], ranges: Sequence[Range]) -> Field:
            if not ranges:
                return matrices[0]
            cut = chance.randrange(len(ranges))
            left = multiplied(matrices[: cut + 1], ranges[:cut])
            right = multiplied(matrices[cut + 1 :], ranges[cut + 1 :])
            domain = declared(sheet, [ranges[cut]])
            term = join(left.at([domain.rvars[0], "y"]), right.at(["x", domain.rvars[0]]))
            return reduced(sheet, operator, domain, term)

        return multiplied(matrices, ranges)

    def stencil(self, source: Field | None) -> Field:
        """Written out. Its weights are of rank one, or would be but for one of them."""
        sheet, chance, field = self.sheet, self.chance, self._source(source)
        widths = ((3, 5, 9, 15), (2, 3, 3, 5, 5, 7), (2, 3))[sheet.rank - 1]
        rows = [self._row(chance.choice(widths)) for _ in sheet.vars]
        step = chance.one_of(1, 1, 1, 2)
        taps: dict[tuple[int, ...], float] = {
            tuple((i - len(row) // 2) * step for i, row in zip(indices, rows, strict=True)): prod(
                row[i] for i, row in zip(indices, rows, strict=True)
            )
            for indices in product(*(range(len(row)) for row in rows))
        }
        if chance.happens(0.3):
            spoilt = chance.choice(list(taps))
            taps[spoilt] = chance.one_of(0, taps[spoilt] + 1, taps[spoilt] * (1.01 if sheet.type.is_float else 2))
        sheet.reads_within(max(map(len, rows)) * step)
        sheet.taps += len(taps)
        unit, text = chance.one_of(1, 1, 1 / 16, 0.1) if sheet.type.is_float else 1, ""
        order = chance.sample(list(taps), len(taps)) if chance.happens(0.3) else list(taps)
        for offsets in order:
            weight, tap = taps[offsets] * unit, field.read(_shifted(sheet.vars, offsets))
            sign = "-" if weight < 0 and text and chance.happens(0.8) else "+"
            weight = -weight if sign == "-" else weight
            factors = chance.sample([tap, sheet.constant(weight)], 2) if weight != 1 else [tap]
            text += f" {sign} {' * '.join(factors)}" * bool(weight or not text)
        return sheet.stored(Term(text[3:], field.reach.times(sum(map(abs, taps.values())) * unit)))

    def _row(self, width: int) -> list[int]:
        binomial = [comb(width - 1, i) for i in range(width)]
        rows = [binomial, binomial, [1] * width, [self.sheet.small() for _ in range(width)]]
        slope = [i - width // 2 for i in range(width)]
        return self.chance.choice(rows if self.sheet.numbers is Numbers.POSITIVE else [*rows, slope])

    def pair(self, source: Field | None) -> Field:
        """Two reductions in one Tuple. The second may read the first, which makes it no plain reduction."""
        sheet, chance, field = self.sheet, self.chance, self._source(source)
        domain = declared(sheet, window_ranges(sheet, chance.randint(1, sheet.rank)))
        sheet.reads_within(domain.furthest)
        sheet.taps += 2 * domain.steps
        cell = f"{sheet.func(', '.join([sheet.cast('0')] * 2))}[{', '.join(sheet.vars)}]"
        term = field.at(_shifted(sheet.vars, domain.rvars))
        seconds = f"hl.max({cell}[1], {term.text})", f"{cell}[1] + {term.text} * 3", f"hl.max({cell}[1], {cell}[0])"
        sheet.lines.append(f"{cell} = ({cell}[0] + {term.text}, {chance.choice(seconds)})")
        return sheet.stored(Term(f"{cell}[0] + {cell}[1]", term.reach.times(4 * domain.steps)))

    def lookup(self, source: Field | None) -> Field:
        """A reduction is a coordinate, which its type, a clamp or a remainder keeps in bounds."""
        sheet, chance, picture = self.sheet, self.chance, self.sheet.picture()
        sheet.reads_within(32)
        found = self.window(source).read(sheet.vars)
        index = chance.one_of(f"hl.u8({found}) / 8", f"hl.clamp({found}, 0, 31)", f"{found} % 5")
        return sheet.stored(picture.at([f"{chance.one_of('x + ', '')}hl.i32({index})", *sheet.vars[1:]]))

    def joined(self, a: Field, b: Field) -> Field:
        """A second consumer of `a`, at a neighbouring point."""
        sheet = self.sheet
        sheet.reads_within(1)
        point = _shifted(sheet.vars, [self.chance.randint(-1, 1) for _ in sheet.vars])
        return sheet.stored(_sum(sheet.converted(a).at(point), sheet.converted(b).at(sheet.vars)))

    def scaled(self, field: Field) -> Field:
        """A division or a widening shows a wrong high bit, and bounds that a rewriting has lost."""
        sheet = self.sheet
        quotient = f"{field.read(sheet.vars)} / {self.chance.one_of(3, 9, 16, 121)}"
        if sheet.is_real or self.chance.happens(0.8):
            return sheet.stored(Term(quotient, field.reach), field.type)
        return sheet.stored(Term(f"hl.u8_sat({quotient})", Reach(255)), U8)
