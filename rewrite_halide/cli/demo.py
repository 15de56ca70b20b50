"""`rewrite-halide demo` and `devices`."""

from __future__ import annotations

import os
import textwrap
import timeit
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from .. import BoundaryConditions, Buffer, Func, RDom, TailStrategy, Var, i32, u8, u16
from .. import sum as sum_over
from ..ir.errors import HalideError
from ..ir.nodes import NO_OP, For, IfThenElse, Load, Op, ProducerConsumer, Stmt, Store
from ..ir.printer import to_infix
from ..ir.traversal import children, free_variables, walk

_WIDTH, _LANES, _ROWS = 116, 32, 32
_TIMINGS = 15


def devices() -> None:
    """List the OpenCL devices. Choose one with PYOPENCL_CTX or device=."""
    from ..backend import choose_device, list_devices

    usual, for_gpu_loops = choose_device(), choose_device(wants_gpu=True)
    roles = {for_gpu_loops.selector: "  (in use for GPU schedules)"} | {usual.selector: "  (in use)"}
    for device in list_devices():
        kind = "GPU" if device.is_gpu else "CPU"
        typer.echo(f"{device.selector}  {kind}  {device}{roles.get(device.selector, '')}")


def demo(
    image: Annotated[Path | None, typer.Argument(metavar="[IMAGE]", help="Default: a generated picture.")] = None,
    device: Annotated[str | None, typer.Option(help="As `devices` lists it.")] = None,
) -> None:
    """Blur a picture, and show what the rules do to the loop, and what the algebra does to a formula."""
    import imageio.v3 as imageio

    from ..backend import choose_device

    planes = _planes(_generated() if image is None else _read(image))
    sizes = list(planes.shape[::-1])
    typer.echo(f"A 3x3 blur of {sizes[0]}x{sizes[1]} pixels, on {choose_device(device)}")
    blur = _blur(planes)
    compilation = blur.lower(device=device)
    passes = dict(compilation.lowered.passes)
    for title, name in (("Before partitioning", "simplify"), ("After partitioning", "simplify partitions")):
        typer.secho(f"\n{title}", bold=True)
        typer.echo("\n".join(_outline(passes[name])))
    typer.secho("\nRules that fired, with their matches", bold=True)
    typer.echo(_wrapped(", ".join(f"{name}:{times}" for name, times in (+compilation.fired).most_common())))

    expected = np.asarray(blur.interpret(sizes))
    typer.secho("\nTime", bold=True)
    for title, without in (("with partitioning", ""), ("without partitioning", "likely")):
        result = blur.realize(sizes, device=device, without=without)
        if not np.array_equal(result, expected):
            raise HalideError(f"the device's result {title} differs from the interpreter's")
        typer.echo(f"{_best_time(blur, result, device=device, without=without) * 1000:8.2f} ms {title}")
    typer.echo("Both results equal the interpreter's.")

    path = _unused_path(f"{image.stem}-blurred" if image else "blurred")
    try:
        imageio.imwrite(path, np.moveaxis(expected, 0, -1) if len(expected) > 1 else expected[0])
    except OSError as error:
        raise HalideError(f"cannot write {path}: {error.strerror}") from None
    typer.echo(f"Wrote {path}")
    _show_factoring(planes[0], device)


def _show_factoring(plane: np.ndarray[Any, Any], device: str | None) -> None:
    x, y, r = Var("x"), Var("y"), RDom([(-10, 21), (-10, 21)], "r")
    edge, bell = BoundaryConditions.repeat_edge(Buffer(plane, "picture")), Func("bell")
    bell[x, y] = u8(sum_over((121 - r.x * r.x) * (121 - r.y * r.y) * i32(edge[x + r.x, y + r.y])) / 1771**2)
    typer.secho("\nA 21x21 blur of one plane, written as its formula, with no schedule", bold=True)
    typer.echo("bell[x, y] = u8(sum((121 - r.x * r.x) * (121 - r.y * r.y) * i32(edge[x + r.x, y + r.y])) / 1771**2)")
    factored = bell.realize(plane.shape[::-1], device=device, without="")
    typer.secho("\nbell.rewritten()", bold=True)
    bell.rewritten(device=device, without="")

    typer.secho("\nTime", bold=True)
    for title, without in (("with the algebra", ""), ("as written", "algebra")):
        result = bell.realize(plane.shape[::-1], device=device, without=without)
        if not np.array_equal(result, factored):
            raise HalideError("the algebra changed the device's result")
        typer.echo(f"{_best_time(bell, result, device=device, without=without) * 1000:8.2f} ms {title}")
    typer.echo("Both results are the same, bit for bit.")


