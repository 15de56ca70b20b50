"""Which Funcs can be stored, and how much each then computes in a usual run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import inf, prod

from ...engine.direct import Bounds
from ...ir import build, limits
from ...ir.definitions import BufferArgument, Function, Pipeline
from ...ir.nodes import Expr
from ...ir.schedule import ROOT
from ...ir.traversal import count_nodes, inline_lets
from ...ir.types import I32
from ..accesses import Access, accesses_of, map_function, needed_by, pure_dimensions
from ..fixed_loads import as_params
from ..inlining import inline_functions
from ..target import Target
from .coordinates import addresses, fills_a_box, skewed, value_bounds
from .usual import UsualValues

_MOST_BYTES = 1 << 30  # for a Func with many times the points of any buffer
_SPARSE = 8  # points of its box for each read, above which a Func is sparse
_SMALL_TABLE = 1 << 16  # points, which are stored however few are read
_LARGEST_SPARSE = 4000  # nodes that inlining a sparse or a huge Func may make
_MANY_FUNCS = 64
_LINKED_NODES = 128

_Span = tuple[float, float]  # an end without a bound is infinite


@dataclass
class Entry:
    function: Function
    is_stored: bool = False
    sizes: dict[str, float] = field(default_factory=dict)  # of its box
    points: list[float] = field(default_factory=list)  # that each stage computes, across its Vars
    steps: list[float] = field(default_factory=list)  # of each stage's domain

    @property
    def bytes(self) -> float:
        return prod(self.sizes.values()) * sum(max(type_.bits // 8, 1) for type_ in self.function.types)


@dataclass
class _Demand:
    """What the readers of a Func ask of it."""

    boxes: list[Sequence[_Span]] = field(default_factory=list)
    loads: float = 0
    copies: int = 0  # at least as many as there would be of its body, were it inlined
    reads: dict[tuple[str, int], list[Access]] = field(default_factory=lambda: defaultdict(list))  # by stage


class Census:
    """`entries` has consumers first. It lacks the Funcs that only give coordinates, which are inlined.

    With `is_sparing`, a Func is stored only if its points depend on each other.
    """

    def __init__(self, pipeline: Pipeline, target: Target, is_sparing: bool = False) -> None:
        self.usual, self._is_sparing = UsualValues(pipeline, target), is_sparing
        pipeline = replace(pipeline, functions=tuple(map_function(f, inline_lets) for f in pipeline.functions))
        self._pipeline = pipeline = as_params(pipeline)[0]
        self._values = value_bounds(pipeline)
        self.addresses = addresses(pipeline, self._values)
        if self.addresses:
            pipeline = _with_inlined(pipeline, self.addresses)
            self._values = value_bounds(pipeline)
        self._accesses = {f.name: [accesses_of(f.name, stage) for stage in f.stages] for f in pipeline.functions}
        self._reads = {name: [each for stage in stages for each in stage] for name, stages in self._accesses.items()}
        self._skewed = skewed(pipeline.functions, self._reads, self._values)
        # What the output overwrites must be read by the very store that does so, so its readers get no storage.
        self._near_overwritten = {image.name for image in [target.overwritten(pipeline)] if image}
        for name, reads in self._reads.items() if self._near_overwritten else ():
            self._near_overwritten.update(name for read in reads if read.target in self._near_overwritten)
        self._images: list[tuple[Mapping[str, _Span], list[Access]]] = []  # what each stage reads, over what ranges
        self._demands: dict[str, _Demand] = defaultdict(_Demand)
        self._boxed: set[str] = set()  # those whose boxes have no corner that is not needed
        self._linked: dict[str, int] = {}  # the nodes that a run of inlined pointwise Funcs has, up to each
        buffers = (*pipeline.images, *pipeline.output_buffers)
        self._largest_buffer = max(_volume(self._box_of(buffer)) for buffer in buffers)
        self.entries: dict[str, Entry] = {}
        self.outputs = {output.name for output in pipeline.outputs}
        for output in pipeline.outputs:
            self._demands[output.name].boxes.append(self._box_of(output.buffers[0]))
        for function in reversed(pipeline.functions):
            if function.name in self._demands:
                self._enter(function, self._demands[function.name])

    @property
    def unstorable(self) -> set[str]:
        """The Funcs whose boxes have no bounds, or would read more of an image than the outputs need."""
        unbounded = {
            name for name, entry in self.entries.items() if not max(entry.sizes.values(), default=0) <= I32.highest
        }
        return unbounded | (self._skewed - self._boxed)

    def without_addresses(self, pipeline: Pipeline) -> Pipeline:
        """Its pipeline with just the Funcs that it has entries for, and no lets."""
        needed = needed_by(pipeline.outputs, pipeline.functions)  # a constant may have taken away the last read of one
        pipeline = replace(pipeline, functions=tuple(map_function(f, inline_lets) for f in needed))
        return _with_inlined(pipeline, self.addresses) if self.addresses else pipeline

    def reads_within(self, other: Census) -> bool:
        """Whether it reads each image only inside the box that another pipeline does."""
        return all(
            name in other._image_boxes and _hull([box, other._image_boxes[name]]) == other._image_boxes[name]
            for name, box in self._image_boxes.items()
        )

    @cached_property
    def _image_boxes(self) -> dict[str, list[_Span]]:
        boxes = defaultdict(list)
        for access, box in (each for spans, accesses in self._images for each in self._boxes(spans, accesses)):
            boxes[access.target].append(box)
        return {name: _hull(each) for name, each in boxes.items()}

    def _box_of(self, buffer: BufferArgument) -> list[_Span]:
        return [self._span(buffer.min(d), buffer.extent(d)) for d in range(buffer.dimensions)]

    def _span(self, start: Expr, extent: Expr) -> _Span:
        low = float(self.usual.of(start))
        return low, low + float(self.usual.of(extent)) - 1

    def _enter(self, function: Function, demand: _Demand) -> None:
        name, box = function.name, _hull(demand.boxes)
        for bound in function.schedule.bounds if _volume(box) < inf else ():  # one is checked against what is needed
            d = function.vars.index(bound.var)
            box[d] = self._span(bound.min or _as_end(box[d][0]) or build.i32(0), bound.extent)
        reached = []
        for index, stage in reversed([*enumerate(function.stages)]):
            pure = pure_dimensions(function, stage)
            domain = {rvar.name: self._span(rvar.min, rvar.extent) for rvar in stage.domain}
            spans, accesses = {function.vars[d]: box[d] for d in pure} | domain, self._accesses[name][index]
            self._images.append((spans, [each for each in accesses if each.target not in self._accesses]))
            boxes = self._boxes(spans, [each for each in accesses if each.target in self._accesses])
            wider = _hull([box, *(each for access, each in boxes if access.target == name)])
            reached.append((index, _volume(box[d] for d in pure), _volume(domain.values()), boxes))
            box = [box[d] if d in pure else wider[d] for d in range(len(box))]
        entry = self.entries[name] = Entry(function)
        entry.sizes = {var: _volume([span]) for var, span in zip(function.vars, box, strict=True)}
        if function.name in self.outputs or self._is_boxed(demand):
            self._boxed.add(name)
        entry.is_stored = self._is_stored(entry, demand)
        for index, points, steps, boxes in reversed(reached):
            entry.points.append(points if entry.is_stored else demand.loads)
            entry.steps.append(steps)
            for access, each in boxes:
                if access.target != name and access.target in self._accesses:
                    asked = self._demands[access.target]
                    asked.boxes.append(each)
                    asked.loads += entry.points[-1] * steps
                    asked.copies += 1 if entry.is_stored else demand.copies
                    asked.reads[name, index].append(access)

    def _boxes(self, spans: Mapping[str, _Span], accesses: Sequence[Access]) -> list[tuple[Access, list[_Span]]]:
        ranges = {build.variable(var): (_as_end(low), _as_end(high)) for var, (low, high) in spans.items()}
        bounds = cache(lambda limits: Bounds(ranges, limits, self._values))  # type: ignore[arg-type]

        def span(access: Access, arg: Expr) -> _Span:
            low, high, _ = bounds(access.limits).of(arg)
            return float(self.usual.of(low)) if low else -inf, float(self.usual.of(high)) if high else inf

        return [(each, [span(each, arg) for arg in each.args]) for each in accesses]

    def _is_boxed(self, demand: _Demand) -> bool:
        ((reader, _), reads), *others = demand.reads.items()
        return not others and (reader in self._boxed or reader not in self._skewed) and fills_a_box(reads)

    def _is_stored(self, entry: Entry, demand: _Demand) -> bool:
        function, name, volume = entry.function, entry.function.name, prod(entry.sizes.values())
        if function.name in self.outputs:
            return True
        if name in self._pipeline.kept:
            return function.schedule.compute_at is not None
        if not volume < inf or name in self._near_overwritten:
            return False
        if len(pure_dimensions(function)) < len(function.vars):  # each use would compute much of it
            return volume <= I32.highest
        nodes = count_nodes(*(expr for stage in function.stages for expr in stage.expressions))
        if self._is_sparing or volume > I32.highest:
            return False
        if name in self._skewed and name not in self._boxed:
            return nodes * demand.copies > limits.MAX_NODES
        is_huge = entry.bytes > _MOST_BYTES and volume > _SPARSE * self._largest_buffer
        if is_huge or volume > max(_SPARSE * demand.loads, _SMALL_TABLE):
            return nodes * demand.copies > _LARGEST_SPARSE
        return not self._is_linked(function, nodes, demand)

    def _is_linked(self, function: Function, nodes: int, demand: _Demand) -> bool:
        """In a long pipeline, a run of pointwise Funcs shares one kernel: each kernel takes its time to compile."""
        if len(self._accesses) <= _MANY_FUNCS or function.stages[1:] or len(demand.reads) > 1:
            return False
        (((reader, stage), reads),) = demand.reads.items()
        nodes += self._linked.get(reader, 0)
        if stage or nodes > _LINKED_NODES or any(r.args != self.entries[reader].function.stages[0].args for r in reads):
            return False
        self._linked[function.name] = nodes
        return True


def _with_inlined(pipeline: Pipeline, names: set[str]) -> Pipeline:
    given = {function.name: function.schedule for function in pipeline.functions}
    placed = (
        f if f.name in names else replace(f, schedule=replace(f.schedule, compute_at=ROOT)) for f in pipeline.functions
    )
    left = inline_functions(replace(pipeline, functions=tuple(placed))).functions
    return replace(pipeline, functions=tuple(replace(f, schedule=given[f.name]) for f in left))


def _as_end(value: float) -> Expr | None:
    return build.i32(int(value)) if abs(value) < I32.highest // 2 else None


def _hull(boxes: Iterable[Sequence[_Span]]) -> list[_Span]:
    return [(min(low for low, _ in spans), max(high for _, high in spans)) for spans in zip(*boxes, strict=True)]


def _volume(spans: Iterable[_Span]) -> float:
    return prod(max(high - low + 1, 0) for low, high in spans)
