"""Rules in other tools' source files, put into the rule language."""

from .egg import egg_rules, is_egg
from .halide import halide_rules, is_cpp, translated_line

__all__ = ["egg_rules", "halide_rules", "is_cpp", "is_egg", "translated_line"]
