"""The rule checker."""
