"""Definitions that mean the same as a pipeline's, and take less work."""

from .rewriting import Rewriting
from .search import rewritings

__all__ = ["Rewriting", "rewritings"]
