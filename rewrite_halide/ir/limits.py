"""How large a text may be. Past a limit it is refused before any costly work."""

MAX_CHARACTERS = 5_000_000
MAX_WORDS = 500_000  # names, numbers, operators and punctuation
MAX_DEPTH = 20_000  # of brackets, of operators, or of statements; a sum of n terms is n deep
MAX_LANES = 1024

MAX_RULE_WORDS = 1000
MAX_RULE_DEPTH = 64
