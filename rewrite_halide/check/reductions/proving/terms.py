"""The terms of a proof: expressions on unbounded integers and on reals, with their arithmetic in one normal form.

A `Reduce` of `min` or `max` on these numbers says nothing of an empty range, and one of `or` means "for some". A bound
variable has a longer name than the binders that it occurs under, so no substitution captures it. The names that the
checker makes hold a backquote, which no wildcard can.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import TypeGuard, cast

from ....interpreter import ON_WHOLE_NUMBERS
from ....ir import build
from ....ir.nodes import FALSE, TRUE, Call, CallKind, Const, Expr, Node, Op, Reduce, Variable
from ....ir.traversal import children, count_nodes, free_variables, substitute, walk, with_children
from ....ir.types import BOOL, Kind, Type

INTEGER, REAL = Type(Kind.INT, 128), Type(Kind.FLOAT, 128)  # no program has these, so they stand for the unbounded ones
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
# Two intrinsics; RETYPED gives a number another type. Any other asks whether the operator so named has no real value.
SAME, RETYPED = "same", "retyped"
Polynomial = Mapping[tuple[Expr, ...], Fraction]  # the coefficient of each product of atoms

_MOST_STEPS, _MOST_NODES = 64, 600  # of a reduction that is unrolled
_MOST_MONOMIALS = 256  # of a product that is expanded
_remembered = lru_cache(1 << 16)


def op(name: str, *args: Expr) -> Expr:
    return Op(BOOL if name in COMPARISONS else args[-1].type, name, args)


add, sub, mul, div, mod = (partial(op, name) for name in ("add", "sub", "mul", "div", "mod"))
eq, lt, le, not_, select = (partial(op, name) for name in ("eq", "lt", "le", "not", "select"))


def number(value: int | Fraction, type_: Type = INTEGER) -> Expr:
    if type_ is INTEGER:
        return Const(INTEGER, int(value))
    above, below = (Op(REAL, "cast", (Const(INTEGER, each),)) for each in value.as_integer_ratio())
    return above if value.denominator == 1 else div(above, below)


ZERO, ONE = number(0), number(1)


def same(left: Expr, right: Expr) -> Expr:
    """That two values are one. On floats `==` says something else."""
    return eq(left, right) if is_number(left) else Call(BOOL, SAME, (left, right), CallKind.INTRINSIC)


def implies(condition: Expr, consequence: Expr) -> Expr:
    return op("or", not_(condition), consequence)


def between(low: Expr, value: Expr, high: Expr) -> Expr:
    return op("and", le(low, value), le(value, high))


def is_number(term: Expr) -> bool:
    return term.type in (INTEGER, REAL)


def is_op(term: Node, *names: str) -> TypeGuard[Op]:
    return isinstance(term, Op) and term.op in names


def is_call(term: Node) -> TypeGuard[Call]:
    """Whether it applies a function of which nothing is known."""
    return isinstance(term, Call) and term.kind is CallKind.FUNC


def identity(name: str, type_: Type) -> Expr:
    if type_ in (INTEGER, REAL):
        return number({"add": 0, "mul": 1}[name], type_)
    return FALSE if type_.is_bool else build.identity(name, type_)


def is_extreme(binder: Reduce) -> bool:
    return is_number(binder) and binder.op in ("min", "max")


def bind(name: str, variable: str, start: Expr, extent: Expr, body: Expr) -> Reduce:
    """The reduction over a variable that is free in `body`."""
    height = max((node.name for node in walk(body) if isinstance(node, Reduce)), key=len, default="") + "`"
    return Reduce(body.type, name, height, start, extent, substitute(body, {variable: Variable(INTEGER, height)}))


def body_at(binder: Reduce, point: Expr) -> Expr:
    return tidy(substitute(binder.body, {binder.name: point}))


def last_of(binder: Reduce) -> Expr:
    return tidy(sub(add(binder.min, binder.extent), ONE))


def covers(binder: Reduce, point: Expr) -> Expr:
    return between(binder.min, point, last_of(binder))


def peeled(binder: Reduce) -> Expr:
    """A fold that is not empty, as its last step."""
    rest = Reduce(binder.type, binder.op, binder.name, binder.min, sub(binder.extent, ONE), binder.body)
    return tidy(op(binder.op, rest, body_at(binder, last_of(binder))))


def unbound(node: Node) -> tuple[Node, ...]:
    """The children that are under no binder."""
    return children(node)[:-1] if isinstance(node, Reduce) else children(node)


def outermost(*terms: Expr) -> list[Reduce]:
    return [node for node in walk(*terms, below=unbound) if isinstance(node, Reduce)]


@_remembered
def has_binder(term: Node) -> bool:
    return isinstance(term, Reduce) or any(map(has_binder, children(term)))


@_remembered
def names_in(term: Node) -> frozenset[str]:
    return frozenset(each.name for each in free_variables(term))


@_remembered
def _spelling(term: Node) -> str:
    """An order that is the same in every run, as the solver's answers must be."""
    own = [field for field in term.fields() if isinstance(field, str | int | float | Type)]
    return f"{own}({','.join(map(_spelling, children(term)))})"


