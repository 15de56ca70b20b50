"""Generator: one use of a generator's class, from its settings to its Pipeline."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn, Unpack

from ...ir.errors import HalideError
from ..autoschedulers import AutoschedulerParams
from ..execution.callables import Callable, bound
from ..func import Func
from ..language.expr import ExprLike, Type
from ..offered import HalideClass
from ..options import Keywords
from ..pipeline import Pipeline
from ..target import Target
from .context import GeneratorContext, active_generator_context
from .declarations import GeneratorParam, InputPort, OutputBuffer, Port, Signature

_NAME = re.compile("[A-Za-z0-9](_?[A-Za-z0-9])*_?")
_AUTOSCHEDULER = "autoscheduler"


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name) or name == "generator_params":
        raise HalideError(f"{name!r} cannot be a name in a generator: use letters, digits and single underscores")
    return name


def checked_settings(settings: object) -> dict[str, Any]:
    if not isinstance(settings, Mapping) or not all(isinstance(key, str) for key in settings):
        raise HalideError(f"generator_params is a dict of values by name, not {settings!r}")
    return dict(settings)


class _Build:
    """A generator's state, kept apart from the attributes that its author is free to use."""

    def __init__(self, label: str, context: GeneratorContext, settings: dict[str, Any]) -> None:
        self.label, self.settings = label, settings
        self.target, self.autoscheduler = context.target(), context.autoscheduler_params()
        self.members: dict[str, Any] = {}  # what each declaration has become
        self.ports: dict[str, tuple[Port, Signature]] = {}
        self.requirements: list[tuple[Any, ...]] = []
        self.is_configuring = self.is_configured = False
        self.pipeline: Pipeline | None = None

    def refuse(self, problem: str) -> NoReturn:
        raise HalideError(f"in the generator {self.label}: {problem}")

    def names(self, kind: type[Port]) -> list[str]:
        return [name for name, (port, _) in self.ports.items() if isinstance(port, kind)]

    def take_autoscheduler(self) -> None:
        """From the settings `autoscheduler` and `autoscheduler.KEY`."""
        extra = dict(self.autoscheduler.extra)
        for key in [key for key in self.settings if key.partition(".")[0] == _AUTOSCHEDULER]:
            value, option = str(self.settings.pop(key)), key.partition(".")[2]
            if option in extra if option else self.autoscheduler.name:
                self.refuse(f"{key} is set by the GeneratorContext already")
            if option:
                extra[option] = value
            else:
                self.autoscheduler.name = value
        self.autoscheduler.extra = extra

    def check_settings(self) -> None:
        known = [name for name in self.members if name not in self.ports]
        open_parts = [f"{name}.{part}" for name in self.ports for part in ("type", "dim")]
        if unknown := self.settings.keys() - {*known, *open_parts}:
            self.refuse(f"it has no GeneratorParam {min(unknown)!r}. It has {', '.join(known) or 'none'}")


