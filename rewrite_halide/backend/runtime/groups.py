"""The sizes of work-groups, within what a device and a built kernel allow."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ...ir.errors import HalideError
from ..drivers import Device

_LEAST_GPU_GROUP = 64  # fewer work-items leave a GPU's scheduler nothing to switch to


class GroupTooLarge(HalideError):
    """A block has more threads than can run together. The arguments are the message, its threads, and the most."""

    def __str__(self) -> str:
        return str(self.args[0])


def check_group(func: str, threads: Sequence[int], device: Device, largest: int) -> None:
    extents = device.limits.group_extents
    if prod(threads) > largest or any(size > most for size, most in zip(threads, extents, strict=False)):
        shape, most = ("x".join(map(str, sizes)) for sizes in (threads, extents))
        message = f"the blocks of {func} have {shape} threads, and {device.name} runs at most {largest}, within {most}"
        raise GroupTooLarge(message, prod(threads), largest)


def tasks_in_a_group(tasks: int, device: Device, largest: int, preferred: int) -> int:
    """For a parallel loop. A CPU's driver gives a whole work-group to one core, so there each task is its own."""
    if not device.is_gpu:
        return 1
    spread = 1 << max(tasks // device.limits.compute_units, 1).bit_length() - 1  # so that no unit is left idle
    return min(max(preferred, _LEAST_GPU_GROUP), spread, largest, device.limits.group_extents[0])
