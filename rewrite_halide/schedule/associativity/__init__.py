"""Which updates are associative, and by which operator."""

from .operators import Values, identity_of
from .recognition import Part, Reduction, recognise

__all__ = ["Part", "Reduction", "Values", "identity_of", "recognise"]
