"""The loop tree as text, in the form of Halide's `print_loop_nest`."""

from __future__ import annotations

import re

from ...engine.direct import constant
from ...ir.names import as_typed
from .placement import LoopTree
from .sites import Production, Site


def outline(tree: LoopTree) -> str:
    stored: dict[Site, list[Production]] = {}
    for production in tree.productions:
        level = production.function.schedule.store_at
        if level and not production.site.matches(level):
            outer = next(site for site in production.site.outwards() if site.matches(level))
            stored.setdefault(outer, []).append(production)
    lines = []
    pending: list[tuple[int, Site | str]] = [(0, tree.root)]
    while pending:
        depth, item = pending.pop()
        if isinstance(item, str):
            lines.append("  " * depth + item + "\n")
        else:
            pending += reversed(_parts(item, depth, stored.get(item, []), tree.outputs))
    return as_typed("".join(lines))


def _parts(site: Site, depth: int, stored: list[Production], outputs: list[Production]) -> list[tuple[int, Site | str]]:
    headers = [_loop_header(site)] if site.loop and site.variable and not site.loop.tie else []
    headers += [f"store {name}:" for name in dict.fromkeys(production.function.name for production in stored)]
    parts: list[tuple[int, Site | str]] = list(enumerate(headers, depth))
    depth += len(headers)
    for group in site.groups:
        parts += enumerate((f"produce {production.function.name}:" for production in group.productions), depth)
        parts += [(depth + len(group.productions), start) for start in group.starts]
        consumed = [production for production in group.productions if production not in outputs]
        parts += enumerate((f"consume {production.function.name}:" for production in consumed), depth)
        depth += len(consumed)
    parts += [(depth, fork) for fork in site.forks]
    if site.stage:
        parts.append((depth, site.inner or f"{site.stage.production.function.name}(...) = ..."))
    return parts


def _loop_header(site: Site) -> str:
    assert site.loop
    low, high = map(constant, site.loop.span)
    bounds = "" if low is None or high is None or site.loop.is_rebased else f" in [{low}, {high}]"
    path = re.sub(r"\$[^.]*", "", site.loop.path)  # the suffixes that tell namesakes apart
    return f"{site.loop.scheduled.kind} {path}{bounds}:"
