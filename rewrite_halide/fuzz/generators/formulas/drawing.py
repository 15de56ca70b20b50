"""Puts steps together, and chooses the region, the runs and how they are compiled."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ....rules.language import Rule
from ...chance import Chance
from ...comparisons.formulas import Compiling, FormulaCase
from ...comparisons.posing import Posing
from ...comparisons.script_cuts import without_unused
from .sheet import Field, Numbers, Sheet, Term
from .steps import Steps

_VARS = ("x", "y", "c", "u", "v")
_FEW_POINTS = (1, 1, 2, 3, 5, 8)
# By rank: sizes at which a rewriting pays, and those at which a run gets a schedule that is fitted to it.
_SIDES, _LARGE_SIDES = ((33, 100, 257, 300), (9, 17, 33, 48, 70), (5, 9, 16)), ((17_000,), (130, 150, 260), (26,))
_MOST_TERMS = 4_000_000  # for the interpreter, in one run
_ON_DEVICE = 0.2  # the share that is compiled too, which takes ten times as long


def random_formula(chance: Chance, added: Sequence[Rule] = ()) -> FormulaCase:
    """The added rules play no part in what is drawn."""
    sheet = Sheet(chance)
    outputs = _outputs(sheet)
    size = chance.choices(("few", "some", "large"), (3, 5, 2))[0]
    region = _region(sheet, size)
    if size != "large" and chance.happens(0.6 if size == "few" else 0.2):
        sizes = [(0, chance.one_of(100, 1000, 2000) if d < 2 else 32) for d in range(sheet.rank)]
        sheet.lines += [f"{output}.set_estimates({sizes})" for output in outputs]
    sheet.finish(region)
    result = f"hl.Pipeline([{', '.join(outputs)}])" if outputs[1:] else outputs[0]
    last = f"return {result}, {region}, [{', '.join(_runs(sheet))}], [{', '.join(sheet.to_cut)}]"
    lines = ["def formula(hl):", *(f"{name} = hl.Var({name!r})" for name in _VARS), *filter(None, sheet.lines), last]
    candidate = _candidate(chance) if size != "large" or chance.happens(0.3) else None
    posing = Posing(as_gpu=chance.happens(0.12), as_standard=chance.happens(0.05))
    compiling = Compiling(sheet.is_real, candidate, chance.happens(_ON_DEVICE))
    return FormulaCase(without_unused("\n    ".join(lines)), compiling, posing)


def _outputs(sheet: Sheet) -> list[str]:
    chance, steps = sheet.chance, Steps(sheet)
    fields = [steps.draw(None)]
    for _ in range(chance.one_of(0, 0, 0, 0, 1, 1, 2 * (sheet.rank < 3))):
        if chance.happens(0.2):
            fields.append(steps.scaled(fields[-1]))
        fields.append(steps.draw(fields[-1]))
    if chance.happens(0.25):
        fields.append(steps.joined(chance.choice(fields), fields[-1]))
    if chance.happens(0.3):
        fields.append(steps.scaled(fields[-1]))
    outputs = [fields[-1], *chance.sample(fields[:-1], min(len(fields) - 1, chance.happens(0.15)))]
    return [(_on_a_floor(sheet, each) if sheet.numbers is Numbers.SIGNED else each).name for each in outputs]


def _on_a_floor(sheet: Sheet, field: Field) -> Field:
    """A sum that cancels has an error that is small only beside its terms."""
    floor = sheet.constant(field.reach.factor / 30)
    return sheet.stored(Term(f"hl.abs({field.read(sheet.vars)}) + {floor}", field.reach))


def _region(sheet: Sheet, size: str) -> list[tuple[int, int]]:
    chance = sheet.chance
    sides = {"few": _FEW_POINTS, "some": _SIDES[sheet.rank - 1], "large": _LARGE_SIDES[sheet.rank - 1]}[size]
    sizes = [chance.choice(sides if size != "some" or chance.happens(0.9) else _FEW_POINTS) for _ in sheet.vars]
    while prod(sizes) * sheet.taps > _MOST_TERMS:
        sizes[sizes.index(max(sizes))] = max(sizes) * 3 // 4
    is_moved = chance.happens(0.3)
    return [(chance.one_of(-9, -2, 1, 4, 25) * is_moved, each) for each in sizes]


def _runs(sheet: Sheet) -> list[str]:
    """The Params' values for each. One run has the largest, which the inputs are made for."""
    chance, runs = sheet.chance, [sheet.params]
    for _ in range(chance.one_of(0, 1, 1, 2) if sheet.params else 0):
        runs.append({name: chance.one_of(0, 0, -2, min(1, most), most // 2, most) for name, most in runs[0].items()})
    chance.shuffle(runs)
    return ["[" + ", ".join(f"({name}, {value})" for name, value in run.items()) + "]" for run in runs if run]


def _candidate(chance: Chance) -> int | None:
    """The later ones take five searches."""
    return chance.choices((None, 0, 1, 2, 4), (3, 20, 2, 1, 1))[0]
