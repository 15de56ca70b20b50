"""Public names that are on their way into `__init__`."""

from .frontend.language.bits import concat_bits, extract_bits
from .frontend.language.effects import memoize_tag, print, print_when, require, undef
from .frontend.language.randomness import random_float, random_int, random_uint
from .frontend.language.references import FuncTupleElementRef
from .frontend.language.types import Handle

__all__ = [
    "FuncTupleElementRef",
    "Handle",
    "concat_bits",
    "extract_bits",
    "memoize_tag",
    "print",
    "print_when",
    "random_float",
    "random_int",
    "random_uint",
    "require",
    "undef",
]
