"""Definitions that mean the same as a pipeline's, and take less work."""

from .rewriting import Rewriting

__all__ = ["Rewriting"]
