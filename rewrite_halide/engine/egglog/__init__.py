"""egglog itself: its versions, its loading, and the recasting of rules for its speed."""

from .database import Database, Snapshot
from .sexpressions import Expression, parts, read, write
from .tuning import MIRROR, Tuner

__all__ = ["MIRROR", "Database", "Expression", "Snapshot", "Tuner", "parts", "read", "write"]
