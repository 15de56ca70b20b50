"""Experiments: many inputs under many variants, from a config file to results."""
