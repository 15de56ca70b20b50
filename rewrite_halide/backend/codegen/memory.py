"""Reading and writing buffers: dense, clamped, scattered and masked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...ir.types import I64, U8, Type
from .dialect import C, signed
from .terms import Precedence, Term, c_type

_NARROWEST_CALLED_GATHER = 16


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
        ends = {"start": start, "first": first, "last": last}
        ends = {key: replace(end, type=I64) for key, end in ends.items()}  # the call widens them
        # So written, the loop becomes one masked load on a CPU that has them.
        element, counter = c.name(self.element), c.name(signed(self.element))
        setup = [
            f"const {element} left = buffer[row + first], right = buffer[row + last];",
            *(
                f"const {counter} {name} = {end} < start ? -1 : {end} - start < {lanes} ? {end} - start : {lanes};"
                for name, end in (("low", "first"), ("high", "last"))
            ),
            f"#pragma clang loop vectorize_width({lanes}) interleave(disable) unroll(disable)",
        ]
        is_left, is_right = f"({counter})(i - low) <= 0", f"({counter})(i - high) >= 0"  # compared in narrow lanes
        lane = f"result[i] = {is_left} ? left : {is_right} ? right : buffer[row + start + i];"
        shortcut = f"if (last - first == {lanes - 1}) return {self._dense(c, 'row + first', lanes)};"
        return self._by_lanes(c, "clamped", type_, {"row": row, **ends}, lane, shortcut, setup)

    def gather(self, c: C, index: Term, is_written_out: bool) -> Term:
        type_, lanes = self.element.with_lanes(index.type.lanes), range(index.type.lanes)
        if is_written_out or not c.dialect.native or len(lanes) < _NARROWEST_CALLED_GATHER:
            loads = ", ".join(f"buffer[{c.lane(index, lane).template.format('index')}]" for lane in lanes)
            return self._function(c, "gather", type_, {"index": index}, [f"return ({c.name(type_)})({loads});"])
        return self._by_lanes(c, "called_gather", type_, {"index": index}, "result[i] = buffer[index[i]];")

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

    def _dense(self, c: C, index: str, lanes: int) -> str:
        return replace(self, identifier="buffer").load(c, Term(I64, index), lanes).template.format(index)

    def _by_lanes(
        self,
        c: C,
        verb: str,
        type_: Type,
        args: dict[str, Term],
        lane: str,
        shortcut: str = "",
        setup: Sequence[str] = (),
    ) -> Term:
        """A call of a loop that runs the statement `lane` for each i. Written out, such code is slow to compile.

        Vectors cross the call as arrays, so it does not matter which registers either side was compiled for.
        """
        types = {key: arg.type for key, arg in args.items()} | ({} if "value" in args else {"result": type_})
        name, vectors = f"{self._name(verb, type_, args)}_lanes", {k: t for k, t in types.items() if t.is_vector}
        parameters = [f"{c.name(t.element)} {'*restrict ' * t.is_vector}{key}" for key, t in types.items()]
        header = f"{c.called()}void {name}({self._parameter(c, args)}, {', '.join(parameters)}) {{"
        loop = f"for (int i = 0; i < {type_.lanes}; i++) {lane}"
        c.definitions.setdefault(name, "\n    ".join([header, *setup, loop]) + "\n}")
        lines = [shortcut] * bool(shortcut)
        for key, vector in vectors.items():
            members = f"{c.name(vector)} all; {c.name(vector.element)} lane[{vector.lanes}];"
            lines.append(f"union {{ {members} }} {key}s{f' = {{{key}}}' * (key in args)};")
        lines.append(f"{name}(buffer, {', '.join(f'{key}s.lane' if key in vectors else key for key in types)});")
        return self._function(c, verb, type_, args, lines + ["return results.all;"] * ("result" in types))

    def _function(self, c: C, verb: str, type_: Type, args: dict[str, Term], lines: list[str]) -> Term:
        """A call of an inline function of the buffer and the arguments. One that is given a value stores it."""
        name, result = self._name(verb, type_, args), "void" if "value" in args else c.name(type_)
        parameters = ", ".join(f"{c.name(arg.type)} {key}" for key, arg in args.items())
        header = f"{c.inline()} {result} {name}({self._parameter(c, args)}, {parameters}) {{"
        c.definitions.setdefault(name, "\n    ".join([header, *lines]) + "\n}")
        return Term(type_, f"{name}({self.identifier}{', {}' * len(args)})", tuple(args.values()))

    def _name(self, verb: str, type_: Type, args: dict[str, Term]) -> str:
        space = "" if self.space == "__global" else self.space[1:]
        return f"{verb}{space}_{c_type(type_)}" + (f"_at_{c_type(args['index'].type)}" if "index" in args else "")

    def _parameter(self, c: C, args: dict[str, Term]) -> str:
        return f"{'const ' * ('value' not in args)}{self.space} {c.name(self.element)} *buffer"
