"""Passes that make statements cheaper, and leave their loops as they are."""
