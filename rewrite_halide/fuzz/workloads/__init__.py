"""Random unscheduled pipelines that look like real work, at megapixel sizes."""

from .workload import Workload, random_workload, scene

__all__ = ["Workload", "random_workload", "scene"]
