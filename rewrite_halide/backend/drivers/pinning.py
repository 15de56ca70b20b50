"""Pins PoCL's threads apart. Linux often wakes them on one core, which halves the speed of a short kernel."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_NAME = b"opencl-driver"


@contextmanager
def naming_new_threads() -> Iterator[None]:
    """A thread inherits its maker's name, which tells the drivers' threads from any that the host starts meanwhile."""
    own, name = Path("/proc/thread-self/comm"), None
    with suppress(OSError):
        name = own.read_bytes().removesuffix(b"\n")
        own.write_bytes(_NAME)
    try:
        yield
    finally:
        with suppress(OSError):
            if name is not None:
                own.write_bytes(name)


def pin_driver_threads(pool_size: int) -> None:
    """Share out the CPUs that the threads were born with. A user who sets POCL_AFFINITY has chosen already."""
    if "POCL_AFFINITY" in os.environ:
        return
    with suppress(OSError):
        for number, thread in enumerate(driver_threads()):
            os.sched_setaffinity(thread, share_of(sorted(os.sched_getaffinity(thread)), number, pool_size))


def share_of(cpus: Sequence[int], thread: int, pool_size: int) -> Sequence[int]:
    """With fewer threads than CPUs each gets several, so that such processes do not crowd the same ones."""
    shares = min(pool_size, len(cpus))
    return cpus[thread % shares :: shares]


def driver_threads() -> list[int]:
    threads = []
    for task in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # it has ended
            if (task / "comm").read_bytes().strip() == _NAME:
                threads.append(int(task.name))
    return sorted(threads)
