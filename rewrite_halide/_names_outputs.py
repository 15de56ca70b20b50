"""Public names that are on their way into `__init__`."""

from .frontend.autoschedulers import AutoschedulerParams, AutoSchedulerResults, load_plugin

__all__ = ["AutoSchedulerResults", "AutoschedulerParams", "load_plugin"]
