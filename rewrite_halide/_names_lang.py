"""Public names that are on their way into `__init__`."""

__all__: list[str] = []
