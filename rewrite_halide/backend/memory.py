"""Reading and writing buffers: dense, clamped, scattered and masked."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir.types import I64, U8, Type
from .dialect import C
from .terms import Precedence, Term, c_type

_NARROWEST_CALLED_GATHER = 16

_GATHER = """\
{inline} {vector} {name}(const {space} {element} *from, {indices} index) {{
    return ({vector})({each_lane});
}}"""
# A call compiles sooner than so many loads. Near a mirrored or tiled edge, most vectors are consecutive after all.
_WIDE_GATHER = """\
static __attribute__((noinline))
{vector} {name}(const {space} {element} *from, {indices} index) {{
    union {{ {vector} all; {element} lane[{lanes}]; }} values;
    union {{ {indices} all; {index} lane[{lanes}]; }} indices = {{index}};
    u{index} gaps = 0;
    for (uint i = 0; i < {lanes}; i++) gaps |= (u{index})indices.lane[i] - i - indices.lane[0];
    if (!gaps) return *(const {space} {unaligned} *)&from[indices.lane[0]];
    for (int i = 0; i < {lanes}; i++) values.lane[i] = from[indices.lane[i]];
    return values.all;
}}"""
_CLAMPED_LOAD = """\
static __attribute__((noinline))
{vector} {name}_edge(const {space} {element} *from, long start, long first, long last) {{
    union {{ {vector} all; {element} lane[{lanes}]; }} values;
    for (long i = 0, at = start; i < {lanes}; i++, at++)
        values.lane[i] = from[at < first ? first : at < last ? at : last];
    return values.all;
}}

{inline} {vector} {name}(const {space} {element} *from, long row, long start, long first, long last) {{
    if (last - first == {lanes} - 1) return *(const {space} {unaligned} *)&from[row + first];
    return {name}_edge(from, row + start, row + first, row + last);
}}"""
# These are loops, and stay calls: a branch for each lane of each access takes seconds to compile.
_MASKED_LOAD = """\
static __attribute__((noinline))
{vector} {name}(const {space} {element} *from, {indices} index, {masks} mask) {{
    union {{ {vector} all; {element} lane[{lanes}]; }} values;
    union {{ {indices} all; {index} lane[{lanes}]; }} indices = {{index}};
    union {{ {masks} all; {mask} lane[{lanes}]; }} masks = {{mask}};
    for (int i = 0; i < {lanes}; i++) values.lane[i] = masks.lane[i] ? from[indices.lane[i]] : 0;
    return values.all;
}}"""
_MASKED_STORE = """\
static __attribute__((noinline))
void {name}({space} {element} *to, {indices} index, {masks} mask, {vector} value) {{
    union {{ {vector} all; {element} lane[{lanes}]; }} values = {{value}};
    union {{ {indices} all; {index} lane[{lanes}]; }} indices = {{index}};
    union {{ {masks} all; {mask} lane[{lanes}]; }} masks = {{mask}};
    for (int i = 0; i < {lanes}; i++) if (masks.lane[i]) to[indices.lane[i]] = values.lane[i];
}}"""


def stored_as(type_: Type) -> Type:
    """The element type in memory."""
    return U8 if type_.is_bool else type_.element


@dataclass(frozen=True)
class Pointer:
    """A buffer as a kernel sees it. Stores are statements, which are spelt as terms too."""

    identifier: str
    element: Type
    space: str = "__global"

    def load(self, c: C, index: Term, lanes: int = 1) -> Term:
        """Consecutive elements."""
        type_ = self.element.with_lanes(lanes)
        c.name(type_)
        if lanes == 1:
            return Term(type_, f"{self.identifier}[{{}}]", (index,))
        if c.dialect.native:
            pointer = f"({self.space} {c.unaligned(type_)} *)&{self.identifier}[{{}}]"
            return Term(type_, f"*{pointer}", (index,), Precedence.UNARY)
        return Term(type_, f"vload{lanes}(0, &{self.identifier}[{{}}])", (index,))

    def store(self, c: C, index: Term, value: Term) -> Term:
        lanes = value.type.lanes
        if lanes == 1 or c.dialect.native:
            return Term(value.type, f"{self.load(c, index, lanes).template} = {{}}", (index, value))
        return Term(value.type, f"vstore{lanes}({{}}, 0, &{self.identifier}[{{}}])", (value, index))

    def load_clamped(self, c: C, lanes: int, row: Term, start: Term, first: Term, last: Term) -> Term:
        """Lane i is the element at `row + clamp(start + i, first, last)`."""
        type_ = self.element.with_lanes(lanes)
        words = {"inline": c.inline(), "unaligned": c.unaligned(type_)}
        function = self._function(c, "clamped", _CLAMPED_LOAD, I64.with_lanes(lanes), **words)
        return Term(type_, f"{function}({self.identifier}, {{}}, {{}}, {{}}, {{}})", (row, start, first, last))

    def gather(self, c: C, index: Term) -> Term:
        type_ = self.element.with_lanes(index.type.lanes)
        if c.dialect.native and type_.lanes >= _NARROWEST_CALLED_GATHER and index.type.is_index:
            function = self._function(c, "gather", _WIDE_GATHER, index.type, unaligned=c.unaligned(type_))
        else:
            lanes = (c.lane(index, lane).template.format("index") for lane in range(type_.lanes))
            each_lane = ", ".join(f"from[{lane}]" for lane in lanes)
            function = self._function(c, "gather", _GATHER, index.type, inline=c.inline(), each_lane=each_lane)
        return Term(type_, f"{function}({self.identifier}, {{}})", (index,))

    def load_where(self, c: C, index: Term, mask: Term) -> Term:
        type_ = self.element.with_lanes(index.type.lanes)
        if not type_.is_vector:
            template = f"({c.name(type_)})({{}} ? {self.identifier}[{{}}] : 0)"
            return Term(type_, template, (mask, index), Precedence.UNARY, (Precedence.COMPARISON, Precedence.ANY))
        function = self._masked(c, "masked_load", _MASKED_LOAD, index.type, mask.type)
        return Term(type_, f"{function}({self.identifier}, {{}}, {{}})", (index, mask))

    def store_where(self, c: C, index: Term, mask: Term, value: Term) -> Term:
        if not value.type.is_vector:
            return Term(value.type, f"if ({{}}) {self.identifier}[{{}}] = {{}}", (mask, index, value))
        function = self._masked(c, "masked_store", _MASKED_STORE, index.type, mask.type)
        return Term(value.type, f"{function}({self.identifier}, {{}}, {{}}, {{}})", (index, mask, value))

    def _masked(self, c: C, verb: str, template: str, index: Type, mask: Type) -> str:
        return self._function(c, verb, template, index, masks=c.name(mask), mask=c.name(mask.element))

    def _function(self, c: C, verb: str, template: str, index: Type, **words: str) -> str:
        """Define a function on vectors of this buffer's elements, and give its name."""
        vector = self.element.with_lanes(index.lanes)
        space = "" if self.space == "__global" else self.space[1:]
        name = f"{verb}{space}_{c_type(vector)}" + f"_at_{c_type(index.element)}" * ("{index}" in template)
        types = {"vector": vector, "element": self.element, "indices": index, "index": index.element}
        words |= {key: c.name(type_) for key, type_ in types.items() if f"{{{key}}}" in template}
        c.definitions.setdefault(name, template.format(name=name, space=self.space, lanes=index.lanes, **words))
        return name
