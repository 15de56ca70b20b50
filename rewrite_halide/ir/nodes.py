"""Immutable, hash-consed nodes: two nodes are equal exactly when they are the same object."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar, TypeVar, dataclass_transform
from weakref import ref

from .locks import fork_safe_lock
from .types import BOOL, HANDLE, Type

_T = TypeVar("_T")
_FEW_ENTRIES = 50_000


class _Table(dict[Hashable, "ref[Any]"]):
    """The nodes by their identities. A sweep now and then costs far less than a callback for each node."""

    most_entries = _FEW_ENTRIES

    def sweep(self) -> None:
        # The newest go first, since an entry's key holds the node's children.
        keys = list(self)
        while keys:
            if self[key := keys.pop()]() is None:
                del self[key]
        self.most_entries = 2 * len(self) + _FEW_ENTRIES


_table, _table_lock = _Table(), fork_safe_lock()


class _Interned(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        key: Hashable = cls, args
        if not kwargs and (known := _table.get(key)) and (node := known()) is not None:
            return node
        node = type.__call__(cls, *args, **kwargs)
        object.__setattr__(node, "_children", node.find_children())
        if cls is not Op or kwargs:
            key = node.identity()
        with _table_lock:
            if (known := _table.get(key)) and (twin := known()) is not None:
                return twin
            _table[key] = ref(node)
            if len(_table) > _table.most_entries:
                _table.sweep()
        return node


@dataclass_transform(frozen_default=True, eq_default=False)
def _node(cls: type[_T]) -> type[_T]:
    return dataclass(frozen=True, eq=False, repr=False, slots=True)(cls)


class Node(metaclass=_Interned):
    __slots__ = ("__weakref__", "_children")
    __match_args__: ClassVar[tuple[str, ...]]

    def fields(self) -> tuple[Any, ...]:
        """The constructor's arguments."""
        return tuple([getattr(self, name) for name in self.__match_args__])

    def find_children(self) -> tuple[Node, ...]:
        found: list[Node] = []
        for field in self.fields():
            if isinstance(field, Node):
                found.append(field)
            elif isinstance(field, tuple) and field and isinstance(field[0], Node):
                found += field
        return tuple(found)

    def identity(self) -> Hashable:
        return (type(self), self.fields())

    def __reduce__(self) -> tuple[Any, ...]:
        return (type(self), self.fields())


@_node
class Expr(Node):
    type: Type


class Stmt(Node):
    __slots__ = ()


@_node
class Const(Expr):
    """A scalar constant: Halide's IntImm, UIntImm and FloatImm. Make one with `build.const`."""

    value: int | float

    def find_children(self) -> tuple[Node, ...]:
        return ()

    def identity(self) -> Hashable:
        # 0.0 == -0.0 and nan != nan, so a float is known by its spelling.
        return (Const, (self.type, float(self.value).hex() if self.type.is_float else self.value))

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.value)


@_node
class StringImm(Expr):
    value: str


@_node
class Variable(Expr):
    name: str


@_node
class Op(Expr):
    """An operator of `operators.OPERATORS`, applied. Make one with `build.op`, which checks the types."""

    op: str
    args: tuple[Expr, ...]

    def fields(self) -> tuple[Any, ...]:
        return self.type, self.op, self.args

    def find_children(self) -> tuple[Node, ...]:
        return self.args


@_node
class Load(Expr):
    """An element of a flat buffer. A lane whose predicate is false reads nothing and gives zero."""

    name: str
    index: Expr
    predicate: Expr


class CallKind(StrEnum):
    FUNC = "func"
    IMAGE = "image"
    INTRINSIC = "intrinsic"  # an effect, or an error message: never merged, moved or dropped


@_node
class Call(Expr):
    """A Func or image at a point, before storage is flattened; or an intrinsic."""

    name: str
    args: tuple[Expr, ...]
    kind: CallKind = CallKind.FUNC
    value_index: int = 0


@_node
class Let(Expr):
    name: str
    value: Expr
    body: Expr


# The operator of each kind of reduction, by the name that it has in text.
REDUCTIONS = {"sum": "add", "product": "mul", "minimum": "min", "maximum": "max"}


