"""An emitted program that is ready to run on a device, in this process or else in a helper."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING

from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.errors import HalideError
from ..drivers import Device
from ..drivers.fork import drivers
from ..drivers.pocl_folder import current_folder, is_usable
from ..emitted import Emitted
from .groups import check_group

if TYPE_CHECKING:
    from ..measurements import Measurements, Probed
    from .delegation import DelegatedProgram
    from .loaded import LoadedProgram
    from .replay import Replay

_PURPOSES = {"cl_khr_fp64": "float64", "cl_khr_int64_base_atomics": "64-bit atomic updates"}


def can_run_here(device: Device) -> bool:
    """Not after a fork, nor once the disk of PoCL's folder has filled: a driver cannot be started again."""
    return not drivers.are_inherited and (not device.is_pocl_on_cpu or is_usable(current_folder()))


class Executable:
    def __init__(self, emitted: Emitted, device: Device) -> None:
        if device.shortcoming:
            raise HalideError(f"{emitted.name} cannot run on {device.name}, which {device.shortcoming}")
        for extension in sorted(emitted.extensions - device.extensions):
            raise HalideError(f"{emitted.name} needs {_PURPOSES[extension]}, and {device.name} lacks {extension}")
        for kernel in emitted.kernels:
            if prod(kernel.fixed_threads) > 1:
                check_group(kernel.func, kernel.fixed_threads, device, device.limits.group_size)
        self.emitted, self._device = emitted, device
        self._loaded: LoadedProgram | None = None
        self._delegated: DelegatedProgram | None = None
        if can_run_here(device):
            from .loaded import LoadedProgram

            self._loaded = LoadedProgram(emitted, device)
        else:
            self._delegate().build()

    @property
    def source(self) -> str:
        return self.emitted.source

    def run(
        self,
        buffers: Mapping[str, HostBuffer],
        params: Mapping[str, Scalar] = {},
        staged: list[Array] | None = None,
    ) -> Replay | None:
        """The buffers have the program's types and ranks, and no two on the host overlap.

        The buffers that the host fills are added to `staged`. Gives a way to repeat the run, if it has one.
        """
        staged = [] if staged is None else staged
        if self._loaded and not drivers.are_inherited:
            return self._loaded.run(buffers, params, staged)
        self._delegate().run(buffers, params, staged)
        return None

    def measure(self, probed: Probed, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]) -> Measurements:
        """Time the kernels, and run their `probed` copies. The buffers are as for `run`, and stay as they are."""
        if self._loaded and can_run_here(self._device):
            from .measuring import measure

            return measure(self.emitted, probed, self._device, buffers, params)
        return self._delegate().measure(probed, buffers, params)

    def _delegate(self) -> DelegatedProgram:
        from .delegation import DelegatedProgram

        self._delegated = self._delegated or DelegatedProgram(self.emitted, self._device)
        return self._delegated
