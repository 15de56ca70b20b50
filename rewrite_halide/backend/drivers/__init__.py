"""The OpenCL drivers of this process, and their devices. Importing this starts no driver."""

from .choice import choose_device
from .devices import Device
from .start import list_devices
from .vectors import cpu_extensions, cpu_vector_bits, device_vector_bits

__all__ = ["Device", "choose_device", "cpu_extensions", "cpu_vector_bits", "device_vector_bits", "list_devices"]
