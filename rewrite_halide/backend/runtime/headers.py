"""Spares PoCL's wheel its header of built-in functions, which takes longer to read than most kernels to compile."""

from __future__ import annotations

import re

NO_HEADER = "-D_OPENCL_H_"  # the header's guard. Types, limits and `as_int` come from another

_DECLARATIONS = {
    "get_global_id": "size_t __attribute__((overloadable, const)) get_global_id(uint);",
    "get_global_size": "size_t __attribute__((overloadable, const)) get_global_size(uint);",
    "atomic_inc": "uint __attribute__((overloadable)) atomic_inc(volatile __global uint *);",
    "atomic_xchg": "uint __attribute__((overloadable)) atomic_xchg(volatile __global uint *, uint);",
}
_CALL = re.compile(r"\b(?!__|as_|(?:if|for|while|return|sizeof)\b)(\w+)\s*\(")
_DEFINITION = re.compile(r"^(?:#define \w+\(|[^\s#].*?(?:\{|$))", re.MULTILINE)
_HINT = re.compile(r"#pragma .*|__attribute__\(\((?:[^()]|\([^()]*\))*\)\)")


def without_header(source: str) -> str | None:
    """The source with its own declarations. None if it calls more of OpenCL than is needed to find a task."""
    code = _HINT.sub("", source)
    defined = _CALL.findall("\n".join(_DEFINITION.findall(code)))
    needed = sorted(set(_CALL.findall(code)).difference(defined))
    if not _DECLARATIONS.keys() >= set(needed):
        return None
    return "\n".join([*(_DECLARATIONS[name] for name in needed), source])