def _blur(planes: np.ndarray[Any, Any]) -> Func:
    x, y, c, yo, yi = (Var(name) for name in ("x", "y", "c", "yo", "yi"))
    _, height, width = planes.shape
    edge = BoundaryConditions.repeat_edge(Buffer(planes, "picture"), [(0, width), (0, height)])
    across, blur = Func("across"), Func("blur")
    across[x, y, c] = (u16(edge[x - 1, y, c]) + u16(edge[x, y, c]) + u16(edge[x + 1, y, c])) / 3
    blur[x, y, c] = u8((across[x, y - 1, c] + across[x, y, c] + across[x, y + 1, c]) / 3)
    tail = TailStrategy.ShiftInwards if width >= _LANES and height >= _ROWS else TailStrategy.GuardWithIf
    blur.split(y, yo, yi, _ROWS, tail).parallel(yo).vectorize(x, _LANES, tail)
    return blur


def _generated() -> np.ndarray[Any, Any]:
    """Rings that get finer outward, so that the blur shows."""
    y, x = np.ogrid[-540:540, -960:960]
    return np.stack([(x * x + y * y) // scale % 2 * 255 for scale in (1900, 2000, 2100)], -1).astype(np.uint8)


def _read(path: Path) -> np.ndarray[Any, Any]:
    import imageio.v3 as imageio

    try:
        pixels = imageio.imread(path, plugin="pillow", index=0, rotate=True)
        if pixels.dtype == np.uint16:
            return np.asarray(pixels >> 8, np.uint8)
        return imageio.imread(path, plugin="pillow", index=0, rotate=True, mode="L" if pixels.ndim == 2 else "RGB")
    except OSError as error:
        raise HalideError(f"cannot read {path} as a picture: {error.strerror or 'its format is not known'}") from None


def _planes(pixels: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return np.ascontiguousarray(np.moveaxis(np.atleast_3d(pixels), -1, 0))


def _unused_path(stem: str) -> Path:
    paths = (Path(f"{stem}-{number}.png" if number > 1 else f"{stem}.png") for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _outline(program: Stmt) -> Iterator[str]:
    """The loops, with each store's loads counted rather than spelled out."""
    loops = next(node for node in walk(program) if isinstance(node, ProducerConsumer))
    return _lines(loops.body, 1)


def _lines(stmt: Stmt, depth: int) -> Iterator[str]:
    def line(text: str) -> str:
        text = "  " * depth + text.replace("blur.s0.", "").replace("blur.", "")
        return text if len(text) <= _WIDTH else text[: _WIDTH - 3] + "..."

    match stmt:
        case For(name, first, extent, body, kind):
            yield line(f"{kind} ({name}, {to_infix(first)}, {to_infix(extent)})")
            yield from _lines(body, depth + 1)
        case IfThenElse(condition, then_case, else_case):
            yield line(f"if ({to_infix(condition)})")
            yield from _lines(then_case, depth + 1)
            if else_case is not NO_OP:
                yield line("else")
                yield from _lines(else_case, depth + 1)
        case Store(value=value):
            nodes = list(walk(value))
            choices = [node for node in nodes if isinstance(node, Op) and node.op in ("min", "max")]
            clamps = sum(any(each.name.endswith(".v") for each in free_variables(node)) for node in choices)
            yield line(f"store: {sum(isinstance(node, Load) for node in nodes)} loads and {clamps or 'no'} clamps")
        case _:
            for part in children(stmt):
                if isinstance(part, Stmt):
                    yield from _lines(part, depth)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="  ", subsequent_indent="  ")


def _best_time(blur: Func, output: Buffer, **options: Any) -> float:
    return min(timeit.repeat(lambda: blur.realize(output, **options), number=1, repeat=_TIMINGS))
