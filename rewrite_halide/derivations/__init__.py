"""How a result came about, whether it is true, and why a rule had no part in it."""

from .analyses import analysis_in_words
from .engines import as_term, minimal
from .obstacles import Cause
from .page import as_html, as_page
from .search import derive
from .steps import Derivation, Step, Verification, checked
from .unsoundness import AUDITED_TABLES, Grown, UnsoundError, Unsoundness, audit, audit_question, audit_result
from .verification import fault_in, verified
from .why import Reason, why_in_expression, why_in_pipeline

__all__ = [
    "AUDITED_TABLES",
    "Cause",
    "Derivation",
    "Grown",
    "Reason",
    "Step",
    "UnsoundError",
    "Unsoundness",
    "Verification",
    "analysis_in_words",
    "as_html",
    "as_page",
    "as_term",
    "audit",
    "audit_question",
    "audit_result",
    "checked",
    "derive",
    "fault_in",
    "minimal",
    "verified",
    "why_in_expression",
    "why_in_pipeline",
]
