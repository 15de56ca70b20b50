"""Hypothesis strategies for well-typed expressions and statements, and for values to run them on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

import numpy as np
from hypothesis import strategies as st

from ..ir.buffers import Array
from ..ir.nodes import Expr, Node, Stmt, Variable
from ..ir.traversal import free_variables
from ..ir.types import F32, I32, SCALAR_TYPES, U8, Type
from .generator import ALL_OPERATORS, BUFFER_SIZE, EXACT_OPERATORS, LANES, Generator
from .samples import edge_values, sample

BUFFERS: Mapping[str, Type] = MappingProxyType({"ints": I32, "bytes": U8, "floats": F32})


def scalars(type: Type) -> st.SearchStrategy[int | float]:
    """Numbers of a type: often edge values, and they shrink to zero."""
    edges = st.sampled_from(edge_values(type))
    if type.is_float:
        return edges | st.floats(width=32 if type.bits == 32 else 64)
    return st.integers(max(type.lowest, -8), min(type.highest, 8)) | edges | st.integers(type.lowest, type.highest)


@st.composite
def expressions(
    draw: st.DrawFn,
    type: Type | None = None,
    *,
    operators: Iterable[str] = ALL_OPERATORS,
    types: Sequence[Type] = SCALAR_TYPES,
    max_size: int = 12,
    vectors: bool = False,
) -> Expr:
    """Expressions of `type`, or else of any of `types` (and of vectors of them, with `vectors`).

    They have up to `max_size` of the named `operators`, and their parts have any of `types`, or bool.
    Free variables are scalars, called x, y and z for int32 and x_u8, y_f32 and so on for the rest.
    """
    generator = _generator(draw, operators, types, vectors or (type is not None and type.is_vector))
    if type is None:
        type = generator.pick(types).with_lanes(generator.pick((1, *LANES)) if vectors else 1)
    return generator.expr(type, max_size - draw(st.integers(0, max_size)))


@st.composite
def statements(
    draw: st.DrawFn,
    buffers: Mapping[str, Type] = BUFFERS,
    *,
    operators: Iterable[str] = EXACT_OPERATORS,
    types: Sequence[Type] = SCALAR_TYPES,
    max_size: int = 8,
    vectors: bool = False,
) -> Stmt:
    """Loops, lets, branches, allocations, loads and stores that stay within `buffers` of BUFFER_SIZE elements."""
    generator = _generator(draw, operators, types, vectors)
    generator.buffers = dict(buffers)
    return generator.stmt(max_size - draw(st.integers(0, max_size - 1)))


def values(*nodes: Node) -> st.SearchStrategy[dict[str, int | float]]:
    """One value for each free variable of the nodes."""
    return st.fixed_dictionaries({variable.name: scalars(variable.type) for variable in _free(nodes)})


def points(*nodes: Node, count: int = 256) -> st.SearchStrategy[dict[str, Array]]:
    """An array of `count` values for each free variable of the nodes, for evaluating many points at once."""
    return memories({variable.name: variable.type for variable in _free(nodes)}, count)


def memories(buffers: Mapping[str, Type] = BUFFERS, size: int = BUFFER_SIZE) -> st.SearchStrategy[dict[str, Array]]:
    """Contents for the buffers that `statements` use."""
    generators = st.integers(0, 2**32).map(np.random.default_rng)
    return generators.map(lambda random: {name: sample(type_, size, random) for name, type_ in buffers.items()})


def _free(nodes: Iterable[Node]) -> list[Variable]:
    return sorted({variable for node in nodes for variable in free_variables(node)}, key=lambda found: found.name)


def _generator(draw: st.DrawFn, operators: Iterable[str], types: Sequence[Type], vectors: bool) -> Generator:
    return Generator(lambda n: draw(st.integers(0, n - 1)), lambda t: draw(scalars(t)), operators, types, vectors)
