"""Rules as data: the rule language, its loader and the built-in library."""
