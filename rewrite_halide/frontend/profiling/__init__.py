"""Where a pipeline's time goes. `session` makes a profile, and loads the compiler to do so."""

from .report import FuncProfile, KernelProfile, LoopProfile, Profile

__all__ = ["FuncProfile", "KernelProfile", "LoopProfile", "Profile"]
