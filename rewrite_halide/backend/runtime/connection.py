"""The queue and the memory that all programs on a device share, and how a thread waits for the device."""

from __future__ import annotations

import threading
import time
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyopencl as cl
from pyopencl.tools import ImmediateAllocator, MemoryPool

from ...ir.locks import fork_safe_lock
from ...process import keep_for_good
from ..drivers import Device
from ..drivers.fork import holders
from ..drivers.host_state import host_preserved

# Work that last took no longer than this is awaited inside the driver, which is quickest but deaf to signals.
BRIEF_SECONDS = 0.25
MOST_BYTES_POOLED = 1 << 30  # of intermediate buffers, for the next run
_SPIN_SECONDS, _LONGEST_NAP = 1e-4, 0.01
_NAPS = 32  # a nap is this much shorter than the wait so far, which bounds the time that is overslept
_SECONDS_TO_STOP = 1.0


class Connection:
    """Runs take turns, under the lock."""

    def __init__(self, device: Device, is_timed: bool = False) -> None:
        self.context = device.context or cl.Context([device.handle])
        properties: Any = cl.command_queue_properties.PROFILING_ENABLE if is_timed else 0
        self.queue = cl.CommandQueue(self.context, device.handle, properties)
        self.pool, self.lock = MemoryPool(ImmediateAllocator(self.queue)), threading.RLock()
        self.works_in_place = device.is_native and self._shares_host_memory()
        self._stop = np.zeros(1, np.int32)
        self.stop_flag = cl.Buffer(self.context, cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR, hostbuf=self._stop)
        self.abandoned: list[object] = []  # what the kernels of an interrupted run may still use
        holders.add(self)

    def _shares_host_memory(self) -> bool:
        """Whether a buffer on a host pointer is that very memory. OpenCL lets a driver keep a copy instead."""
        memory = np.zeros(65, np.uint8)
        buffer = cl.Buffer(self.context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory[1:])  # not aligned
        cl.enqueue_fill_buffer(self.queue, buffer, np.ones(1, np.uint8), 0, buffer.size).wait()
        return bool(memory[1:].all())

    def trim_pool(self) -> None:
        if self.pool.managed_bytes > MOST_BYTES_POOLED:
            self.pool.free_held()

    def wait(self) -> None:
        """Wait for all that is queued, in a way that lets signal handlers run."""
        if threading.current_thread() is threading.main_thread():
            self._poll(float("inf"))
        self.queue.finish()

    def abandon(self, *in_use: object) -> None:
        """Give up on what is queued. Kernels that can stop do so, and the memory of the rest stays theirs."""
        self.abandoned += (self, *in_use)
        keep_for_good(self.abandoned)
        self._stop[0] = 1
        try:
            if self._poll(_SECONDS_TO_STOP):
                self.recover()
        except cl.Error:  # the failure that is being raised says more
            pass

    def recover(self) -> None:
        """Wait for the end of what was abandoned."""
        self.wait()
        self._stop[0] = 0
        self.abandoned.clear()

    def _poll(self, seconds: float) -> bool:
        """Whether the queue emptied in so many seconds."""
        marker, started = cl.enqueue_marker(self.queue), time.monotonic()
        self.queue.flush()
        while marker.command_execution_status > cl.command_execution_status.COMPLETE:
            waited = time.monotonic() - started
            if waited > seconds:
                return False
            if waited > _SPIN_SECONDS:
                time.sleep(min(waited / _NAPS, _LONGEST_NAP))
        return True


_connections: WeakKeyDictionary[Device, Connection] = WeakKeyDictionary()
_timed_connections: WeakKeyDictionary[Device, Connection] = WeakKeyDictionary()
_lock = fork_safe_lock()


def connection_to(device: Device, is_timed: bool = False) -> Connection:
    """A queue that times its launches makes them slower, so profiles have a connection of their own."""
    connections = _timed_connections if is_timed else _connections
    with _lock:
        if device not in connections:
            with host_preserved():  # some drivers load their compiler with the first context
                connections[device] = Connection(device, is_timed)
        return connections[device]
