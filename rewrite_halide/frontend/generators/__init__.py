"""Generators: classes that declare a pipeline's settings, inputs and outputs, and define it in `generate`."""

from .context import GeneratorContext, active_generator_context
from .declarations import GeneratorParam, InputBuffer, InputScalar, OutputBuffer, OutputScalar
from .instances import Generator
from .registry import alias, create_callable_from_generator, generator

__all__ = [
    "Generator",
    "GeneratorContext",
    "GeneratorParam",
    "InputBuffer",
    "InputScalar",
    "OutputBuffer",
    "OutputScalar",
    "active_generator_context",
    "alias",
    "create_callable_from_generator",
    "generator",
]