@_node
class Reduce(Expr):
    """`op(op(identity, first), second)` and so on, of the body's values as an int32 variable runs up from `min`.

    Only rules, questions and the algebra hold one. In a pipeline, a reduction is an update.
    """

    op: str  # a value of `REDUCTIONS`
    name: str
    min: Expr
    extent: Expr  # below one, the value is the identity
    body: Expr


@_node
class Shuffle(Expr):
    """Lanes picked from the concatenation of `vectors`."""

    vectors: tuple[Expr, ...]
    indices: tuple[int, ...]


@dataclass(frozen=True)
class Instruction:
    """An `operator` line at one choice of types. It binds its parameters, so no traversal enters it."""

    name: str
    parameters: tuple[Variable, ...]
    meaning: Expr  # scalar operators of the parameters
    opencl: str  # an expression of the parameters


@_node
class Selected(Expr):
    """An instruction, applied lane by lane. Make one with `build.selected`."""

    instruction: Instruction
    args: tuple[Expr, ...]


TRUE = Const(BOOL, 1)
FALSE = Const(BOOL, 0)


@_node
class Block(Stmt):
    stmts: tuple[Stmt, ...]


NO_OP = Block(())


@_node
class LetStmt(Stmt):
    name: str
    value: Expr
    body: Stmt


@_node
class AssertStmt(Stmt):
    condition: Expr
    message: Expr  # a StringImm, or the intrinsic `stringify`, which joins strings and numbers


@_node
class ProducerConsumer(Stmt):
    name: str
    is_producer: bool
    body: Stmt


class ForKind(StrEnum):
    SERIAL = "for"
    PARALLEL = "parallel"
    VECTORIZED = "vectorized"
    UNROLLED = "unrolled"
    GPU_BLOCK = "gpu_block"
    GPU_THREAD = "gpu_thread"
    GPU_PIXEL = "gpu_pixel"  # one of a shader's two, until they become blocks and threads


class Partition(StrEnum):
    Auto = "auto"
    Never = "never"
    Always = "always"


@_node
class For(Stmt):
    """An int32 variable runs over [min, min + extent). An extent below one runs nothing."""

    name: str
    min: Expr
    extent: Expr
    body: Stmt
    kind: ForKind = ForKind.SERIAL
    partition: Partition = Partition.Auto


@_node
class Store(Stmt):
    name: str
    value: Expr
    index: Expr
    predicate: Expr


@_node
class Provide(Stmt):
    """A store to a Func at a point, before storage is flattened. All values are computed before any is stored."""

    name: str
    values: tuple[Expr, ...]
    args: tuple[Expr, ...]
    predicate: Expr = TRUE


class MemoryType(StrEnum):
    Auto = "auto"
    Heap = "heap"
    Stack = "stack"
    Register = "register"
    GPUShared = "gpu_shared"
    Host = "host"  # the host fills it, and then kernels read it


@_node
class Allocate(Stmt):
    name: str
    type: Type
    extents: tuple[Expr, ...]
    body: Stmt
    memory: MemoryType = MemoryType.Auto
    condition: Expr = TRUE
    new_expr: Expr | None = None


@_node
class Free(Stmt):
    name: str


@_node
class Realize(Stmt):
    name: str
    types: tuple[Type, ...]
    mins: tuple[Expr, ...]
    extents: tuple[Expr, ...]
    body: Stmt
    memory: MemoryType = MemoryType.Auto
    condition: Expr = TRUE


@_node
class Prefetch(Stmt):
    name: str
    types: tuple[Type, ...]
    mins: tuple[Expr, ...]
    extents: tuple[Expr, ...]


@_node
class IfThenElse(Stmt):
    condition: Expr
    then_case: Stmt
    else_case: Stmt = NO_OP


@_node
class Evaluate(Stmt):
    value: Expr


@_node
class Atomic(Stmt):
    """Each store to `name` inside is one indivisible read-modify-write."""

    name: str
    body: Stmt


BARRIER = Evaluate(Call(HANDLE, "gpu_thread_barrier", (), CallKind.INTRINSIC))
