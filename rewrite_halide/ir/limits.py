"""How large a text or a program may be. Past a limit it is refused before any costly work."""

from .errors import HalideError

MAX_CHARACTERS = 5_000_000
MAX_WORDS = 500_000  # names, numbers, operators and punctuation
MAX_DEPTH = 20_000  # of brackets, of operators, or of statements; a sum of n terms is n deep
MAX_LANES = 1024

MAX_REDUCTION_STEPS = 20_000_000  # in one evaluation by the interpreter, over all its reductions and points
MAX_NESTED_REDUCTIONS = 32

MAX_RULE_WORDS = 1000
MAX_RULE_DEPTH = 64

MAX_NODES = 200_000  # distinct ones, in a definition, and in a program once it is inlined and unrolled
MAX_DIMENSIONS = 32  # of a Func, an RDom or a buffer; NumPy takes 64 in all
MAX_SPLITS = 64  # and fusions and renamings, in one stage
MAX_LEVELS = 64  # of Funcs that are computed inside each other's loops


def require_at_most(count: int, limit: int, subject: str, things: str) -> None:
    if count > limit:
        raise HalideError(f"{subject} has {count:,} {things}, and the limit is {limit:,}")


def require_size(nodes: int, subject: str, advice: str) -> None:
    if nodes > MAX_NODES:
        raise HalideError(f"{subject} has more than {MAX_NODES:,} nodes, which is the limit. {advice}")
