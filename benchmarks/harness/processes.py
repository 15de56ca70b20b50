"""A contender's own process: it starts with empty caches, compiles one program, and then runs it when asked."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import platform
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
import psutil

from ..cold_start import caches_in
from ..timing import seconds_of
from .contenders import Failure, Run

# Makes the first call, and gives the call, its output and what it measured. It must pickle.
Prepare = Callable[[], tuple[Run, np.ndarray, Any]]

SLOW_CALL = 0.5  # seconds; beside that, cold caches and sleeping threads cost nothing
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
WATCH = 0.25  # seconds between looks at a process that has not answered


class Limits(NamedTuple):
    seconds: float  # for each answer
    gigabytes: float  # resident


def _keep_freed_memory() -> None:
    """Halide frees its intermediates after each call, and ours are kept. Page faults would be up to 2/3 of its time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def _serve(parent: Connection, caches: str, prepare: Prepare) -> None:
    """Sends what was measured of the first call, then its output, then a turn's seconds for each request."""
    os.environ.update(caches_in(caches))
    try:
        run, output, first_call = prepare()
    except Failure as failure:
        parent.send(failure)
        return
    parent.send(first_call)
    parent.send(output)
    _keep_freed_memory()
    while parent.recv():
        warm_up = seconds_of(run)
        parent.send(warm_up if warm_up > SLOW_CALL else seconds_of(run, calls=2))


class Child:
    """The parent's end of a contender's process."""

    def __init__(self, connection: Connection, process: multiprocessing.process.BaseProcess, limits: Limits):
        self._connection, self._process, self._limits = connection, process, limits

    def _overrun(self, seconds: float) -> str | None:
        with suppress(psutil.Error):
            if psutil.Process(self._process.pid).memory_info().rss > self._limits.gigabytes * 1e9:
                return f"over {self._limits.gigabytes:g} GB"
        return f"over {self._limits.seconds:g} s" if seconds > self._limits.seconds else None

    def answer(self) -> Any:
        """The next thing that the process sends. One that overruns a limit is ended, so that it slows nobody."""
        start = time.monotonic()
        while not self._connection.poll(WATCH):
            if overrun := self._overrun(time.monotonic() - start):
                self.end()
                raise Failure(overrun, "it was ended")
        try:
            answer = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise Failure("crashed", f"its exit status is {self._process.exitcode}") from None
        if isinstance(answer, Failure):
            raise answer
        return answer

    def turn(self) -> float:
        self._connection.send("turn")
        return self.answer()

    def end(self) -> None:
        self._process.kill()
        self._process.join()


@contextmanager
def started(prepare: Prepare, limits: Limits) -> Iterator[Child]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as caches, ours:
        process = context.Process(target=_serve, args=(theirs, caches, prepare))
        with theirs:
            process.start()
        child = Child(ours, process, limits)
        try:
            yield child
        finally:
            child.end()
