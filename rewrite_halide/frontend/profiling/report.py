"""A profile's figures, and their tables as text and as HTML."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal, NamedTuple

Method = Literal["timed", "sampled", "estimated"]  # from the best to the worst
_WIDTH = 100


@dataclass(frozen=True)
class KernelProfile:
    name: str  # as in `compile_to_opencl`
    funcs: tuple[str, ...]
    seconds: float
    launches: int
    tasks: int  # iterations of its parallel loops, or GPU blocks, over all launches
    bytes_loaded: int
    bytes_stored: int
    samples: int  # by which its time is shared among its Funcs
    slowdown: float | None  # of the copy that was sampled, as a factor


@dataclass(frozen=True)
class FuncProfile:
    name: str
    seconds: float
    method: Method
    bytes_loaded: int
    bytes_stored: int
    vectorized: float  # the share of the bytes stored that went as vectors
    inlined: tuple[str, ...]  # the Funcs whose time and bytes are part of these


@dataclass(frozen=True)
class LoopProfile:
    func: str
    update: int | None  # None for the pure definition
    loop: str
    stayed: Literal["scalar", "serial"]
    reason: str


class _Table(NamedTuple):
    headers: list[str]
    alignments: str  # for each column, `<` or `>`
    rows: list[list[str]]


@dataclass(frozen=True, repr=False)
class Profile:
    """The figures are those of one run."""

    name: str
    device: str
    runs: int  # of which the times are the medians
    kernels: tuple[KernelProfile, ...]
    funcs: dict[str, FuncProfile]  # producers first
    loops: tuple[LoopProfile, ...]
    bytes_to_device: int
    bytes_to_host: int
    origins: dict[str, str] = field(default_factory=dict)  # the file and line of each unnamed Func
    result: Any = field(default=None, compare=False)  # what `realize` gives

    @property
    def seconds(self) -> float:
        return sum(kernel.seconds for kernel in self.kernels)

    @property
    def bytes_loaded(self) -> int:
        return sum(kernel.bytes_loaded for kernel in self.kernels)

    @property
    def bytes_stored(self) -> int:
        return sum(kernel.bytes_stored for kernel in self.kernels)

    def __repr__(self) -> str:
        parts = ["\n".join(self._summary()), *map(_as_text, self._tables())]
        entries = (f"{_place(each)} stayed {each.stayed}: {each.reason}" for each in self.loops)
        parts.append("\n".join(textwrap.fill(entry, _WIDTH, subsequent_indent="    ") for entry in entries))
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        loops = _Table(["Loop", "Stayed", "Why"], "<<<", [[_place(e), e.stayed, e.reason] for e in self.loops])
        summary = "<br>".join(map(escape, self._summary()))
        # Jupyter would set the text between two dollar signs as mathematics.
        tables = "".join(map(_as_html, [*self._tables(), loops]))
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{summary}</p>{tables}</div>'

    def _summary(self) -> Iterator[str]:
        yield f"{self.name}: {_time(self.seconds)} in kernels on {self.device}, the median of {self.runs} runs"
        yield (
            f"{_size(self.bytes_loaded)} loaded and {_size(self.bytes_stored)} stored; "
            f"{_size(self.bytes_to_device)} copied to the device and {_size(self.bytes_to_host)} back"
        )

    def _tables(self) -> list[_Table]:
        def figures(part: KernelProfile | FuncProfile) -> list[str]:
            share = f"{part.seconds / self.seconds:.0%}" if self.seconds else ""
            return [part.name, _time(part.seconds), share, _size(part.bytes_loaded), _size(part.bytes_stored)]

        shared = ["Time", "Share", "Loaded", "Stored"]
        funcs = [[*figures(f), f"{f.vectorized:.0%}", f.method, ", ".join(f.inlined)] for f in self.funcs.values()]
        kernels = [[*figures(k), str(k.launches), str(k.tasks), _contents(k)] for k in self.kernels]
        return [
            _Table(["Func", *shared, "Vectors", "Time is", "Inlined in it"], "<>>>>><<", funcs),
            _Table(["Kernel", *shared, "Launches", "Tasks", "Funcs"], "<>>>>>><", kernels),
            _Table(["Unnamed Func", "Defined at"], "<<", [*map(list, self.origins.items())]),
        ]


def _contents(kernel: KernelProfile) -> str:
    sampling = f" ({kernel.samples} samples, at {kernel.slowdown:.2f}x the time)" if kernel.slowdown else ""
    return ", ".join(kernel.funcs) + sampling


def _place(loop: LoopProfile) -> str:
    return f"{loop.loop} of {loop.func}" + ("" if loop.update is None else f".update({loop.update})")


def _time(seconds: float) -> str:
    return f"{seconds * 1e3:.3f} ms"


def _size(size: int) -> str:
    for unit, name in ((10**9, "GB"), (10**6, "MB"), (10**3, "kB")):
        if size >= unit:
            return f"{size / unit:.1f} {name}"
    return f"{size} B"


def _as_text(table: _Table) -> str:
    rows = [table.headers, *table.rows] if table.rows else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (zip(row, table.alignments, widths, strict=True) for row in rows)
    return "\n".join("  ".join(f"{cell:{side}{width}}" for cell, side, width in line).rstrip() for line in lines)


def _as_html(table: _Table) -> str:
    styles = [f"text-align: {'left' if side == '<' else 'right'}; padding: 0.2em 0.6em" for side in table.alignments]

    def line(tag: str, cells: list[str]) -> str:
        pairs = zip(styles, cells, strict=True)
        return "<tr>" + "".join(f'<{tag} style="{style}">{escape(cell)}</{tag}>' for style, cell in pairs) + "</tr>"

    body = "".join(line("td", row) for row in table.rows)
    return (
        body and f'<table style="margin: 1em 0"><thead>{line("th", table.headers)}</thead><tbody>{body}</tbody></table>'
    )
