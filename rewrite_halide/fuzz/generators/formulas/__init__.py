"""Random pipelines of nested and windowed reductions: what the algebra acts on, and what must stop it."""

from .drawing import random_formula

__all__ = ["random_formula"]
