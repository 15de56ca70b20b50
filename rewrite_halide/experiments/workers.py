"""Child processes to run egglog in. A step of egglog can't be interrupted, but its process can be ended."""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeVar

from ..ir.errors import HalideError

_T = TypeVar("_T")
_POLL_SECONDS = 0.02
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Overtime(Exception):
    pass


class OutOfMemory(Exception):
    pass


class Crash(HalideError):
    """The process ended by itself, or the work raised something other than a HalideError."""


class Worker:
    """One child at a time. Work that is left unfinished takes the child with it, and the next starts anew."""

    def __init__(self) -> None:
        self.deadline = float("inf")  # by time.monotonic
        self.megabytes = float("inf")
        self.is_cancelled = False  # another thread may set it
        self._child: _Child | None = None

    def start(self) -> _Child:
        if self._child is None or self._child.process.poll() is not None:
            self.stop()
            self._child = _Child()
        return self._child

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.end()

    def stream(self, work: Callable[..., Iterator[_T]], *arguments: Any) -> Iterator[_T]:
        """What a generator yields in the child. `deadline` may be moved meanwhile."""
        if self._child and self._child.megabytes() > 0.75 * self.megabytes:  # earlier work had a higher limit
            self.stop()
        child, is_idle = self.start(), False
        try:
            with suppress(OSError):  # if the child has died, the reader finds out
                _send(child.process.stdin, (work, arguments))
            while (message := self._next(child))[0] == "item":
                yield message[1]
            is_idle = child.megabytes() < self.megabytes / 2  # freed memory is seldom given back
            if message[0] == "error":
                raise HalideError(message[1])
        finally:
            if not is_idle:
                self.stop()

    def call(self, work: Callable[..., _T], *arguments: Any) -> _T:
        (result,) = self.stream(_once, work, *arguments)
        return result  # type: ignore[no-any-return]

    def _next(self, child: _Child) -> tuple[str, Any]:
        while True:
            if self.is_cancelled or time.monotonic() > self.deadline:
                raise Overtime
            try:
                data = child.messages.get(timeout=_POLL_SECONDS)
            except Empty:
                if child.megabytes() > self.megabytes:
                    raise OutOfMemory from None
                continue
            kind, content = pickle.loads(data) if data else ("crash", child.last_words())
            if kind == "crash":
                raise Crash(content)
            return kind, content


class _Child:
    def __init__(self) -> None:
        import psutil

        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        # In a session of its own it doesn't get the terminal's Ctrl-C.
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
        )
        self._watched = psutil.Process(self.process.pid)
        self.messages: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=_relay, args=(self.process.stdout, self.messages), daemon=True).start()

    def megabytes(self) -> float:
        import psutil

        with suppress(psutil.Error):
            return float(self._watched.memory_info().rss / 1e6)
        return 0

    def last_words(self) -> str:
        self.process.kill()
        status = self.process.wait()
        self._errors.seek(0)
        said = self._errors.read()[-300:].decode(errors="replace").strip()
        return f"the worker process ended with status {status}" + f": {said}" * bool(said)

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        for file in (self.process.stdin, self._errors):
            with suppress(OSError):
                file.close()  # type: ignore[union-attr]


_idle: list[Worker] = []


@contextmanager
def borrowed_worker() -> Iterator[Worker]:
    """Starting one takes about a second, so they are kept."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = Worker()
    worker.deadline = worker.megabytes = float("inf")
    try:
        yield worker
    finally:
        _idle.append(worker)


@atexit.register
def stop_idle_workers() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def serve() -> None:
    """The child's side. It ends as soon as its parent does, even in the middle of a step."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a pipeline's script prints must not get among the answers
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        _relay(os.fdopen(os.dup(0), "rb"), requests)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while request := requests.get():
        try:
            work, arguments = pickle.loads(request)
            for item in work(*arguments):
                _send(answers, ("item", item))
            _send(answers, ("done", None))
        except HalideError as error:
            _send(answers, ("error", str(error)))
        except BaseException as error:  # egglog's panics are not Exceptions
            _send(answers, ("crash", f"{type(error).__name__}: {error}"))


def _once(work: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    yield work(*arguments)


def _send(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe is not None
    pickle.dump(pickle.dumps(message), pipe)
    pipe.flush()


def _relay(pipe: IO[bytes], messages: SimpleQueue[bytes]) -> None:
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))
    messages.put(b"")
