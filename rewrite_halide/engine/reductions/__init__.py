"""Proves and simplifies expressions that hold reductions."""

from .engine import LawEngine
from .settling import Move
from .terms import Atoms, has_reductions

__all__ = ["Atoms", "LawEngine", "Move", "has_reductions"]
