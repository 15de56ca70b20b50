"""The keywords that `realize` and the compile calls take beyond Halide's."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, cast, get_args

from ..ir.errors import HalideError
from ..process import checked_switch, is_switched_on
from .enums import TargetFeature
from .target import Target

if TYPE_CHECKING:
    from .search import Search

PathLike = str | os.PathLike[str]
Schedule = Literal["written", "automatic", "complete", "plain"]


class Candidate(NamedTuple):
    """For benchmarks and the fuzzer, `schedule=Candidate(n)` is the nth automatic schedule for a run of any size."""

    number: int


Mode = Schedule | Candidate


class SearchKeywords(TypedDict, total=False):
    """Settings of the workbench."""

    cost: str | Mapping[str, float] | Callable[..., float] | None
    extractor: str | Callable[..., Any] | None
    extractor_seconds: float | None
    seed: int | None
    max_iterations: int | None
    max_nodes: int | None
    max_seconds: float | None
    max_megabytes: int | None
    builtin_rules: bool | None
    baseline: bool | None


class Keywords(SearchKeywords, total=False):
    device: Any  # as for backend.choose_device
    fast_math: bool | None
    rules: PathLike | Iterable[PathLike]
    check_rules: bool
    without: str | Iterable[str] | None
    schedule: Mode | None
    verify: bool


class Options(NamedTuple):
    """Those that decide what the compiler makes of a pipeline."""

    fast_math: bool
    rule_files: tuple[tuple[str, bytes], ...]  # each with its content, so that an edit recompiles
    check_rules: bool
    without: tuple[str, ...]
    verify: bool = False
    search: Search | None = None


_FAST_MATH, _WITHOUT, _SCHEDULE = "REWRITE_HALIDE_FAST_MATH", "REWRITE_HALIDE_WITHOUT", "REWRITE_HALIDE_SCHEDULE"
_SCHEDULES = get_args(Schedule)
_PLAIN = {fast_math: Options(fast_math, (), True, ()) for fast_math in (False, True)}


def options_of(target: Target | None, keywords: Keywords) -> Options:
    if target is None and len(keywords) == ("fast_math" in keywords) and not os.environ.get(_WITHOUT):
        # The usual call, which a small realize would otherwise spend a fifth of its time on.
        fast_math = keywords.get("fast_math")
        return _PLAIN[is_switched_on(_FAST_MATH) if fast_math is None else checked_switch("fast_math", fast_math)]
    if unknown := keywords.keys() - Keywords.__optional_keys__:
        raise HalideError(f"unknown keyword {min(unknown)}: use {', '.join(Keywords.__annotations__)} or target")
    if not isinstance(target, Target | None):
        raise HalideError(f"expected a Target, not {target!r}: give sizes as one list, as in realize([640, 480])")
    fast_math, without = keywords.get("fast_math"), keywords.get("without")
    if fast_math is None:
        is_strict = target is not None and target.has_feature(TargetFeature.StrictFloat)
        fast_math = is_switched_on(_FAST_MATH) and not is_strict
    if without is None:
        without = os.environ.get(_WITHOUT, "")
    names = without.replace(",", " ").split() if isinstance(without, str) else without
    paths = keywords.get("rules") or ()
    files = tuple(map(_rule_file, paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]))
    check_rules = checked_switch("check_rules", keywords.get("check_rules", True))
    verify = checked_switch("verify", keywords.get("verify", False))
    search = None
    if given := {name: value for name, value in keywords.items() if name in SearchKeywords.__optional_keys__}:
        from .search import search_of

        search = search_of(given)
    return Options(checked_switch("fast_math", fast_math), files, check_rules, tuple(sorted(names)), verify, search)


def mode_of(keywords: Keywords, is_autoscheduled: bool) -> Mode:
    """The keyword decides, or else a call of `apply_autoscheduler`, or else the environment."""
    source, choice = "schedule=", keywords.get("schedule")
    if choice is None:
        if is_autoscheduled or not (text := os.environ.get(_SCHEDULE)):
            return "automatic" if is_autoscheduled else "written"
        source, choice = _SCHEDULE, cast(Schedule, text.strip().lower())
    if choice not in _SCHEDULES and not isinstance(choice, Candidate):
        raise HalideError(f'{source} takes "written", "automatic", "complete" or "plain", not {choice!r}')
    return choice


def _rule_file(path: PathLike) -> tuple[str, bytes]:
    if not isinstance(path, str | os.PathLike):
        raise HalideError(f"rules= takes the paths of rule files, not {path!r}")
    try:
        with open(os.fspath(path), "rb") as file:
            content = file.read()
    except OSError as error:
        raise HalideError(f"cannot read the rule file {path}: {error.strerror}") from None
    if b"analysis" in content:  # an edit of its file must recompile too
        from ..rules.language.analyses import with_analyses_inside

        content = with_analyses_inside(content.decode("utf-8-sig", "replace"), os.fspath(path)).encode()
    return os.fspath(path), content
