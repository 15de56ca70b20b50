"""The helper process that `delegation` starts. Its arguments are the descriptors of a socket and of shared memory."""

from __future__ import annotations

import io
import mmap
import signal
import sys
import threading
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import lru_cache
from multiprocessing.connection import Connection
from os import fstat
from queue import SimpleQueue
from typing import TYPE_CHECKING

from ...ir.buffers import Array
from ...ir.errors import HalideError
from ...ir.records import from_json
from ..drivers import Device, choose_device
from ..emitted import RECORD_CLASSES
from ..measurements import Probed
from .delegation import Answer, Request
from .executable import can_run_here

if TYPE_CHECKING:
    from .loaded import LoadedProgram


@lru_cache(maxsize=8)
def _found(described: Device) -> Device:
    device = choose_device(described.selector)
    if (device.name, device.version) != (described.name, described.version):
        raise HalideError(f"a new process no longer finds {described} as device {described.selector}")
    return replace(described, handle=device.handle)


@lru_cache(maxsize=64)
def _loaded(program: str, device: Device) -> LoadedProgram:
    if not can_run_here(device):
        raise HalideError("PoCL has no folder with room to write in. Name one in POCL_CACHE_DIR")
    from .loaded import LoadedProgram

    return LoadedProgram(from_json(program, RECORD_CLASSES), device)


@lru_cache(maxsize=1)
def _mapped(descriptor: int, size: int) -> mmap.mmap:
    return mmap.mmap(descriptor, size)


def _answer(request: Request, descriptor: int) -> Answer:
    printed, staged = io.StringIO(), list[Array]()
    try:
        device = _found(request.device)
        program = _loaded(request.program, device)
        if request.placements is not None:
            memory = _mapped(descriptor, fstat(descriptor).st_size)
            buffers = {name: placement.buffer_in(memory) for name, placement in request.placements.items()}
            if request.probed:
                from .measuring import measure

                emitted, probed = (
                    from_json(text, [*RECORD_CLASSES, Probed]) for text in (request.program, request.probed)
                )
                return Answer("", [], None, measure(emitted, probed, device, buffers, request.params))
            with redirect_stdout(printed):
                program.run(buffers, request.params, staged)
    except HalideError as error:
        return Answer(printed.getvalue(), [], error)
    return Answer(printed.getvalue(), staged, None)


def _listen(socket: Connection, requests: SimpleQueue[Request]) -> None:
    """The end of the socket interrupts the main thread, so that no kernel outlives the process that wanted it."""
    with suppress(EOFError, OSError):
        while True:
            requests.put(socket.recv())
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def _serve(socket: Connection, descriptor: int) -> None:
    requests: SimpleQueue[Request] = SimpleQueue()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    with suppress(KeyboardInterrupt):
        threading.Thread(target=_listen, args=(socket, requests), daemon=True).start()
        while True:
            answer = _answer(requests.get(), descriptor)
            with suppress(ConnectionError):
                socket.send(answer)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
