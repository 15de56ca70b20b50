"""egglog itself: its versions, its loading, and the recasting of rules for its speed."""

from .database import Database, Snapshot
from .sexpressions import Expression, parts, read, write
from .tuning import Tuner

__all__ = ["Database", "Expression", "Snapshot", "Tuner", "parts", "read", "write"]
