"""Correctly rounded float32 division and square roots, for a device that has neither those nor float64.

The device's own operation gives 25 bits of the result to within a few units. The exact remainder, which is small
enough for wrapping 32-bit integers, then corrects them and says which way to round.
"""

from __future__ import annotations

from ...ir.types import F32
from .dialect import C
from .terms import Term

_SHARED = """\
// Whether a float is finite and not zero. Its bits are asked, since a device may take a subnormal for zero.
static inline bool is_ordinary(float a) {
    return (as_uint(a) & 0x7fffffffu) - 1u < 0x7f7fffffu;
}

// The magnitude of an ordinary float as x * 2^(y - 23), with 24 bits in x.
static inline int2 unpacked(float a) {
    const int field = as_int(a) >> 23 & 0xff, fraction = as_int(a) & 0x7fffff;
    const int shift = clz(fraction) - 8;
    return field ? (int2)(fraction | 0x800000, field - 127) : (int2)(fraction << shift, -126 - shift);
}

// The bits of the float nearest to digits * 2^(exponent - 24), or to a little more. There are 25 digits.
static inline uint nearest_bits(uint digits, int exponent, bool is_more) {
    const int dropped = clamp(-125 - exponent, 1, 26);
    const uint kept = digits >> dropped, rest = digits - (kept << dropped), tie = 1u << (dropped - 1);
    const bool is_up = rest > tie || (rest == tie && (is_more || (kept & 1)));
    return exponent > 127 ? 0x7f800000u : ((uint)max(exponent + 126, 0) << 23) + kept + is_up;
}"""

_FUNCTIONS = {
    "div": """\
static inline float rounded_div(float a, float b) {
    if (!is_ordinary(a) || !is_ordinary(b)) return a / b;
    const int2 top = unpacked(a), bottom = unpacked(b);
    const int is_less = top.x < bottom.x;
    const uint dividend = top.x << is_less;
    uint digits = (uint)((float)dividend / (float)bottom.x * 0x1p24f);
    int rest = as_int((dividend << 24) - digits * bottom.x);
    for (; rest < 0; digits--) rest += bottom.x;
    for (; rest >= bottom.x; digits++) rest -= bottom.x;
    const uint sign = (as_uint(a) ^ as_uint(b)) & 0x80000000u;
    return as_float(sign | nearest_bits(digits, top.y - bottom.y - is_less, rest != 0));
}""",
    "sqrt": """\
static inline float rounded_sqrt(float a) {
    if (!is_ordinary(a) || as_int(a) < 0) return sqrt(a);
    const int2 parts = unpacked(a);
    const uint square = parts.x << (parts.y & 1);
    int digits = (int)sqrt((float)square * 0x1p25f);
    int rest = as_int((square << 25) - (uint)digits * digits);
    for (; rest < 0; digits--) rest += 2 * digits - 1;
    for (; rest > 2 * digits; digits++) rest -= 2 * digits + 1;
    return as_float(nearest_bits(digits, parts.y >> 1, rest != 0));
}""",
}


def rounded(c: C, operator: str, args: list[Term]) -> Term:
    """`div` or `sqrt`, a lane at a time."""
    name = f"rounded_{operator}"
    c.definitions.setdefault("nearest_bits", _SHARED)
    c.definitions.setdefault(name, _FUNCTIONS[operator])

    def each_lane(c: C, *vectors: Term) -> Term:
        lanes = range(vectors[0].type.lanes)
        return c.vector([c.call(F32, name, *(c.lane(vector, lane) for vector in vectors)) for lane in lanes])

    type_ = args[0].type
    return c.helper(name, type_, each_lane, *args) if type_.is_vector else c.call(F32, name, *args)
