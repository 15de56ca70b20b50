"""The OpenCL drivers of this process, and their devices."""
