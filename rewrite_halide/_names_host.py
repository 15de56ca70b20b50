"""Public names that are on their way into `__init__`."""

from .frontend.enums import TargetArch, TargetOS, TargetProcessorTune
from .frontend.execution.callables import Callable
from .frontend.generators import (
    Generator,
    GeneratorContext,
    GeneratorParam,
    InputBuffer,
    InputScalar,
    OutputBuffer,
    OutputScalar,
    active_generator_context,
    alias,
    create_callable_from_generator,
    generator,
)
from .frontend.language.buffer import BufferDimension
from .frontend.language.params import Dimension
from .frontend.target import target_feature_for_device_api
from .frontend.target_queries import (
    target_arch_is,
    target_bits,
    target_has_feature,
    target_natural_vector_size,
    target_os_is,
)

__all__ = [
    "BufferDimension",
    "Callable",
    "Dimension",
    "Generator",
    "GeneratorContext",
    "GeneratorParam",
    "InputBuffer",
    "InputScalar",
    "OutputBuffer",
    "OutputScalar",
    "TargetArch",
    "TargetOS",
    "TargetProcessorTune",
    "active_generator_context",
    "alias",
    "create_callable_from_generator",
    "generator",
    "target_arch_is",
    "target_bits",
    "target_feature_for_device_api",
    "target_has_feature",
    "target_natural_vector_size",
    "target_os_is",
]
