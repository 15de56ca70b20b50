"""Hands a pipeline to lowering and to the backend. The compiler is loaded only if the disk cache lacks it."""

from __future__ import annotations

import os
import threading
from collections import Counter
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from .. import backend
from ..backend.runtime.warm_up import warm_up_compiler
from ..ir.definitions import Pipeline
from . import stored
from .options import Options

if TYPE_CHECKING:
    from ..engine import Engine
    from ..ir.nodes import Stmt
    from ..lowering import Lowered, Target
    from .shapes import KnownShapes

# Threads that want the same pipeline wait for one compilation.
_lock = threading.RLock()
_VECTOR_BITS = {"X86_V4": 512, "AVX512_SKX": 512, "X86_V3": 256, "AVX2": 256}  # by NumPy's names


@dataclass(frozen=True)
class Compilation:
    lowered: Lowered
    fired: Counter[str]  # matches, by rule

    @property
    def statement(self) -> Stmt:
        return self.lowered.program.body

    @property
    def passes(self) -> tuple[tuple[str, Stmt], ...]:
        return self.lowered.passes


@dataclass(frozen=True)
class Built:
    executable: backend.Executable
    output_region: stored.MinsAndExtents


def _engine(options: Options) -> Engine:
    from ..engine import Engine
    from ..rules.library import builtin_rules
    from ..rules.loader import parse_rules

    texts = ((content.decode(errors="replace"), path) for path, content in options.rule_files)
    added = [rule for text, path in texts for rule in parse_rules(text, path)]
    if added and options.check_rules:
        from ..check import require_sound  # which loads z3

        require_sound(added)
    return Engine([*builtin_rules(), *added] if added else None, fast_math=options.fast_math, without=options.without)


@cache
def _vector_bits() -> int:
    """Of this machine's CPU."""
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return max(_VECTOR_BITS.get(name, 128) for name in ("", *extensions["baseline"], *extensions.get("found", ())))


def target_of(is_gpu: bool, shapes: KnownShapes) -> Target:
    from ..lowering import Target

    return Target(is_gpu, frozenset(shapes), _vector_bits(), os.cpu_count() or 1)


@lru_cache(maxsize=64)
def _lower(pipeline: Pipeline, options: Options, target: Target) -> Compilation:
    from .. import lowering

    engine = _engine(options)
    return Compilation(lowering.lower(pipeline, engine, target), Counter(engine.fired))


def lower(pipeline: Pipeline, options: Options, is_gpu: bool, shapes: KnownShapes) -> Compilation:
    with _lock:
        return _lower(pipeline, options, target_of(is_gpu, shapes))


@lru_cache(maxsize=64)
def _build(pipeline: Pipeline, options: Options, device: backend.Device, shapes: KnownShapes) -> Built:
    dialect = backend.dialect_of(device, options.fast_math)
    # A rule file may move. Its stem names its rule set.
    files = tuple((PurePath(path).stem, content) for path, content in options.rule_files)
    machine = (str(device), device.handle.driver_version, device.is_gpu, dialect, _vector_bits(), os.cpu_count())
    entry = stored.entry_for(pipeline, options._replace(rule_files=files), machine, shapes)
    found = stored.recall(entry)
    if found is None:
        warm_up_compiler(device)
        lowered = lower(pipeline, options, device.is_gpu, shapes).lowered
        found = stored.Stored(backend.emit_for(lowered.program, dialect), lowered.output_region)
        stored.remember(entry, found)
    return Built(backend.Executable(found.emitted, device), found.output_region)


def build(pipeline: Pipeline, options: Options, device: backend.Device, shapes: KnownShapes) -> Built:
    with _lock:
        return _build(pipeline, options, device, shapes)


def loop_nest_text(pipeline: Pipeline, options: Options, target: Target) -> str:
    from .. import lowering

    with _lock:
        return lowering.loop_nest_text(pipeline, _engine(options), target)


def schedule_text(pipeline: Pipeline, options: Options, target: Target) -> str:
    from .. import lowering

    with _lock:
        return lowering.schedule_text(pipeline, _engine(options), target)
