"""The rule checker. Importing it loads neither z3, sympy nor Hypothesis."""

from .driver import check_files, check_rules, require_sound
from .reports import Counterexample, RuleReport, Verdict

__all__ = ["Counterexample", "RuleReport", "Verdict", "check_files", "check_rules", "require_sound"]
