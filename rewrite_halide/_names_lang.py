"""Public names that are on their way into `__init__`."""

from .frontend.language.effects import memoize_tag, print, print_when, require, undef
from .frontend.language.randomness import random_float, random_int, random_uint

__all__ = ["memoize_tag", "print", "print_when", "random_float", "random_int", "random_uint", "require", "undef"]
