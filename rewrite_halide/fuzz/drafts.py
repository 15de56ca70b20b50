"""A script while it is being written, and what its schedule needs to know of its Funcs."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..ir.types import Type

VARS = ("x", "y", "c")


@dataclass(eq=False)
class Loop:
    var: str
    is_reduction: bool = False
    extent: int | None = None  # if it is constant
    is_inner: bool = False
    kind: str = "serial"  # the scheduling call


@dataclass
class Stage:
    loops: list[Loop]  # innermost first
    reads: list[Source]
    commutes: bool = False  # an update that `rfactor` and `atomic` accept, and that gives the same bits after them


@dataclass(eq=False)
class Source:
    """A Func or, without stages, an input."""

    name: str
    types: tuple[Type, ...]
    rank: int
    stages: list[Stage] = field(default_factory=list)

    @property
    def inlined_reads(self) -> int:
        """About how many reads one of its points stands for, if all that can be is inlined."""
        if len(self.stages) != 1:
            return 1
        return 1 + sum(source.inlined_reads for source in self.stages[0].reads)


class Script:
    """Lines of Python, with a new name for each thing that they declare."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names = 0

    def declare(self, prefix: str, value: str) -> str:
        """NAME in the value stands for the new name, quoted."""
        self._names += 1
        name = f"{prefix}{self._names}"
        self.lines.append(f"{name} = {value.replace('NAME', repr(name))}")
        return name


class Draft(Script):
    def __init__(self) -> None:
        super().__init__()
        self.schedule: list[str] = []
        self.funcs: list[Source] = []
        self.further_outputs: list[str] = []
        self.region: list[tuple[int, int]] = []

    def unread(self) -> list[Source]:
        """The Funcs that no other reads yet, the latest first."""
        read = {source for func in self.funcs for stage in func.stages for source in stage.reads}
        return [func for func in self.funcs[::-1] if func not in read]

    def source(self) -> str:
        lines = [*(f"{name} = hl.Var({name!r})" for name in VARS), *self.lines]
        lines += ["if scheduled:", *(f"    {call}" for call in self.schedule)] if self.schedule else []
        outputs = ", ".join([self.funcs[-1].name, *self.further_outputs])
        lines.append(f"return {f'hl.Pipeline([{outputs}])' if self.further_outputs else outputs}, {self.region}")
        return "\n    ".join(["def pipeline(hl, scheduled):", *lines])
