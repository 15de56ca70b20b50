"""Halide's calls that move a Buffer between host and device, which scripts make around a run."""

from __future__ import annotations

from typing import Any


class Residence:
    """A run reads what a Buffer holds and has written its result when it returns, so nothing is ever stale.

    The flags are kept for the script alone. A call that gives a status gives 0, for success.
    """

    __slots__ = ("_is_device_dirty", "_is_host_dirty")  # unset until asked for, which keeps a new Buffer cheap

    def host_dirty(self) -> bool:
        return getattr(self, "_is_host_dirty", False)

    def device_dirty(self) -> bool:
        return getattr(self, "_is_device_dirty", False)

    def set_host_dirty(self, dirty: bool = True) -> None:
        self._is_host_dirty = bool(dirty)

    def set_device_dirty(self, dirty: bool = True) -> None:
        self._is_device_dirty = bool(dirty)

    def copy_to_host(self) -> int:
        self.set_device_dirty(False)
        return 0

    def copy_to_device(self, device_api: Any = None, target: Any = None) -> int:
        self.set_host_dirty(False)
        return 0

    def device_malloc(self, device_api: Any = None, target: Any = None) -> int:
        return 0

    def device_sync(self) -> int:
        return 0

    device_free = device_deallocate = device_detach_native = copy_to_host
