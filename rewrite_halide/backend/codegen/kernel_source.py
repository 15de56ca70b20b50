"""The OpenCL C of one kernel: its signature, and how a work-item finds its task and its memory."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from ...ir import build, contents
from ...ir.contents import buffers_read, buffers_written
from ...ir.nodes import BARRIER, Expr, Variable
from ...ir.traversal import free_variables
from ...ir.types import I32, U32, U64, Type
from ..emitted import Area, EmittedKernel, fixed_extents
from .dialect import C
from .expressions import Scope
from .kernels import TASK, THREAD, Kernel
from .log import LOG_PARAMETERS
from .memory import Pointer, stored_as
from .statements import STOP_PARAMETER, StatementsMaker
from .terms import Term, Writer

_ARGUMENT_BYTES = 1024  # that every device takes, for all arguments together
_OTHER_ARGUMENTS = 5  # at most: the log's three, the counter and the stop flag
_LAST_WORD = r"(\w+)(?:,|$)"  # of each parameter, which is its name
_MOST_SCALARS_OPTIMISED = 600  # lines in one block: LLVM's time grows faster than their square


@dataclass(frozen=True)
class HostMemory:
    """A buffer that exists before the kernel starts."""

    type: Type
    origin: Variable | None = None  # where index 0 lies, if not at the start


def slice_size(size: Expr) -> Expr:
    """Rounded up, so that no two work-items share a cache line."""
    return build.mul(build.div(build.add(size, 63), 64), 64)


def write_kernel(
    c: C, plan: Kernel, name: str, memories: Mapping[str, HostMemory], writer: StatementsMaker
) -> EmittedKernel:
    out, scope = Writer(), Scope()
    # PoCL optimises three copies of a kernel, but only one of a function that it calls and cannot inline.
    is_called = c.dialect.native and not plan.threads
    asked: dict[str, str] = {}

    def ask(function: str, axis: int) -> str:
        """PoCL would inline whatever calls these."""
        call = f"{function}({axis})"
        return asked.setdefault(call, f"{function.removeprefix('get_')}{axis}") if is_called else call

    used = buffers_read(plan.body) | buffers_written(plan.body)
    buffers = {buffer: memories[buffer] for buffer in sorted(used & memories.keys())}
    origins = [memory.origin for memory in buffers.values() if memory.origin]
    free = sorted(free_variables(plan.body) - {*TASK, *THREAD}, key=lambda variable: variable.name)
    scalars: dict[str, Expr] = {variable.name: variable for variable in (*free, *origins)}
    if plan.scratch or not (c.dialect.native or plan.threads):
        scalars |= {f"$tasks.{axis}": extent for axis, extent in enumerate(plan.tasks)}
    scalars |= {f"$slice.{key}": slice_size(storage.size) for key, storage in plan.scratch.items()}

    def passed_as(type_: Type) -> Type:
        return U64 if type_ == I32 and c.dialect.native else stored_as(type_)

    # Widest first, so that the struct needs padding only at its end. Drivers disagree on whether that counts.
    fields = sorted(((key, passed_as(value.type)) for key, value in scalars.items()), key=lambda f: -f[1].bits)
    codes = "".join(_STRUCT_CODES[type_.is_float, type_.bits] for _, type_ in fields)
    padding = -struct.calcsize(f"={codes}") % (fields[0][1].bits // 8) if fields else 0
    layout = f"={codes}{padding}x"
    pointers = len(buffers) + len(plan.local) + len(plan.scratch) + _OTHER_ARGUMENTS
    access = "->" if fields and struct.calcsize(layout) + 8 * pointers > _ARGUMENT_BYTES else "."
    members = []
    for key, type_ in fields:
        identifier = out.identifier(key)
        members.append(f"    {c.name(type_)} {identifier};")
        out.line(f"const {c.name(type_)} {identifier} = scalars{access}{identifier};")
        value = Term(type_, identifier)
        if type_ == U64 and scalars[key].type == I32:
            scope.wide[key] = value
        scope.values[key] = [c.convert(value, scalars[key].type)]
    members += [f"    uchar padding{byte};" for byte in range(padding)]

    parameters, changed = [], buffers_written(plan.body)
    has_barrier = BARRIER in contents.statements(plan.body)
    for buffer, memory in buffers.items():
        # With `restrict`, a compiler may take it that no other thread's store arrives at a barrier.
        restrict = "" if has_barrier and buffer in changed else "restrict "
        pointer = scope.pointers[buffer] = Pointer(out.identifier(buffer), stored_as(memory.type))
        declarator = f"__global {'const ' * (buffer not in changed)}{c.name(pointer.element)} *"
        parameters.append(f"{declarator}{restrict}{pointer.identifier}{'span' * bool(memory.origin)}")
        if memory.origin:
            (origin,) = out.spell(*scope.values[memory.origin.name])
            out.line(f"{declarator}const {pointer.identifier} = {pointer.identifier}span + {origin};")
    storage = {}
    for key, local in plan.local.items():
        storage[key] = Pointer(out.identifier(local.name), local.type, "__local")
        declarator, identifier = f"__local {c.name(local.type)} *", storage[key].identifier
        if local.type.bits < 32:  # it is aligned only as its parameter's type is, and atomics swap whole words
            parameters.append(f"__local uint *{identifier}words")
            out.line(f"{declarator}const {identifier} = ({declarator}){identifier}words;")
        else:
            parameters.append(f"{declarator}{identifier}")
    for key, scratch in plan.scratch.items():
        pointer = storage[key] = Pointer(out.identifier(scratch.name), scratch.type)
        declarator, (size,) = f"__global {c.name(scratch.type)} *", out.spell(*scope.values[f"$slice.{key}"])
        parameters.append(f"{declarator}restrict {pointer.identifier}slices")
        item = "(get_global_id(0) + get_global_size(0) * (get_global_id(1) + get_global_size(1) * get_global_id(2)))"
        own = item if plan.threads else ask("get_global_id", 0)
        out.line(f"{declarator}const {pointer.identifier} = {pointer.identifier}slices + {own} * {size};")

    statements = writer(c, out, scope, plan, storage)
    with ExitStack() as blocks:
        _find_task(c, out, scope, plan, blocks, ask)
        statements.write()
        if plan.scratch and plan.local:
            statements.barrier()  # the next task writes what this one still reads
    if c.dialect.cuts_loops_short:
        statements.require_whole_loops()

    has_counter = bool(plan.scratch and plan.tasks and not plan.threads)
    parameters += [LOG_PARAMETERS] * bool(statements.messages) + ["volatile __global uint *next_task"] * has_counter
    parameters += [STOP_PARAMETER] * plan.is_stoppable + statements.parameters
    declarations = ["typedef struct {", *members, f"}} {name}_scalars;", ""] if members else []
    if members:
        parameters.append(f"const {name}_scalars scalars" if access == "." else f"__global {name}_scalars *scalars")
    lines = out.lines
    if is_called:
        header = _header(f"{c.called()}void {name}_body", [*parameters, *(f"size_t {n}" for n in asked.values())])
        declarations += [header, *lines, "}", ""]
        lines = [f"    {name}_body({', '.join([*re.findall(_LAST_WORD, ','.join(parameters)), *asked])});"]
    text = "\n".join(
        [*declarations, _header(f"__kernel {c.target()}{_group(plan)}void {name}", parameters), *lines, "}"]
    )
    return EmittedKernel(
        name,
        plan.name,
        text,
        tuple(plan.tasks),
        tuple(plan.threads),
        tuple(buffers),
        tuple(Area(part.name, part.type.bits // 8, part.size) for part in plan.local.values()),
        tuple(Area(part.name, part.type.bits // 8, slice_size(part.size)) for part in plan.scratch.values()),
        tuple(statements.messages),
        has_counter,
        plan.is_stoppable,
        tuple(scalars[key] for key, _ in fields),
        layout,
        scalars_in_buffer=access == "->",
        is_too_long_to_optimise=out.most_scalars > _MOST_SCALARS_OPTIMISED,
    )


def _group(plan: Kernel) -> str:
    """Without this attribute a compiler guesses how many threads share its registers, and AMD's allows 256."""
    sizes = fixed_extents(plan.threads)
    return f"__attribute__((reqd_work_group_size{(*sizes, 1, 1)[:3]})) " if sizes else ""


