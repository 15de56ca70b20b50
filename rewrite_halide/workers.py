"""Child processes for work that can't be interrupted, or whose libraries would change the caller's process.

They are plain subprocesses. The pools of joblib and of the standard library refuse to start in a daemonic process,
leave helper processes behind, and let a busy worker outlive a parent that was killed.
"""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeVar

from .ir.errors import HalideError

_T = TypeVar("_T")
_Item = TypeVar("_Item")
_POLL_SECONDS, _EXIT_SECONDS = 0.02, 5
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

    def finish(self) -> None:
        """Stop an idle child after its exit handlers have run."""
        if self._child:
            with suppress(OSError, subprocess.TimeoutExpired):
                _send(self._child.process.stdin, None)
                self._child.process.wait(_EXIT_SECONDS)
        self.stop()

    def stream(self, work: Callable[..., Iterator[_T]], *arguments: Any) -> Iterator[_T]:
        """What a generator yields, or passes to `tell`, in the child. `deadline` may be moved meanwhile."""
        if self._child and self._child.megabytes() > 0.75 * self.megabytes:  # earlier work had a higher limit
            self.stop()
        child, is_idle = self.start(), False
        try:
            with suppress(OSError):  # if the child has died, the reader finds out
                _send(child.process.stdin, (work, arguments, self.megabytes))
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

    def reply(self, answer: object) -> None:
        """To the item that the child passed to `ask`."""
        assert self._child
        with suppress(OSError):
            _send(self._child.process.stdin, answer)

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

        # In a session of its own it doesn't get the terminal's Ctrl-C.
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._watched = psutil.Process(self.process.pid)
        self.messages: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=_relay, args=(self.process.stdout, self.messages), daemon=True).start()
        self._errors: deque[bytes] = deque(maxlen=8)
        self._listener = threading.Thread(target=_collect, args=(self.process.stderr, self._errors), daemon=True)
        self._listener.start()

    def megabytes(self) -> float:
        import psutil

        with suppress(psutil.Error):
            return float(self._watched.memory_info().rss / 1e6)
        return 0

    def last_words(self) -> str:
        self.process.kill()
        status = self.process.wait()
        self._listener.join(1)
        said = b"".join(self._errors)[-300:].decode(errors="replace").strip()
        return f"the worker process ended with status {status}" + f": {said}" * bool(said)

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()  # type: ignore[union-attr]


class Crew:
    """Workers that share out a list of tasks, by default one a core. Close it to end them."""

    def __init__(self, size: int | None = None) -> None:
        self._size, self._workers = size, [Worker()]
        self._threads: list[threading.Thread] = []

    def share(
        self, work: Callable[[_Item, Worker], _T], items: Sequence[_Item], per_worker: int = 1
    ) -> Iterator[tuple[_Item, _T]]:
        """Each item with its result, as they finish. `work` runs in a thread here, and watches over its worker."""
        waiting, finished = deque(items), SimpleQueue[tuple[_Item, _T] | BaseException]()

        def take_turns(worker: Worker) -> None:
            while not worker.is_cancelled:
                try:
                    item = waiting.popleft()
                except IndexError:
                    return
                try:
                    finished.put((item, work(item, worker)))
                except BaseException as error:
                    finished.put(error)
                    return

        wanted = len(items) // per_worker
        if wanted > 1:
            self._size = self._size or self._workers[0].call(_usable_cores)
            self._workers += [Worker() for _ in range(len(self._workers), min(wanted, self._size))]
        self._threads = [threading.Thread(target=take_turns, args=(each,), daemon=True) for each in self._workers]
        for thread in self._threads:
            thread.start()
        for _ in items:
            if isinstance(result := finished.get(), BaseException):
                raise result
            yield result

    def close(self) -> None:
        for worker in self._workers:
            worker.is_cancelled = True
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(1)
        for worker in self._workers:
            worker.stop()


def _usable_cores() -> int:
    """The count allows for a container's quota. It is asked of a child, since importing joblib sets a variable."""
    from joblib import cpu_count

    return int(cpu_count())


_idle: list[Worker] = []
# These four are for the child's side.
_answers: IO[bytes] | None = None
_answering = threading.Lock()
_requests: SimpleQueue[bytes] = SimpleQueue()
_allowed_megabytes = float("inf")  # which holds for a worker's own workers too


@contextmanager
def borrowed_worker() -> Iterator[Worker]:
    """Starting one takes about a second, so they are kept."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = Worker()
    worker.deadline, worker.megabytes = float("inf"), _allowed_megabytes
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
    global _answers, _allowed_megabytes
    questions, _answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A pipeline's script must neither read the requests nor print among the answers.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def listen() -> None:
        _relay(questions, _requests)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while data := _requests.get():
        try:
            if (request := pickle.loads(data)) is None:
                return
            work, arguments, _allowed_megabytes = request
            for item in work(*arguments):
                tell(item)
            _answer("done", None)
        except HalideError as error:
            _answer("error", str(error))
        except BaseException as error:  # egglog's panics are not Exceptions
            _answer("crash", f"{type(error).__name__}: {error}")


def tell(item: object) -> None:
    """Put an item into the parent's stream at once, from a callback in the child that can't yield it."""
    _answer("item", item)


def ask(question: object) -> Any:
    """As `tell`, and then wait for the parent's `reply`."""
    tell(question)
    return pickle.loads(_requests.get())


def _answer(kind: str, content: object) -> None:
    with _answering:
        _send(_answers, (kind, content))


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


def _collect(pipe: IO[bytes], latest: deque[bytes]) -> None:
    with pipe:
        while text := os.read(pipe.fileno(), 4096):
            latest.append(text)
