"""What the body of a generator's class declares. Each generator makes its own values, Params and Funcs from these."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...ir.errors import HalideError
from ...ir.types import SCALAR_TYPES
from ..func import Func
from ..image_param import ImageParam
from ..language.buffer import Buffer
from ..language.exchange import is_array
from ..language.expr import Type, user_type
from ..language.params import Param
from ..language.types import Bool, Float, Int
from ..offered import HalideClass, Omission, stays_out

_PYTHON_TYPES = {bool: Bool(), int: Int(32), float: Float(32)}
_NAMED_TYPES = {type_.dtype: user_type(type_) for type_ in SCALAR_TYPES}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False, "": False}


def _types_of(given: Any) -> tuple[Type, ...]:
    """From a Type, `bool`, `int` or `float`, a list of those, or text such as "uint8,float32"."""
    if isinstance(given, str):
        return tuple(_named_type(word.strip()) for word in given.split(","))
    if isinstance(given, list | tuple):
        return tuple(type_ for part in given for type_ in _types_of(part))
    if isinstance(given, Type):
        return (given,)
    if isinstance(given, type) and given in _PYTHON_TYPES:
        return (_PYTHON_TYPES[given],)
    raise HalideError(f"expected a type such as UInt(8), or bool, int or float, not {given!r}")


def _named_type(word: str) -> Type:
    if word in ("float16", "bfloat16"):
        stays_out(f"The type {word}", Omission.HALF_FLOATS)
    if word not in _NAMED_TYPES:
        raise HalideError(f"{word!r} is not a type: use one of {', '.join(_NAMED_TYPES)}")
    return _NAMED_TYPES[word]


def _converted(kind: type, value: Any, role: str) -> Any:
    if kind is Type:
        types = _types_of(value)
        return list(types) if types[1:] else types[0]
    try:
        converted = _TRUTHS[value.lower()] if kind is bool and isinstance(value, str) else kind(value)
    except (KeyError, OverflowError, TypeError, ValueError):
        raise HalideError(f"{role} has type {kind.__name__}, and cannot be {value!r}") from None
    return converted


class GeneratorParam(HalideClass):
    """A setting that is fixed before the pipeline is defined. Its default decides its type."""

    def __init__(self, value: bool | int | float | str | Type) -> None:
        if type(value) not in (bool, int, float, str, Type):
            raise HalideError(f"a GeneratorParam is a bool, an int, a float, a str or a Type, not {value!r}")
        self._default = value

    def _value(self, name: str, settings: Mapping[str, Any]) -> Any:
        return _converted(type(self._default), settings.get(name, self._default), f"the GeneratorParam {name}")


class Signature(NamedTuple):
    types: tuple[Type, ...]
    dimensions: int

    def __str__(self) -> str:
        return f"{self.dimensions}-dimensional, of {', '.join(map(str, self.types))}"


class Port(HalideClass):
    """An input or an output. What it leaves as None comes from the settings `NAME.type` and `NAME.dim`."""

    def __init__(self, types: Any, dimensions: int | None) -> None:
        self._types = () if types is None else _types_of(types)
        self._dimensions = None if dimensions == -1 else dimensions

    def _signature(self, name: str, settings: Mapping[str, Any]) -> Signature:
        for key, declared in ((f"{name}.type", self._types or None), (f"{name}.dim", self._dimensions)):
            if declared is None and key not in settings:
                raise HalideError(f"{key} is left open by its declaration, so generator_params must give it")
            if declared is not None and key in settings:
                raise HalideError(f"{key} is fixed by its declaration, so generator_params cannot give it")
        dimensions = _converted(int, settings.get(f"{name}.dim", self._dimensions), f"{name}.dim")
        if dimensions < 0:
            raise HalideError(f"{name} cannot have {dimensions} dimensions")
        return Signature(self._types or _types_of(settings[f"{name}.type"]), dimensions)

    def _make(self, name: str, signature: Signature) -> Any:
        """What `generate` finds under its name."""
        raise NotImplementedError


class InputPort(Port):
    def _signature(self, name: str, settings: Mapping[str, Any]) -> Signature:
        signature = super()._signature(name, settings)
        if len(signature.types) != 1:
            raise HalideError(f"the input {name} needs one type, but is {signature}")
        return signature

    def _bind(self, name: str, signature: Signature, value: Any) -> Any:
        """What `generate` finds under its name when `call` gives it a value."""
        raise NotImplementedError


def _fitting(name: str, signature: Signature, value: Any, dimensions: int) -> Any:
    if (found := Signature((value.type(),), dimensions)) != signature:
        raise HalideError(f"the input {name} is {signature}, but what it was given is {found}")
    return value


class InputBuffer(InputPort):
    def __init__(self, type: Any, dimensions: int | None) -> None:
        super().__init__(type, dimensions)

    def _make(self, name: str, signature: Signature) -> ImageParam:
        return ImageParam(signature.types[0], signature.dimensions, name)

    def _bind(self, name: str, signature: Signature, value: Any) -> Any:
        if isinstance(value, ImageParam):
            return _fitting(name, signature, value, value.dimensions())
        if not is_array(value):
            raise HalideError(f"the input {name} takes an ImageParam, a Buffer or an array, not {value!r}")
        buffer, image = Buffer(value), self._make(name, signature)
        image.set(_fitting(name, signature, buffer, buffer.dimensions()))
        return image


class InputScalar(InputPort):
    def __init__(self, type: Any) -> None:
        super().__init__(type, 0)

    def _make(self, name: str, signature: Signature) -> Param:
        return Param(signature.types[0], name)

    def _bind(self, name: str, signature: Signature, value: Any) -> Any:
        if isinstance(value, Param):
            return _fitting(name, signature, value, 0)
        if not isinstance(value, int | float | np.generic):
            raise HalideError(f"the input {name} takes a Param or a number, not {value!r}")
        return Param(signature.types[0], name, value)  # type: ignore[arg-type]


class OutputBuffer(Port):
    def _make(self, name: str, signature: Signature) -> Func:
        return Func(list(signature.types), signature.dimensions, name)


class OutputScalar(OutputBuffer):
    def __init__(self, types: Any) -> None:
        super().__init__(types, 0)
