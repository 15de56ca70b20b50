"""The lines that say where the rules below them run."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ...ir.text.tokens import END, Tokens
from .model import Aim, Settings, Stage

KEYWORDS = ("stage", "device", "rounds", "nonlinear", "fallback", "serves")
_DEVICES = {"cpu": ("cpu", "other_cpu"), "gpu": ("gpu",), "pocl": ("cpu",), "other_cpu": ("other_cpu",)}


def read_setting(tokens: Tokens, settings: Settings) -> Settings:
    keyword = tokens.take_name()
    if keyword == "stage":
        settings = replace(settings, stages=frozenset(map(Stage, _choices(tokens, list(Stage), "a stage"))))
    elif keyword == "device":
        named = _choices(tokens, _DEVICES, "a kind of device")
        settings = replace(settings, devices=frozenset(kind for name in named for kind in _DEVICES[name]))
    elif keyword == "serves":
        settings = replace(settings, aims=frozenset(map(Aim, _choices(tokens, list(Aim), "an aim"))))
    elif keyword == "rounds":
        if not (tokens.next.isdecimal() and len(tokens.next) < 7 and (rounds := int(tokens.next))):
            raise tokens.unexpected("a number of rounds")
        tokens.at += 1
        settings = replace(settings, rounds=rounds)
    elif keyword == "fallback":
        settings = replace(settings, fallbacks=settings.fallbacks + 1)
    else:
        settings = replace(settings, is_nonlinear=True)
    if tokens.next != END:
        raise tokens.unexpected("the end of the line")
    return settings


def _choices(tokens: Tokens, known: Collection[str], what: str) -> list[str]:
    found: list[str] = []
    while not found or tokens.accept(",") or tokens.next in known:
        if tokens.next not in known:
            raise tokens.unexpected(f"{what} ({', '.join(known)})")
        found.append(tokens.take_name())
    return found
