"""The rule checker. z3, sympy and Hypothesis are imported only when a rule has to be examined."""

from .driver import check_files, check_rules, require_sound
from .reports import Counterexample, RuleReport, Verdict

__all__ = ["Counterexample", "RuleReport", "Verdict", "check_files", "check_rules", "require_sound"]
