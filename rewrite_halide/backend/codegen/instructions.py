"""The OpenCL text of an `operator` line, as the body of a function whose parameters and result have the IR's types."""

from __future__ import annotations

import hashlib
import re

from ...ir.nodes import Instruction
from ...ir.types import BOOL, FLOAT_TYPES, INTEGER_TYPES, Kind, Type
from . import means
from .dialect import C
from .library import within_registers
from .terms import Precedence, Term, c_type, harmless

_WORD = re.compile(r"\.?[0-9][\w.]*|(?<![\w.])(?P<name>[A-Za-z_]\w*)(?P<call>\s*\()?")
_TYPES = {c_type(type_): type_ for type_ in (*INTEGER_TYPES, *FLOAT_TYPES)}
_CONVERSION = re.compile(rf"(convert|as)(?:_({'|'.join(_TYPES)}))?((?:_sat)?(?:_rt[ezpn])?)")


def instruction_call(c: C, instruction: Instruction, args: list[Term]) -> Term:
    """A truth value goes in, and comes out of a vector, as a signed integer as wide as the widest operand."""
    types = [parameter.type for parameter in instruction.parameters]
    truth, result = Type(Kind.INT, max(8, *(type_.bits for type_ in types))), instruction.meaning.type
    if instruction.opencl == means.TEXT and result in means.TYPES and types == [result] * 2:
        return means.rounded_mean(c, *args)
    args = [c.convert(arg, truth) if type_.is_bool else arg for arg, type_ in zip(args, types, strict=True)]
    element = truth if result.is_bool and args[0].type.is_vector else result
    # Lines may share a name, and one line may have several meanings at the same types.
    digest = hashlib.sha256(ascii((instruction.opencl, instruction.parameters, result)).encode()).hexdigest()[:8]

    def call(c: C, *operands: Term) -> Term:
        type_ = element.with_lanes(operands[0].type.lanes)
        text = Term(type_, _text(c, instruction, type_), operands, Precedence.ANY)
        if type_.is_vector and c.dialect.native:
            value = Term(type_, f"__builtin_convertvector({{}}, {c.name(type_)})", (text,))
        elif type_.is_vector:
            value = c.call(type_, f"convert_{c_type(type_)}", text)
        else:
            value = Term(type_, f"({c.name(type_)})({{}})", (text,), Precedence.UNARY)
        return c.compare(value, "!=", 0) if result.is_bool and type_ != BOOL else value

    name = f"{harmless(instruction.name)}_{digest}"
    words = list(_WORD.finditer(instruction.opencl))
    if not (c.dialect.native and any(word["call"] for word in words)):
        return c.helper(name, element.with_lanes(args[0].type.lanes), call, *args)
    named = (_CONVERSION.fullmatch(word["name"] or "") for word in words)
    bits = max(truth.bits, element.bits, *(_TYPES[found[2]].bits for found in named if found and found[2]))
    return within_registers(c, name, element, bits, call, args)


def _text(c: C, instruction: Instruction, result: Type) -> str:
    """With a hole for each parameter. A conversion gets its lane count, and the result's type if it names none."""
    holes = {parameter.name: f"{{{number}}}" for number, parameter in enumerate(instruction.parameters)}

    def spelt(word: re.Match[str]) -> str:
        if not word["call"]:
            return holes.get(word[0], word[0])
        if found := _CONVERSION.fullmatch(word["name"]):
            return f"{found[1]}_{c.name(_TYPES.get(found[2], result).with_lanes(result.lanes))}{found[3]}("
        return word[0]

    return _WORD.sub(spelt, instruction.opencl)
