"""The workbench's settings, as a compilation takes them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..extract import CostFunction, Policy
from ..plugins import Plugin
from ..setting_checks import SEARCH_CHECKS, checked


@dataclass(frozen=True)
class Search:
    """How far the e-graphs of a compilation grow, and what is chosen from them. None leaves it to the compiler."""

    policy: Policy
    builtin_rules: bool = True
    baseline: bool = False
    max_iterations: int | None = None
    max_nodes: int | None = None
    max_seconds: float | None = None
    max_megabytes: int | None = None

    @property
    def has_functions(self) -> bool:
        """Whether a user's code has a say. No key on disk can stand for that."""
        return isinstance(self.policy.cost, CostFunction) or isinstance(self.policy.extractor, Plugin)


_POLICY = {"cost": "cost", "extractor": "extractor", "extractor_seconds": "seconds", "seed": "seed"}


def search_of(given: Mapping[str, Any]) -> Search | None:
    """None if these are the defaults."""
    values = {name: checked(name, value, SEARCH_CHECKS) for name, value in given.items() if value is not None}
    if isinstance(cost := values.get("cost"), CostFunction):
        latest = _latest(cost.plugin)
        values["cost"] = latest[0] = cost if latest[0].has_changed else latest[0]
    policy = Policy(**{field: values.pop(name) for name, field in _POLICY.items() if name in values})
    search = Search(policy, **values)
    return None if search == Search(Policy()) else search


@lru_cache(maxsize=64)
def _latest(plugin: Plugin) -> list[CostFunction]:
    """A cell for the one that compiled programs are keyed by. It gives way when the function changes its answers."""
    return [CostFunction(plugin)]