@_remembered
def polynomial(term: Expr) -> Polynomial:
    if isinstance(term, Const):
        return {(): Fraction(term.value)} if term.value else {}
    if is_op(term, "add", "sub"):
        left, right = map(polynomial, term.args)
        return _collected([*left.items(), *((atoms, c if term.op == "add" else -c) for atoms, c in right.items())])
    if is_op(term, "mul"):
        left, right = map(polynomial, term.args)
        if min(len(left), len(right)) == 1 or len(left) * len(right) <= _MOST_MONOMIALS:
            return _collected(((*a, *b), c * d) for a, c in left.items() for b, d in right.items())
    if term.type is REAL and is_op(term, "cast") and term.args[0].type is INTEGER:
        whole = polynomial(term.args[0]).items()
        return _collected((tuple(Op(REAL, "cast", (each,)) for each in atoms), c) for atoms, c in whole)
    if term.type is REAL and is_op(term, "div") and (divisor := constant(term.args[1])):
        return {atoms: c / divisor for atoms, c in polynomial(term.args[0]).items()}
    return {(term,): Fraction(1)}


def _collected(monomials: Iterable[tuple[Sequence[Expr], Fraction]]) -> Polynomial:
    total: dict[tuple[Expr, ...], Fraction] = defaultdict(Fraction)
    for atoms, coefficient in monomials:
        total[tuple(sorted(atoms, key=_spelling))] += coefficient
    return {atoms: total[atoms] for atoms in sorted(total, key=lambda each: [*map(_spelling, each)]) if total[atoms]}


def constant(term: Expr) -> Fraction | None:
    found = polynomial(term)
    return found.get((), Fraction(0)) if set(found) <= {()} else None


def combined(name: str, terms: Iterable[Expr], type_: Type) -> Expr:
    """Floats are folded from the left. The rest make a balanced tree, which recursion can go down."""
    parts = list(terms) or [identity(name, type_)]
    if len(parts) <= 4 or (type_.is_float and type_ is not REAL):
        return reduce(partial(op, name), parts)
    return op(name, *(combined(name, half, type_) for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :])))


def written(monomials: Polynomial, type_: Type) -> Expr:
    def monomial(atoms: tuple[Expr, ...], coefficient: Fraction) -> Expr:
        product = combined("mul", atoms, type_)
        return (
            product
            if coefficient == 1
            else mul(number(coefficient, type_), product)
            if atoms
            else number(coefficient, type_)
        )

    return combined("add", (monomial(*each) for each in monomials.items()), type_)


def linear_in(name: str, term: Expr) -> tuple[Expr, Expr] | None:
    """`slope` and `rest`, both free of the variable, such that the term is `slope * variable + rest`."""
    variable, slope, rest = Variable(INTEGER, name), {}, {}
    for atoms, coefficient in polynomial(term).items():
        others = tuple(each for each in atoms if name not in names_in(each))
        if len(others) == len(atoms):
            rest[atoms] = coefficient
        elif len(others) == len(atoms) - 1 and variable in atoms:
            slope[others] = coefficient
        else:
            return None
    return (written(slope, INTEGER), written(rest, INTEGER)) if slope else None


def roots(name: str, term: Expr) -> Iterator[Expr]:
    """Where the term is zero, if it is anywhere, or else the last value of the variable before that."""
    if found := linear_in(name, term):
        slope, rest = found
        is_falling = next(iter(polynomial(slope).values())) < 0
        yield tidy(div(rest, sub(ZERO, slope)) if is_falling else div(sub(ZERO, rest), slope))


def undivided(name: str, differences: Sequence[Expr]) -> Iterator[Expr]:
    """Guesses at where differences are zero that have the variable in a remainder, and perhaps in its quotient."""
    known: dict[Expr, Expr] = {}
    for difference in differences:
        for atoms, coefficient in polynomial(difference).items():
            if len(atoms) == 1 and abs(coefficient) == 1 and is_op(atoms[0], "div", "mod"):
                value = tidy(sub(atoms[0], mul(number(coefficient), difference)))
                if name in names_in(atoms[0]) - names_in(value) - names_in(atoms[0].args[1]):
                    known[atoms[0]] = value
    for part, value in known.items():
        if is_op(part, "mod"):
            dividend, divisor = part.args
            if quotient := known.get(div(dividend, divisor)):
                yield from roots(name, sub(dividend, add(mul(quotient, divisor), value)))
            else:
                yield from (tidy(mod(root, divisor)) for root in roots(name, sub(dividend, value)))


@_remembered
def tidy(term: Expr) -> Expr:
    """An equal term in normal form. A comparison of integers becomes `0 <= difference` or `0 == difference`."""
    term = with_children(term, [tidy(cast(Expr, child)) for child in children(term)])
    if isinstance(term, Reduce):
        return _tidy_reduction(term)
    if not isinstance(term, Op):
        return term
    if term.op == "select":
        condition, yes, no = term.args
        return yes if condition is TRUE or yes is no else no if condition is FALSE else term
    if term.op in ("and", "or", "not"):
        return _tidy_logic(term)
    if term.args[0].type is INTEGER and term.op in _ON_INTEGERS:
        if all(isinstance(arg, Const) for arg in term.args):
            return Const(term.type, int(ON_WHOLE_NUMBERS[term.op](*(cast(Const, arg).value for arg in term.args))))
        return _ON_INTEGERS[term.op](*term.args)
    return _expanded(term) if is_number(term) else term


