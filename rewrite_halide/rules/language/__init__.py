"""The rule language: its model and its loader."""
