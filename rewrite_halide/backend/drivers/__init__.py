"""The OpenCL drivers of this process, and their devices. Importing this starts no driver."""

from .choice import choose_device
from .devices import Device
from .start import list_devices

__all__ = ["Device", "choose_device", "list_devices"]
