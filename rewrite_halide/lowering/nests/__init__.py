"""Loop nests: where each Func is computed, and over which region."""
