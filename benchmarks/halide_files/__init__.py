"""Halide's own Python lessons, generators and tests, run from a checkout with `halide` standing for this package."""
