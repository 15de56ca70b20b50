"""Hands a pipeline to lowering and to the backend. Importing this module loads egglog."""

from __future__ import annotations

import threading
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from .. import backend, lowering
from ..engine import Engine
from ..ir.definitions import Pipeline, Program
from ..rules.library import builtin_rules
from ..rules.loader import load_rules
from .options import Options

if TYPE_CHECKING:
    from ..backend.executable import Executable
    from ..ir.nodes import Stmt
    from .shapes import KnownShapes

# Threads that want the same pipeline wait for one compilation.
_lock = threading.RLock()


@dataclass(frozen=True)
class Compilation:
    lowered: lowering.Lowered
    fired: Counter[str]  # matches, by rule

    @property
    def statement(self) -> Stmt:
        return self.lowered.program.body

    @property
    def passes(self) -> tuple[tuple[str, Stmt], ...]:
        return self.lowered.passes


@dataclass(frozen=True)
class Built:
    lowered: lowering.Lowered
    executable: Executable


def _engine(options: Options) -> Engine:
    added = [rule for path, _ in options.rule_files for rule in load_rules(path)]
    if added and options.check_rules:
        from ..check import require_sound  # which loads z3

        require_sound(added)
    return Engine(
        [*builtin_rules(), *added] if added else None, fast_math=options.fast_math, without=options.without
    )


@lru_cache(maxsize=64)
def _lower(pipeline: Pipeline, options: Options, target: lowering.Target) -> Compilation:
    engine = _engine(options)
    return Compilation(lowering.lower(pipeline, engine, target), Counter(engine.fired))


def lower(pipeline: Pipeline, options: Options, is_gpu: bool, shapes: KnownShapes) -> Compilation:
    with _lock:
        return _lower(pipeline, options, lowering.Target(is_gpu, frozenset(shapes)))


@lru_cache(maxsize=64)
def _executable(program: Program, device: backend.Device, fast_math: bool) -> Executable:
    return backend.build(program, device, fast_math=fast_math)


def build(pipeline: Pipeline, options: Options, device: backend.Device, shapes: KnownShapes) -> Built:
    with _lock:
        lowered = lower(pipeline, options, device.is_gpu, shapes).lowered
        return Built(lowered, _executable(lowered.program, device, options.fast_math))


def loop_nest_text(pipeline: Pipeline, options: Options) -> str:
    with _lock:
        return lowering.loop_nest_text(pipeline, _engine(options))
