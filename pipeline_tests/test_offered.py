"""A part of Halide that is missing here is told apart from a slip of the keyboard."""

import inspect

import halide
import pytest

import rewrite_halide as hl
from rewrite_halide.frontend.offered import missing_names, omitted_names

# Halide's are ImageParams, Params and Funcs. Ours give way to those when a generator is made.
DECLARATIONS = {"InputBuffer", "InputScalar", "OutputBuffer", "OutputScalar"}
WITH_FIELDS = (hl.Target, hl.AutoschedulerParams, hl.AutoSchedulerResults)


def public_names(owner):
    return {name for name in dir(owner) if not name.startswith("_") and not inspect.ismodule(getattr(owner, name))}


def offered_names(ours):
    ours = ours() if ours in WITH_FIELDS else ours
    return {*dir(ours), *getattr(ours, "__annotations__", ()), *getattr(ours, "__members__", ())}


def test_the_missing_names_are_those_of_halide_s_bindings():
    owners = {
        name: (getattr(halide, name), getattr(hl, name)) for name in public_names(halide) & set(dir(hl)) - DECLARATIONS
    }
    owners = {name: pair for name, pair in owners.items() if all(map(inspect.isclass, pair))} | {"halide": (halide, hl)}
    missing = {name: public_names(theirs) - offered_names(ours) for name, (theirs, ours) in owners.items()}
    of_any_enum = {"name", "value"}
    missing = {
        name: names - of_any_enum if hasattr(owners[name][1], "__members__") else names
        for name, names in missing.items()
    }
    listed = [(owner, name) for owner, names in missing_names().items() for name in names] + [*omitted_names()]
    assert sorted((owner, name) for owner, names in missing.items() for name in names) == sorted(listed)


@pytest.mark.parametrize(
    ("owner", "typed", "meant"),
    [(hl.Func(), "vectorise", "vectorize"), (hl, "clampp", "clamp"), (hl.TailStrategy, "roundup", "RoundUp")],
)
def test_a_misspelt_name_is_an_attribute_error_with_the_near_name(owner, typed, meant):
    with pytest.raises(AttributeError, match=f"no attribute '{typed}'. Did you mean '{meant}'") as raised:
        getattr(owner, typed)
    assert not isinstance(raised.value, hl.HalideError)
