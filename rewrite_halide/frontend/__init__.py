"""Halide's Python API. It records programs as the data of `ir.definitions`, then has them compiled and run."""
