"""Which device a line's OpenCL text is a claim about."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeGuard

from ...rules.language import OperatorLine, Rule

if TYPE_CHECKING:
    from ...backend import Device


def has_opencl(rule: Rule) -> TypeGuard[OperatorLine]:
    return isinstance(rule, OperatorLine) and rule.opencl is not None


def device_for(line: Rule, device: Device | str | None) -> Device:
    """With none given, the one that a pipeline would get which the line is for."""
    from ...backend import choose_device

    return choose_device(device, wants_gpu=line.settings.devices == {"gpu"})


def selector_of(device: Device) -> str:
    """Text by which another process finds it."""
    return device.selector or f"{device.platform}:{device.name}"