def _header(function: str, parameters: Sequence[str]) -> str:
    listed = ",".join(f"\n        {parameter}" for parameter in parameters)
    return f"{function}({listed or 'void'}) {{"


_STRUCT_CODES = {(True, 32): "f", (True, 64): "d"} | {(False, 8 << n): code for n, code in enumerate("BHIQ")}


def _find_task(
    c: C, out: Writer, scope: Scope, plan: Kernel, blocks: ExitStack, ask: Callable[[str, int], str]
) -> None:
    """Bind the indices. Where there is scratch memory, a few workers share the tasks, which keeps it small."""
    for axis, variable in enumerate(THREAD):
        scope.values[variable.name] = [c.convert(Term(U64, f"get_local_id({axis})"), I32)]
    if not plan.tasks:
        return
    if not plan.scratch:
        function = "get_group_id" if plan.threads else "get_global_id"
        for axis, variable in enumerate(TASK[: len(plan.tasks)]):
            scope.values[variable.name] = [c.convert(Term(U64, ask(function, axis)), I32)]
        if not (c.dialect.native or plan.threads):  # the launch is rounded up to whole work-groups
            out.line(f"if (get_global_id(0) >= {out.spell(*scope.values['$tasks.0'])[0]}) return;")
        return
    extents = [c.convert(scope.values[f"$tasks.{axis}"][0], U32) for axis in range(len(plan.tasks))]
    total = " * ".join(out.spell(*extents))
    if plan.threads:
        header = f"for (uint task = get_group_id(0); task < {total}; task += get_num_groups(0))"
    else:
        # Each worker draws one number too many. The last to do so resets the counter for the next launch.
        reset = f"if (task == {total} + {ask('get_global_size', 0)} - 1) atomic_xchg(next_task, 0);"
        out.line("uint task;")
        blocks.callback(out.line, reset)
        header = f"while ((task = atomic_inc(next_task)) < {total})"
    blocks.enter_context(out.block(header))
    rest = Term(U32, "task")
    for variable, extent in zip(TASK, extents, strict=False):
        is_last = variable is TASK[len(extents) - 1]
        scope.values[variable.name] = [c.convert(rest if is_last else c.infix(rest, "%", extent), I32)]
        rest = c.infix(rest, "/", extent)