def _expanded(term: Expr) -> Expr:
    return written(polynomial(term), term.type)


def _tidy_logic(term: Op) -> Expr:
    if term.op != "not":
        deciding = TRUE if term.op == "or" else FALSE
        open_ = list(dict.fromkeys(arg for arg in term.args if not isinstance(arg, Const)))
        return deciding if deciding in term.args else term if len(open_) == 2 else (open_ or term.args)[0]
    (operand,) = term.args
    if isinstance(operand, Const):
        return FALSE if operand is TRUE else TRUE
    if is_op(operand, "le") and operand.args[0].type is INTEGER:
        return tidy(lt(*operand.args[::-1]))
    return operand.args[0] if is_op(operand, "not") else term


def _compared(name: str, difference: Expr) -> Expr:
    if (value := constant(difference)) is None:
        return op(name, ZERO, _expanded(difference))
    return TRUE if ON_WHOLE_NUMBERS[name](0, value) else FALSE


def _divided(dividend: Expr, modulus: Fraction) -> tuple[Expr, Expr]:
    """`whole` and `rest`, with the least coefficients in `rest`, such that the dividend is `whole * modulus + rest`."""
    half, monomials = (modulus - 1) // 2, polynomial(dividend).items()
    whole = _collected((atoms, Fraction((c + half * bool(atoms)) // modulus)) for atoms, c in monomials)
    rest = _collected((atoms, c - whole.get(atoms, 0) * modulus) for atoms, c in monomials)
    return written(whole, INTEGER), written(rest, INTEGER)


def _quotient(dividend: Expr, divisor: Expr) -> Expr:
    if (modulus := constant(divisor)) is None or modulus <= 0:
        return div(dividend, divisor)
    whole, rest = _divided(dividend, modulus)
    return whole if isinstance(rest, Const) else _expanded(add(whole, div(rest, divisor)))


def _remainder(dividend: Expr, divisor: Expr) -> Expr:
    if (modulus := constant(divisor)) is None or modulus <= 0:
        return mod(dividend, divisor)
    rest = _divided(dividend, modulus)[1]
    return rest if isinstance(rest, Const) else mod(rest, divisor)


_ON_INTEGERS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "le": lambda a, b: _compared("le", sub(b, a)),
    "lt": lambda a, b: _compared("le", sub(sub(b, a), ONE)),
    "ge": lambda a, b: tidy(le(b, a)),
    "gt": lambda a, b: tidy(lt(b, a)),
    "eq": lambda a, b: _compared("eq", sub(b, a)),
    "ne": lambda a, b: tidy(not_(eq(a, b))),
    "div": _quotient,
    "mod": _remainder,
    "min": partial(op, "min"),
    "max": partial(op, "max"),
}


def _tidy_reduction(binder: Reduce) -> Expr:
    extent, type_ = constant(binder.extent), binder.type
    if extent is not None and extent <= min(_MOST_STEPS, _MOST_NODES // count_nodes(binder.body)):
        values = [body_at(binder, add(binder.min, number(step))) for step in range(int(extent))]
        if not is_extreme(binder):
            return tidy(combined(binder.op, [identity(binder.op, type_), *values], type_))
        if values:
            return tidy(combined(binder.op, values, type_))
    if binder.name not in names_in(binder.body) and (is_extreme(binder) or type_.is_bool):
        return tidy(op("and", lt(ZERO, binder.extent), binder.body)) if type_.is_bool else binder.body
    if binder.op != "add" or not is_number(binder):
        return binder
    count = tidy(op("max", binder.extent, ZERO))
    terms = []
    for factors, coefficient in polynomial(binder.body).items():
        atoms = [atom for factor in factors for atom in _separated(factor, binder.name)]
        varying = [each for each in atoms if binder.name in names_in(each)]
        body = combined("mul", varying, type_)
        total = with_children(binder, [binder.min, binder.extent, body]) if varying else converted(count, type_)
        fixed = (each for each in atoms if each not in varying)
        terms.append(combined("mul", [number(coefficient, type_), *fixed, total], type_))
    return _expanded(combined("add", terms, type_))


def _separated(atom: Expr, name: str) -> list[Expr]:
    """An exponential, as the factor that has the variable and the factor that doesn't."""
    if not is_op(atom, "exp") or atom.type is not REAL:
        return [atom]
    fixed = {atoms: c for atoms, c in polynomial(atom.args[0]).items() if not any(name in names_in(a) for a in atoms)}
    parts = (written(fixed, REAL), tidy(sub(atom.args[0], written(fixed, REAL))))
    return [op("exp", part) for part in parts if polynomial(part)]


def converted(term: Expr, type_: Type) -> Expr:
    return term if term.type is type_ else Op(type_, "cast", (term,))