class Generator(HalideClass):
    """The base of a generator's class, which `@generator()` adds if it is missing."""

    _generator_name: ClassVar[str] = ""
    _alias_settings: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, generator_params: Mapping[str, Any] = {}) -> None:
        settings = {**self._alias_settings, **checked_settings(generator_params)}
        self._build = _Build(self._generator_name or type(self).__name__, active_generator_context(), settings)
        self._build.take_autoscheduler()
        for name, declared in self._declarations().items():
            if isinstance(declared, GeneratorParam):
                self._put(checked_name(name), declared._value(name, settings))

    @classmethod
    def _made(cls, settings: Mapping[str, Any]) -> Generator:
        """An author's own `__init__` need not take the settings."""
        generator = cls()
        if checked_settings(settings):
            Generator.__init__(generator, settings)
        return generator

    @classmethod
    def _declarations(cls) -> dict[str, Any]:
        """In the order written, a base's first."""
        members = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
        return {name: value for name, value in members.items() if isinstance(value, GeneratorParam | Port)}

    def _put(self, name: str, value: Any) -> None:
        self._build.members[name] = vars(self)[name] = value

    def __setattr__(self, name: str, value: Any) -> None:
        if "_build" in vars(self) and name in self._build.members:
            hint = f": define it as self.{name}[x, y] = ..." if name in self._build.names(OutputBuffer) else ""
            raise AttributeError(f"{name} is declared by the generator {self._build.label}, and cannot be set{hint}")
        super().__setattr__(name, value)

    def configure(self) -> None:
        """To override: it runs first, and may call `add_input` and `add_output`."""

    def generate(self) -> None:
        """To override: it defines and schedules the outputs."""
        self._build.refuse("it has no generate method")

    def allow_out_of_order_inputs_and_outputs(self) -> bool:
        """Not consulted: a callable takes the inputs first, wherever they are declared."""
        return False

    def context(self) -> GeneratorContext:
        return GeneratorContext(self._build.target, self._build.autoscheduler)

    def target(self) -> Target:
        return self._build.target

    def autoscheduler(self) -> AutoschedulerParams:
        return self._build.autoscheduler

    def using_autoscheduler(self) -> bool:
        return bool(self._build.autoscheduler.name)

    def natural_vector_size(self, type: Type) -> int:
        return self._build.target.natural_vector_size(type)

    def add_requirement(self, condition: ExprLike, *args: Any) -> None:
        if self._build.pipeline is not None:
            self._build.refuse("add_requirement comes too late, since its pipeline is made")
        self._build.requirements.append((condition, *args))

    def add_input(self, name: str, io: InputPort) -> None:
        self._add("add_input", name, io, InputPort)

    def add_output(self, name: str, io: OutputBuffer) -> None:
        self._add("add_output", name, io, OutputBuffer)

    def _add(self, call: str, name: str, port: Port, kind: type[Port]) -> None:
        if not self._build.is_configuring:
            self._build.refuse(f"{call} can only be called from configure")
        if not isinstance(port, kind):
            self._build.refuse(f"{call} cannot add a {type(port).__name__}")
        if hasattr(self, checked_name(name)):
            self._build.refuse(f"{call} cannot add {name}, since that name is taken")
        self._declare(name, port)

    def _declare(self, name: str, port: Port) -> None:
        signature = port._signature(checked_name(name), self._build.settings)
        self._build.ports[name] = port, signature
        self._put(name, port._make(name, signature))

    def _configure(self) -> None:
        build = self._build
        if build.is_configured:
            return
        for name, declared in self._declarations().items():
            if isinstance(declared, Port):
                self._declare(name, declared)
        build.is_configuring = True
        try:
            self.configure()
        finally:
            build.is_configuring = False
        build.check_settings()
        if not build.names(OutputBuffer):
            build.refuse("it declares no output")
        build.is_configured = True

    def _outputs(self) -> list[Func]:
        with self.context():  # for the generators that it calls
            self.generate()
        outputs: list[Func] = [self._build.members[name] for name in self._build.names(OutputBuffer)]
        for output in outputs:
            if not output.defined():
                self._build.refuse(f"generate did not define the output {output.name()}")
        return outputs

    @classmethod
    def call(cls, /, *args: Any, generator_params: Mapping[str, Any] = {}, **named: Any) -> Any:
        """The output Func for these inputs, or a tuple of them, to realize or to use in another pipeline."""
        generator = cls._made(generator_params)
        generator._configure()
        build = generator._build
        names = build.names(InputPort)
        for name, value in zip(names, bound(build.label, names, args, named), strict=True):
            port, signature = build.ports[name]
            assert isinstance(port, InputPort)
            generator._put(name, port._bind(name, signature, value))
        outputs = generator._outputs()
        return tuple(outputs) if outputs[1:] else outputs[0]

    def compile_to_callable(self, **keywords: Unpack[Keywords]) -> Callable:
        """A function of the inputs and then the outputs. The keywords are those of `realize`."""
        build = self._build
        self._configure()
        if build.pipeline is None:
            pipeline = Pipeline(self._outputs())
            for requirement in build.requirements:
                pipeline.add_requirement(*requirement)
            if self.using_autoscheduler():
                pipeline.apply_autoscheduler(build.target, build.autoscheduler)
            build.pipeline = pipeline
        inputs = [build.members[name] for name in build.names(InputPort)]
        return build.pipeline.compile_to_callable(inputs, build.target, **keywords)
