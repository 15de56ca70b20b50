"""Types that no value has, and what the language takes for a Tuple, a float and a dimension."""

import warnings

import pytest

import rewrite_halide as hl

x = hl.Var("x")


def test_handles_and_vectors_are_described_but_have_no_values():
    vector = hl.UInt(8).with_lanes(16)
    assert [str(each) for each in (hl.Handle(), vector, hl.Bool(4))] == ["handle64", "uint8x16", "boolx4"]
    assert hl.Handle().is_handle() and not hl.Handle().can_represent(hl.UInt(8))
    assert vector.element_of() == hl.UInt(8) and vector.with_bits(16).can_represent(vector)
    assert vector.is_max(255) and hl.Int(8).is_min(-128) and not hl.Float(32).is_min(0)
    for type_, cause in ((hl.Handle(), "extern functions"), (vector, "vectorize")):
        with pytest.raises(hl.HalideError, match=cause):
            hl.cast(type_, x)
    with pytest.raises(hl.HalideError, match="16-bit floats"):
        hl.Float(32).with_bits(16)


def test_any_class_with_a_length_and_items_is_a_tuple():
    class Powers:
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return x ** (index + 1)

    f = hl.Func()
    f[x] += Powers()
    assert [part[3] for part in f.interpret([4])] == [3, 9]


def test_a_float_beside_an_integer_warns_if_it_loses_digits():
    with pytest.warns(RuntimeWarning, match="rounded to float32") as caught:
        x * 0.123456789012
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert {each.type() for each in (x * 0.1, hl.f32(x) * 0.123456789012)} == {hl.Float(32)}


def test_mistakes_are_also_the_errors_that_halide_raises():
    f = hl.Func()
    for mistake, kind in ((lambda: hl.RDom([(0, 2)])[1], KeyError), (lambda: f[x] + 1 + 1, TypeError)):
        with pytest.raises(kind) as raised:
            mistake()
        assert isinstance(raised.value, hl.HalideError)
    with pytest.raises(hl.HalideError, match="undefined RDom"):
        hl.Expr(hl.RDom())
