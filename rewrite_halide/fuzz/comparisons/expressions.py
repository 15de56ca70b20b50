"""Compares the interpreter's values of many expressions with the simplifier, the prover, bounds and the device."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ... import backend
from ...check.smt.bits import APPROXIMATE
from ...engine import Engine, Limits
from ...frontend.language.values import element_type
from ...interpreter import evaluate_each
from ...ir import build, traversal
from ...ir.buffers import Array, HostBuffer
from ...ir.contents import buffers_written
from ...ir.definitions import BufferArgument, Program
from ...ir.errors import HalideError
from ...ir.nodes import TRUE, Const, Expr, Op, Variable
from ...ir.printer import to_infix, to_text
from ...ir.types import BOOL
from ...rules.library import builtin_rules
from ..cases import Mismatch, Setup, Step, are_close, keywords, same_bits
from ..drafts import Draft, Source
from ..spelling import UNSPELLABLE, spelled, spelled_list
from .ends import ends_at
from .kernels import Tabulation
from .pipelines import Manner, PipelineCase
from .posing import NO_POSING, Posing, posing_device
from .script_cuts import without_unused

_LIMITS = Limits(nodes=10_000)  # a few hopeless proofs would otherwise take most of the time
_MOST_WITH_ENDS = 100
_MOST_ON_DEVICE = 60  # in one kernel, whose build time grows faster than its length


@dataclass(frozen=True, eq=False)
class ExpressionsCase:
    exprs: tuple[Expr, ...]
    points: Mapping[str, Array]  # each variable's values, in arrays of one length
    assume: Expr = TRUE
    lanes: int = 0  # on the device, or 0 to leave that out
    fast_math: bool = False
    posing: Posing = NO_POSING

    @property
    def _count(self) -> int:
        return max(map(len, self.points.values()), default=1)

    def compare(self, setup: Setup, wanted: str = "") -> Iterator[Step]:
        yield Step("the interpreter", len(self.exprs))
        assumed, overflows = self._evaluated(self.assume)
        truths = {expr: self._truth(expr) for expr in self.exprs}

        def require(expr: Expr, is_right: Array | bool, claim: str) -> None:
            value, is_excluded = truths[expr]
            if len(wrong := np.flatnonzero(~np.asarray(is_right) & assumed & ~overflows & ~is_excluded)):
                culprit = self._only([expr], wrong[:1])
                at = ", ".join(f"{name} = {values[0]}" for name, values in culprit.points.items())
                raise Mismatch(
                    f"{to_infix(expr)} is {value[wrong[0]]}{f' at {at}' * bool(at)}, but {claim}", culprit=culprit
                )

        agree = are_close if self.fast_math else same_bits
        rules = [*builtin_rules(), *setup.added_rules()]
        engine = Engine(rules, fast_math=self.fast_math, without=setup.without, limits=_LIMITS)
        conditions = [expr for expr in self.exprs if expr.type == BOOL]
        integers = [expr for expr in self.exprs if expr.type.is_integer]
        try:
            yield Step("the simplifier", len(self.exprs))
            for expr, simple in zip(self.exprs, engine.simplify_all(self.exprs, self.assume), strict=True):
                if simple is not expr:
                    value, overflowed = self._evaluated(simple)
                    require(expr, ~overflowed, f"simplifies to {to_infix(simple)}, which overflows")
                    require(expr, agree(value, truths[expr][0]), f"simplifies to {to_infix(simple)}")
            yield Step("the prover", len(conditions))
            for expr, verdict in zip(conditions, engine.prove_all(conditions, self.assume), strict=True):
                require(expr, verdict is None or truths[expr][0] == verdict, f"is proved {verdict}")
            yield Step("constant bounds", len(integers))
            for expr, (low, high) in zip(integers, engine.constant_bounds(integers, self.assume), strict=True):
                require(expr, low is None or truths[expr][0] >= low, f"is said to be at least {low}")
                require(expr, high is None or truths[expr][0] <= high, f"is said to be at most {high}")
            numbers = [expr for expr in self.exprs[:_MOST_WITH_ENDS] if is_exact(expr)]
            yield Step("symbolic bounds", len(numbers))
            with engine.reading_directly():
                for expr in numbers:
                    for is_high, end, is_unknown in ends_at(expr, self.points):
                        is_outside = truths[expr][0] > end if is_high else truths[expr][0] < end
                        require(expr, ~is_outside | is_unknown, f"is {'above' if is_high else 'below'} its bounds")
            if self.lanes:
                exact = [expr for expr in self.exprs if is_exact(expr)][:_MOST_ON_DEVICE]
                yield Step("the device", len(exact))
                for expr, value in zip(exact, self._on_device(exact, engine), strict=True):
                    require(expr, agree(value, truths[expr][0]), "the device gives another value")
        except HalideError as error:
            raise Mismatch.of(error) from error

    def _evaluated(self, expr: Expr) -> tuple[Array, Array]:
        value, overflowed = evaluate_each(expr, self.points)
        return np.resize(value, self._count), np.broadcast_to(overflowed, self._count)

    def _truth(self, expr: Expr) -> tuple[Array, Array]:
        """The values, and the points outside the contract: for fast math, also any with an inf or a NaN."""
        value, is_excluded = self._evaluated(expr)
        for part in traversal.walk(expr) if self.fast_math else ():
            is_excluded = is_excluded | ~np.isfinite(self._evaluated(cast(Expr, part))[0])
        return value, is_excluded

    def _on_device(self, exprs: Sequence[Expr], engine: Engine) -> list[Array]:
        if not exprs:
            return []
        count = -(-self._count // self.lanes) * self.lanes
        device, points = posing_device(self.posing), {name: np.resize(v, count) for name, v in self.points.items()}
        table = Tabulation(exprs, points, count, self.lanes, engine.on(device.kind))
        written = buffers_written(table.body)
        arguments = [BufferArgument(name, element_type(array.dtype), 1) for name, array in table.arrays.items()]
        inputs, outputs = (tuple(a for a in arguments if (a.name in written) == side) for side in (False, True))
        executable = backend.build(Program("expressions", inputs, outputs, (), table.body), device)
        executable.run({name: HostBuffer(array, (0,)) for name, array in table.arrays.items()})
        return [values[: self._count, 0] for values in table.values(table.arrays)]

    def _only(self, exprs: Sequence[Expr], points: Array | slice = slice(None)) -> ExpressionsCase:
        names = {node.name for node in traversal.walk(self.assume, *exprs) if isinstance(node, Variable)}
        kept = {name: values[points] for name, values in self.points.items() if name in names}
        return replace(self, exprs=tuple(exprs), points=kept)

    def smaller(self) -> Iterator[ExpressionsCase]:
        if self.assume is not TRUE:
            yield replace(self, assume=TRUE)
        if self.lanes > 1:
            yield replace(self, lanes=1)
        yield from (replace(self, posing=posing) for posing in self.posing.plainer())
        size = len(self.exprs) // 2
        while size:
            for start in range(0, len(self.exprs), size):
                yield self._only(self.exprs[:start] + self.exprs[start + size :])
            size //= 2
        if self._count > 1:
            yield self._only(self.exprs, slice(self._count // 2))
            yield self._only(self.exprs, slice(self._count // 2, None))
        for index, expr in enumerate(self.exprs):
            for cut in self._cuts(traversal.inline_lets(expr)):
                yield self._only([*self.exprs[:index], cut, *self.exprs[index + 1 :]])

    def _cuts(self, expr: Expr) -> Iterator[Expr]:
        """Its parts, then itself with one operator replaced by an operand or by its value."""
        *parts, _ = operators = [node for node in traversal.walk(expr) if isinstance(node, Op)] or [cast(Op, expr)]
        yield from parts
        for node in operators[::-1] if isinstance(expr, Op) else ():
            value = build.const(node.type, self._evaluated(node)[0][0].item())
            for new in (*(arg for arg in node.args if arg.type == node.type), value):
                if not isinstance(cut := traversal.replace(expr, {node: new}), Const):
                    yield cut

    def as_pipeline(self) -> PipelineCase | None:
        """A Func of x that computes the one expression at point x."""
        (expr, *others), draft = self.exprs, Draft()
        operators = {node.op for node in traversal.walk(expr) if isinstance(node, Op)}
        if others or self.assume is not TRUE or operators & set(UNSPELLABLE):
            return None

        def leaf(variable: Variable) -> str:
            array = f"np.array({spelled_list(self.points[variable.name])}, {variable.type.dtype!r})"
            return f"{draft.declare('b', f'hl.Buffer({array})')}[x]"

        value = spelled(expr, leaf)
        draft.funcs, draft.region = (
            [Source(draft.declare("f", "hl.Func(NAME)"), (expr.type,), 1)],
            [(0, self._count)],
        )
        draft.lines.append(f"{draft.funcs[0].name}[x] = {value}")
        manner = Manner(fast_math=self.fast_math, approximate=not is_exact(expr))
        return PipelineCase(without_unused(draft.source()), manner, self.posing)

    def script(self, setup: Setup) -> str:
        points = ", ".join(f"{name!r}: {spelled_list(values)}" for name, values in self.points.items())
        options = keywords(
            assume=to_text(self.assume) * (self.assume is not TRUE),
            lanes=self.lanes,
            fast_math=self.fast_math,
            rules=list(setup.rules),
            without=list(setup.without),
            **self.posing._asdict(),
        )
        call = f"check_expressions({list(map(to_text, self.exprs))!r}, {{{points}}}{options})"
        return f"import numpy as np\n\nfrom rewrite_halide.fuzz import check_expressions\n\n{call}\n"


def is_exact(*exprs: Expr) -> bool:
    """Whether every device gives the same bits."""
    return not any(isinstance(node, Op) and node.op in APPROXIMATE for node in traversal.walk(*exprs))
