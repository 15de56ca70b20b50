"""Lowered programs as the OpenCL C of their kernels, and the statement that launches those."""
