"""Reading and writing buffers: dense, clamped, scattered and masked."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...ir.types import I64, U8, Type
from .dialect import C, signed
from .terms import Precedence, Term, Writer, c_type
from .transposes import from_runs, to_runs

_NARROWEST_CALLED_GATHER = 16


def stored_as(type_: Type) -> Type:
    """The element type in memory."""
    return U8 if type_.is_bool else type_.element


def _addresses(c: C, lanes: int, place: Mapping[str, Term]) -> list[Term]:
    """Of each lane, inside a function that takes an `index`, or a `first` and a `stride`."""
    own = {key: Term(arg.type, key) for key, arg in place.items()}
    if "index" in own:
        return [c.index_in(own["index"], lane) for lane in range(lanes)]
    return [c.infix(own["first"], "+", c.infix(own["stride"], "*", lane)) for lane in range(lanes)]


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
        ends = {"start": start, "first": first, "last": last}
        ends = {key: replace(end, type=I64) for key, end in ends.items()}  # the call widens them
        args, element, counter = {"row": row, **ends}, c.name(self.element), c.name(signed(self.element))
        setup = [
            f"const {element} left = buffer[row + first], right = buffer[row + last];",
            *(
                f"const {counter} {name} = {end} < start ? -1 : {end} - start < {lanes} ? {end} - start : {lanes};"
                for name, end in (("low", "first"), ("high", "last"))
            ),
            f"#pragma clang loop vectorize_width({lanes}) interleave(disable) unroll(disable)",
        ]
        is_left, is_right = f"({counter})(i - low) <= 0", f"({counter})(i - high) >= 0"  # compared in narrow lanes
        shortcut = f"if (last - first == {lanes - 1}) return {self._dense(c, 'row + first', lanes)};"
        if self.element.bits >= 32 or c.dialect.cpu_features:  # so written, the loop becomes one masked load
            lane = f"result[i] = {is_left} ? left : {is_right} ? right : buffer[row + start + i];"
            return self._by_lanes(c, "clamped", type_, args, lane, shortcut, setup)
        # Only AVX-512 masks narrow lanes. The elements between the ends are two copies, which may overlap.
        copies = []
        for width in (lanes >> shift for shift in range(1, lanes.bit_length() - 1)):
            pointer = f"({c.unaligned(type_.with_lanes(width))} *)"
            places = ("first", f"last - {width - 1}")
            moves = (f"*{pointer}&result[{at} - start] = {self._dense(c, f'row + {at}', width)};" for at in places)
            copies.append(f"if (last - first >= {width - 1}) {{ {' '.join(moves)} return; }}")
        lane = f"result[i] = {is_left} ? left : right;"
        return self._by_lanes(c, "clamped", type_, args, lane, shortcut, setup, copies)

    def gather(self, c: C, index: Term, is_written_out: bool, length: int = 1) -> Term:
        """With a length, as `load_runs`."""
        lanes = index.type.lanes
        type_ = self.element.with_lanes(lanes * length)
        if is_written_out or not c.dialect.native or type_.lanes < _NARROWEST_CALLED_GATHER:
            return self.load_runs(c, "gather", lanes, length, index=index)
        if length == 1:
            return self._by_lanes(c, "called_gather", type_, {"index": index}, "result[i] = buffer[index[i]];")
        runs = self._inside.load_runs(c, "gather", lanes, length, index=index)
        line = f"*({c.unaligned(type_)} *)result = {runs.template.format(f'*({c.unaligned(index.type)} *)index')};"
        return self._by_lanes(c, f"called_gather_{length}_runs", type_, {"index": index}, "", setup=[line])

    def load_runs(self, c: C, verb: str, lanes: int, length: int, **place: Term) -> Term:
        """A vector of the elements at an `index`, or from a `first` by a `stride`, then one of their successors..."""

        def lines() -> list[str]:
            runs = [self._inside.load(c, at, length) for at in _addresses(c, lanes, place)]
            body = Writer()
            body.line(f"return {body.spell(c.joined(from_runs(c, runs)) if length > 1 else c.vector(runs))[0]};")
            return body.lines

        verb += f"_{length}_runs" * (length > 1)
        return self._function(c, verb, self.element.with_lanes(lanes * length), place, lines)

    def store_runs(self, c: C, length: int, first: Term, stride: Term, value: Term) -> Term:
        """The mirror of `load_runs`. Where runs overlap, the value's lanes are stored in their order."""
        lanes, args = value.type.lanes // length, {"first": first, "stride": stride, "value": value}

        def lines() -> list[str]:
            own = {key: Term(arg.type, key) for key, arg in args.items()}
            lane = f"buffer[first + i % {lanes} * stride + i / {lanes}] = value[i];"
            body, vectors = Writer(), [c.slice(own["value"], place * lanes, lanes) for place in range(length)]
            with body.block(f"if (stride > -{length} && stride < {length})"):
                body.line(f"{body.spell(self._inside._by_lanes(c, f'overlap_{length}', value.type, own, lane))[0]};")
            with body.block("else"):
                runs = zip(_addresses(c, lanes, args), to_runs(c, vectors), strict=True)
                for text in body.spell(*(self._inside.store(c, *run) for run in runs)):
                    body.line(f"{text};")
            return body.lines

        return self._function(c, f"store_{length}_runs", value.type, args, lines)

    def load_where(self, c: C, index: Term, mask: Term) -> Term:
        type_ = self.element.with_lanes(index.type.lanes)
        if not type_.is_vector:
            template = f"({c.name(type_)})({{}} ? {self.identifier}[{{}}] : 0)"
            return Term(type_, template, (mask, index), Precedence.UNARY, (Precedence.COMPARISON, Precedence.ANY))
        lane = "result[i] = mask[i] ? buffer[index[i]] : 0;"
        return self._by_lanes(c, "masked_load", type_, {"index": index, "mask": mask}, lane)

    def store_where(self, c: C, index: Term, mask: Term, value: Term) -> Term:
        if not value.type.is_vector:
            return Term(value.type, f"if ({{}}) {self.identifier}[{{}}] = {{}}", (mask, index, value))
        lane = "if (mask[i]) buffer[index[i]] = value[i];"
        return self._by_lanes(c, "masked_store", value.type, {"index": index, "mask": mask, "value": value}, lane)

    @property
    def _inside(self) -> Pointer:
        """As a function of the buffer sees it."""
        return replace(self, identifier="buffer")

    def _dense(self, c: C, index: str, lanes: int) -> str:
        return self._inside.load(c, Term(I64, index), lanes).template.format(index)

    def _by_lanes(
        self,
        c: C,
        verb: str,
        type_: Type,
        args: dict[str, Term],
        lane: str,
        shortcut: str = "",
        setup: Sequence[str] = (),
        finish: Sequence[str] = (),
    ) -> Term:
        """A call of a loop that runs the statement `lane` for each i. Written out, such code is slow to compile.

        Vectors cross the call as arrays, so it does not matter which registers either side was compiled for.
        """
        types = {key: arg.type for key, arg in args.items()} | ({} if "value" in args else {"result": type_})
        name, vectors = f"{self._name(verb, type_, args)}_lanes", {k: t for k, t in types.items() if t.is_vector}
        parameters = [f"{c.name(t.element)} {'*restrict ' * t.is_vector}{key}" for key, t in types.items()]
        header = f"{c.called()}void {name}({self._parameter(c, args)}, {', '.join(parameters)}) {{"
        loop = f"for (int i = 0; i < {type_.lanes}; i++) {lane}"
        c.definitions.setdefault(name, "\n    ".join([header, *setup, *[loop] * bool(lane), *finish]) + "\n}")
        lines = [shortcut] * bool(shortcut)
        for key, vector in vectors.items():
            members = f"{c.name(vector)} all; {c.name(vector.element)} lane[{vector.lanes}];"
            lines.append(f"union {{ {members} }} {key}s{f' = {{{key}}}' * (key in args)};")
        lines.append(f"{name}(buffer, {', '.join(f'{key}s.lane' if key in vectors else key for key in types)});")
        lines += ["return results.all;"] * ("result" in types)
        return self._function(c, verb, type_, args, lambda: [f"    {line}" for line in lines])

    def _function(self, c: C, verb: str, type_: Type, args: dict[str, Term], lines: Callable[[], list[str]]) -> Term:
        """A call of an inline function of the buffer and the arguments. One that is given a value stores it."""
        name, result = self._name(verb, type_, args), "void" if "value" in args else c.name(type_)
        if name not in c.definitions:
            parameters = ", ".join(f"{c.name(arg.type)} {key}" for key, arg in args.items())
            header = f"{c.inline()} {result} {name}({self._parameter(c, args)}, {parameters}) {{"
            c.definitions[name] = "\n".join([header, *lines(), "}"])
        return Term(type_, f"{name}({self.identifier}{', {}' * len(args)})", tuple(args.values()))

    def _name(self, verb: str, type_: Type, args: dict[str, Term]) -> str:
        space = "" if self.space == "__global" else self.space[1:]
        return f"{verb}{space}_{c_type(type_)}" + (f"_at_{c_type(args['index'].type)}" if "index" in args else "")

    def _parameter(self, c: C, args: dict[str, Term]) -> str:
        return f"{'const ' * ('value' not in args)}{self.space} {c.name(self.element)} *buffer"
