"""Expressions that ask about the Target."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ir.types import BOOL
from .enums import TargetArch, TargetFeature, TargetOS
from .language.expr import Expr, Type, wrap
from .language.images import Input
from .language.params import ScalarInput
from .offered import member_name
from .target import Target, get_host_target, get_jit_target_from_environment


class _FeatureQuery(ScalarInput):
    """Like a Param that each run sets from its Target."""

    is_argument = False


_queries: dict[TargetFeature, _FeatureQuery] = {}


def answers_for(target: Target | None) -> dict[Input, Any]:
    """The values of the `target_has_feature` expressions in a run with this Target."""
    if target is None or not _queries:
        return {}
    return {query: np.bool_(target.has_feature(feature)) for feature, query in _queries.items()}


def target_has_feature(feature: TargetFeature) -> Expr:
    name = member_name(TargetFeature, feature)
    query = _queries.setdefault(feature, _FeatureQuery(f"target_has_{name}", BOOL))
    query.value = np.bool_(get_jit_target_from_environment().has_feature(feature))
    return wrap(query.variable, [query])


# Every pipeline runs on this machine, so the rest are constants.


def target_arch_is(arch: TargetArch) -> Expr:
    return Expr(np.bool_(member_name(TargetArch, arch) == get_host_target().arch.name))


def target_os_is(os: TargetOS) -> Expr:
    return Expr(np.bool_(member_name(TargetOS, os) == get_host_target().os.name))


def target_bits() -> Expr:
    return Expr(get_host_target().bits)


def target_natural_vector_size(type: Type) -> Expr:
    return Expr(get_host_target().natural_vector_size(type))
