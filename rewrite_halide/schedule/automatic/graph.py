"""What each Func computes and reads, and over what region, for arguments of a usual size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

from ...engine.direct import constant, plus
from ...interpreter import evaluate_each
from ...ir.definitions import BufferArgument, Definition, Function, Pipeline
from ...ir.nodes import TRUE, Call, CallKind, Const, Expr, Node, Op, Variable
from ...ir.operators import TAGS
from ...ir.traversal import children, fold, free_variables, walk
from ..accesses import calls_in, expressions_of, pure_dimensions
from ..fixed_loads import fixed_loads, with_variables
from ..inlining import MAX_WINDOW_POINTS
from ..target import Target
from .forms import Form, Forms, Range
from .machine import instructions

SIDE = 2048
MOST_CHANNELS = 4
_FEW = 8  # an unknown side of a window, or of a dimension past the second
_LONG = 32
_LARGEST_BLOCK = 64

Point = tuple[Form, ...]
Region = tuple[Range, ...]


class Role(Enum):
    """In a reduction that was factored along its lanes."""

    PLAIN = auto()
    PARTS = auto()  # partial results, for each lane of each core
    LANES = auto()  # partial results in one vector, whose dimension is the last
    MERGE = auto()  # the Func that adds up those lanes


class Read(NamedTuple):
    target: str
    element: int  # of a Tuple
    bits: int
    point: Point


class Work(NamedTuple):
    """The operators of a definition that depend on one set of variables."""

    variables: frozenset[str]
    operators: int
    instructions: float
    bits: float  # summed over the instructions


@dataclass(frozen=True, eq=False)
class Body:
    """One definition."""

    definition: Definition
    pure: tuple[str, ...]
    domain: dict[str, Form]  # each RVar as a range of offsets
    store: Point
    reads: tuple[Read, ...]  # of other Funcs, and of images
    work: tuple[Work, ...]
    widest: int  # in bits
    has_floats: bool
    tagged: frozenset[str]  # the variables under a `likely`
    computed_with: frozenset[str]  # those that are used other than as coordinates

    @cached_property
    def steps(self) -> float:
        return prod(form.offset.size for form in self.domain.values())


@dataclass(frozen=True)
class Layout:
    region: Region
    dense: int | None  # the dimension that vectors lie along
    strides: Mapping[int, int]  # those that are known


@dataclass(frozen=True)
class Profile:
    function: Function
    bodies: tuple[Body, ...]
    layout: Layout
    role: Role

    @cached_property
    def sizes(self) -> dict[str, float]:
        return {var: span.size for var, span in zip(self.function.vars, self.layout.region, strict=True)}

    @cached_property
    def bits(self) -> int:
        return sum(max(type_.bits, 8) for type_ in self.function.types)

    @property
    def dense_var(self) -> str | None:
        return None if self.layout.dense is None else self.function.vars[self.layout.dense]

    @cached_property
    def needs_storage(self) -> bool:
        """Whether its points depend on each other, or its lanes would part at a predicate."""
        pure = set(self.function.vars) - {self.dense_var if self.role is Role.LANES else None}
        tested = {v.name for body in self.bodies for v in free_variables(body.definition.predicate)}
        return (
            len(pure_dimensions(self.function)) < len(self.function.vars)
            or bool(pure & tested)
            or self.role is Role.PARTS
            or (self.function.has_undef and bool(self.bodies[1:]))  # an output's updates start from its buffer
        )

    @cached_property
    def is_looped(self) -> bool:
        """Whether it keeps its reduction loops when it is inlined."""
        updates = self.bodies[1:]
        is_open = any(form.is_guess for body in updates for form in body.domain.values())
        is_guarded = any(body.definition.predicate is not TRUE for body in updates)
        is_long = sum(body.steps for body in updates) > MAX_WINDOW_POINTS
        return is_open or is_guarded or is_long or self.role is not Role.PLAIN


def volume(region: Iterable[Range]) -> float:
    return prod(span.size for span in region)


class Graph:
    """`factored` has the role of some Funcs, and the Var to vectorize if it has one.

    `origins` has the RVar that each variable which factoring made comes from.
    """

    def __init__(
        self, pipeline: Pipeline, target: Target, factored: Mapping[str, tuple[Role, str]], origins: Mapping[str, str]
    ) -> None:
        self._origins = origins
        self._target, self._shapes, self._factored = target, dict(target.shapes or ()), factored
        self.outputs = tuple(output.name for output in pipeline.outputs)
        self.layouts = {image.name: self._buffer_layout(image, {}, SIDE) for image in pipeline.images}
        self.images = frozenset(self.layouts)
        self._loads = fixed_loads(pipeline)
        # The other variables that no loop changes are Params, or loads that serve as such.
        self._shape_parts = {
            part(d): (buffer.name, d if part == buffer.extent else None)
            for buffer in (*pipeline.images, *pipeline.output_buffers)
            for part, d in product((buffer.min, buffer.extent, buffer.stride), range(buffer.dimensions))
        }
        reads = self._survey(pipeline, SIDE)
        # Where a point of the output stands for a block of an input, it is the input that has the usual size.
        sides = [span.size for name in self.images for box in reads[name] if box[1:] for span in box]
        is_picture = any(output.vars[1:] for output in pipeline.outputs)
        if SIDE * 2 < (longest := max(sides, default=0)) <= SIDE * _LARGEST_BLOCK and is_picture:
            self._survey(pipeline, SIDE // round(longest / SIDE))
        self.readers: dict[str, dict[str, None]] = defaultdict(dict)
        for name, profile in self.profiles.items():
            for read in (read for body in profile.bodies for read in body.reads):
                self.readers[read.target][name] = None
        # What the output overwrites must be read by the very store that does so, so its readers get no storage.
        self.near_overwritten = {image.name for image in [target.overwritten(pipeline)] if image}
        for name in (*self.images, *self.profiles):
            self.near_overwritten.update(self.readers[name] if name in self.near_overwritten else ())

    def _survey(self, pipeline: Pipeline, side: int) -> Mapping[str, list[Region]]:
        """Profile each Func, from outputs of this side back. Gives what is read of the images."""
        given = {output.name: self._output_layout(output, side) for output in pipeline.outputs}
        self._buffers = self.layouts | {output.buffers[0].name: given[output.name] for output in pipeline.outputs}
        needs: dict[str, list[Region]] = defaultdict(list)
        profiles = []
        for function in reversed(pipeline.functions):
            boxes, layout = needs.pop(function.name, []), given.get(function.name)
            profile = self._profile(function, layout.region if layout else _hull(boxes), layout)
            profiles.append(profile)
            self.layouts[function.name] = profile.layout
            for body in profile.bodies:
                ranges = _ranges(function, profile.layout.region, body.domain)
                for read in body.reads:
                    needs[read.target].append(tuple(form.over(ranges) for form in read.point))
        self.profiles = {profile.function.name: profile for profile in reversed(profiles)}  # producers first
        return needs

    def _buffer_layout(self, buffer: BufferArgument, extents: Mapping[int, int], side: int) -> Layout:
        dimensions = range(buffer.dimensions)
        strides = {d: stride for d in dimensions if (stride := self._target.stride(buffer.name, d))}
        names = ((d, name) for d in dimensions for name in (f"{buffer.name}.least.{d}", buffer.extent(d).name))
        known = {d: self._shapes[name] for d, name in names if name in self._shapes} | dict(extents)
        order = sorted(dimensions, key=lambda d: strides.get(d, SIDE))
        if len(strides) > 1:  # interleaved channels
            known.setdefault(order[0], strides[order[1]])
        sides = [d for d in order if known.get(d, SIDE) > MOST_CHANNELS]
        usual = dict.fromkeys(sides[:2], side * side if buffer.dimensions == 1 else side)
        region = tuple(Range(0, max((usual | known).get(d, _FEW), 1) - 1) for d in dimensions)
        return Layout(region, sides[0] if sides else None, strides)

    def _output_layout(self, output: Function, side: int) -> Layout:
        bounded = {bound.var: constant(bound.extent) for bound in output.schedule.bounds}
        sizes = dict(output.schedule.estimates) | {var: size for var, size in bounded.items() if size}
        return self._buffer_layout(output.buffers[0], {output.vars.index(var): n for var, n in sizes.items()}, side)

    def _profile(self, function: Function, region: Region, given: Layout | None) -> Profile:
        stages = zip(function.stages, with_variables(function, self._loads).stages, strict=True)
        bodies = tuple(self._body(function, written, stage, region) for written, stage in stages)
        stored = [tuple(form.over(_ranges(function, region, b.domain)) for form in b.store) for b in bodies]
        role, lanes = self._factored.get(function.name, (Role.PLAIN, ""))
        if given and bodies[1:]:  # an output is about as large as what its updates reach
            region = _hull(stored[1:])
        elif bodies[1:]:
            region = _hull(stored)
        if given:
            is_long = given.dense is not None and region[given.dense].size > MOST_CHANNELS
            return Profile(function, bodies, Layout(region, given.dense if is_long else None, given.strides), role)
        sizes = [span.size for span in region]
        choices = [d for least in (_LONG, MOST_CHANNELS + 1) for d, size in enumerate(sizes) if size >= least]
        choices = [function.vars.index(lanes)] if lanes else choices
        layout = Layout(region, next(iter(choices), None), dict.fromkeys(choices[:1], 1))
        return Profile(function, bodies, layout, role)

    def _body(self, function: Function, written: Definition, stage: Definition, region: Region) -> Body:
        pure = tuple(function.vars[d] for d in sorted(pure_dimensions(function, stage)))
        calls = calls_in(expressions_of(stage))
        domain = self._domain(stage, pure, calls)
        ranges = _ranges(function, region, domain)
        forms = Forms(ranges, self._fixed_range)
        reads = tuple(
            Read(call.name, call.value_index, max(call.type.bits, 8), tuple(map(forms.of, call.args)))
            for call in calls
            if call.name != function.name
        )

        def computed(node: Node) -> Sequence[Node]:
            """A regular coordinate costs nothing: it becomes a part of an address."""
            if not isinstance(node, Call) or node.kind is CallKind.INTRINSIC:
                return children(node)
            return [arg for arg in node.args if forms.of(arg).scattered]

        free: dict[Node, frozenset[str]] = {}

        def own(node: Node) -> frozenset[str]:
            return frozenset([node.name] if isinstance(node, Variable) and node.name in ranges else ())

        def variables(node: Node) -> frozenset[str]:
            return fold(node, lambda part, below: own(part).union(*below), free)

        scatters = [arg for arg in stage.args if forms.of(arg).scattered]
        nodes = list(walk(stage.predicate, *stage.values, *scatters, below=computed))
        groups: dict[frozenset[str], list[tuple[float, int]]] = defaultdict(list)
        for node in nodes:
            if isinstance(node, Op):
                groups[variables(node)].append((instructions(node), max(node.type.bits, node.args[-1].type.bits, 8)))
        work = tuple(
            Work(used, len(ops), sum(count for count, _ in ops), sum(count * bits for count, bits in ops))
            for used, ops in groups.items()
            if used
        )
        tags = [node for node in walk(*expressions_of(stage)) if isinstance(node, Op) and node.op in TAGS]
        return Body(
            written,
            pure,
            domain,
            tuple(map(forms.of, stage.args)),
            reads,
            work,
            max(node.type.bits for node in nodes if isinstance(node, Expr)),
            any(node.type.is_float for node in nodes if isinstance(node, Expr)),
            frozenset[str]().union(*map(variables, tags)),
            frozenset(node.name for node in nodes if isinstance(node, Variable)),
        )

    def _domain(self, stage: Definition, pure: Sequence[str], calls: Sequence[Call]) -> dict[str, Form]:
        """An RVar of unknown extent is a window's if it is added to a Var, and otherwise spans an image."""
        if not stage.domain:
            return {}
        coordinates = [arg for call in calls for arg in call.args if not calls_in([arg])]
        used = [{variable.name for variable in free_variables(arg)} for arg in coordinates]
        own = [var for var in pure if var not in self._origins]
        in_windows = set[str]().union(*(names for names in used if names.intersection(own)))
        domain = {}
        for variable in stage.domain:
            is_window, is_alone = (
                variable.name in in_windows,
                not own and len({self._origins.get(v.name, v.name) for v in stage.domain}) == 1,
            )
            param = SIDE * SIDE if is_alone else SIDE
            low, extent = (
                self._value(end, _FEW if is_window else param, is_window) for end in (variable.min, variable.extent)
            )
            is_guess = not isinstance(plus(variable.extent, 0), Const)
            offset = Range(low, low + max(extent, _FEW if is_guess else 1) - 1)
            domain[variable.name] = Form(offset=offset, is_guess=is_guess, identity=hash(variable))
        return domain

    def _value(self, expr: Expr, param: int, is_small: bool) -> int:
        if isinstance(expr, Const):
            return int(expr.value)
        values = {
            each.name: param if is_small or each not in self._shape_parts else int(self._fixed_range(each).low)
            for each in free_variables(expr)
        }
        value, overflowed = evaluate_each(expr, values)
        return param if overflowed else min(max(int(value), -SIDE * SIDE), SIDE * SIDE)

    def _fixed_range(self, variable: Variable) -> Range:
        if variable not in self._shape_parts:
            return Range(0, SIDE)
        buffer, dimension = self._shape_parts[variable]
        layout = self._buffers.get(buffer)
        size = layout.region[dimension].size if layout and dimension is not None else 0
        return Range(size, size)


def _hull(boxes: Iterable[Region]) -> Region:
    return tuple(Range(min(s.low for s in axis), max(s.high for s in axis)) for axis in zip(*boxes, strict=True))


def _ranges(function: Function, region: Region, domain: Mapping[str, Form]) -> dict[str, Range]:
    return dict(zip(function.vars, region, strict=True)) | {name: form.offset for name, form in domain.items()}
