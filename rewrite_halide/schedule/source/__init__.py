"""A pipeline's definitions as the Python that builds them."""

from .definitions import Source
from .identifiers import Identifiers, comment

__all__ = ["Identifiers", "Source", "comment"]
