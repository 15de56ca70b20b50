"""The variants that `autotune` has crowned, for this process and for later ones."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakValueDictionary

from ....backend import Device
from ....ir.definitions import Pipeline
from ....ir.records import from_json, to_json
from ....process import usable_cores
from ...options import Options
from .variant import Variant

_MOST_KEPT = 32


class Winners:
    """Those of one pipeline on one device, the latest first."""

    def __init__(self, pipeline: Pipeline, options: Options, device: Device) -> None:
        from .. import stored

        machine = device.name, device.platform, device.version, device.is_gpu, device.limits, usable_cores()
        self._entry = stored.entry_for(pipeline, stored.options_key(options), machine, shelf="winners")
        self.variants = self.stored()

    def stored(self) -> list[Variant]:
        body = self._entry.read()
        return [] if body is None else list(from_json(body, [Variant]))

    def replace(self, variants: Iterable[Variant]) -> None:
        self.variants = list(dict.fromkeys(variants))[:_MOST_KEPT]
        _crowned.add(self)
        self._entry.write(to_json(tuple(self.variants)).encode())


_shared = WeakValueDictionary[tuple[Pipeline, Options, Device], Winners]()
_crowned: set[Winners] = set()  # these outlive their Funcs, since the disk cache may be off


def winners_of(pipeline: Pipeline, options: Options, device: Device) -> Winners:
    key = pipeline, options, device
    return _shared.get(key) or _shared.setdefault(key, Winners(*key))
