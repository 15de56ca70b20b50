"""Random unscheduled pipelines that look like real work, at megapixel sizes."""

from .workload import IMPORTS, Workload, random_workload, scene

__all__ = ["IMPORTS", "Workload", "random_workload", "scene"]
