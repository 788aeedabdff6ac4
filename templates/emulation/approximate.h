// The approximate instructions. Each is a table for one or two binades, and a rule for the rest.
// ulpscope.machine.tables says which operands each table is of.
#pragma once
#include "emulation/operations.h"

namespace ulp::machine {

// Most entries lie within a byte of the first of their run, and a table of such bytes is small
// enough for the processor's cache. Mirrors ulpscope.machine.tables.
struct Entries {
  static constexpr int run = 32, far = -128;
  const u32 *whole, *firsts;
  const signed char* offsets;
};

// Python maps those that a kernel needs before it is launched.
static Entries tables[int(Table::COUNT)];

inline u32 entry(Table table, u32 index) {
  const Entries& own = tables[int(table)];
  const int offset = own.offsets[index];
  return offset == Entries::far ? own.whole[index] : own.firsts[index / Entries::run] + offset;
}

// The fields of a float, or with 20 places of the upper half of a double.
template <int places>
struct Word {
  static constexpr u32 sign_mask = 1u << 31, unit = 1u << places, infinity = sign_mask - unit;
  static constexpr u32 nan = sign_mask - 1;
  static constexpr int bias = infinity / unit / 2;

  u32 sign, size, fraction;
  int exponent;

  explicit Word(u32 bits)
      : sign(bits & sign_mask),
        size(bits & ~sign_mask),
        fraction(bits & (unit - 1)),
        exponent(int(size >> places) - bias) {}

  bool is_zero() const { return size < unit; }

  // A positive value times 2^shift, flushed if that is too small.
  static u32 scaled(u32 bits, int shift) {
    const i64 moved = i64(bits) + i64(shift) * unit;
    return moved < unit ? 0 : moved < infinity ? u32(moved) : infinity;
  }
};
using Single = Word<23>;
using Upper = Word<20>;

template <class W>
u32 reciprocal_of(W x, Table table) {
  if (x.size > W::infinity) return W::nan;
  if (x.is_zero()) return x.sign | W::infinity;
  return x.sign | W::scaled(entry(table, x.fraction), -x.exponent);
}

// A square root, or if `direction` is -1 its reciprocal. The table is of [1, 4).
template <class W>
u32 root_of(W x, Table table, int direction) {
  if (x.is_zero()) return x.sign | (direction < 0 ? W::infinity : 0);
  if (x.sign || x.size > W::infinity) return W::nan;
  if (x.size == W::infinity) return direction < 0 ? 0 : W::infinity;
  const u32 found = entry(table, (x.exponent & 1) * W::unit + x.fraction);
  return W::scaled(found, direction * (x.exponent >> 1));
}

// The size in fixed point with so many places, truncated, and modulo 2^64.
inline u64 fixed_point(Single x, int places) {
  const int shift = x.exponent - 23 + places;
  const u64 digits = x.fraction | Single::unit;
  return shift <= -24 || shift >= 64 ? 0 : shift < 0 ? digits >> -shift : digits << shift;
}

// A negative operand's fraction is complemented, unless it is zero. The table is of [1, 2).
inline u32 exp2_of(Single x) {
  if (x.size > Single::infinity) return Single::nan;
  if (x.exponent >= 8) return x.sign ? 0 : Single::infinity;
  i64 fixed = fixed_point(x, 23);
  if (x.sign) fixed = fixed % Single::unit ? ~fixed : -fixed;
  return Single::scaled(entry(Table::EXP2, fixed & (Single::unit - 1)), int(fixed >> 23) - 1);
}

// The table is of [0.5, 2), and a whole number is added to it towards zero.
inline u32 log2_of(Single x) {
  if (x.is_zero()) return Single::sign_mask | Single::infinity;
  if (x.sign || x.size > Single::infinity) return Single::nan;
  if (x.size == Single::infinity) return Single::infinity;
  const bool above_one = x.exponent >= 0;
  const double part = bit_cast<float>(entry(Table::LOG2, above_one * Single::unit + x.fraction));
  return directed({part + (x.exponent + !above_one), 0}, Type::F32, Rounding::ZERO);
}

// The table is of the first quadrant, in 2^23 steps. The cosine is one quadrant ahead.
inline u32 sine_of(u32 bits, bool is_cosine) {
  const double turns = double(bit_cast<float>(bits)) * 0.15915494f;
  const Single x(directed({turns, 0}, Type::F32, Rounding::ZERO));
  if (x.size >= Single::infinity) return Single::nan;
  const u32 angle = u32(fixed_point(x, 25)) + is_cosine * Single::unit, quadrant = angle >> 23;
  const u32 size = entry(Table::SINE, (quadrant & 1 ? ~angle : angle) & (Single::unit - 1));
  return size ^ (quadrant & 2 ? Single::sign_mask : 0) ^ (is_cosine ? 0 : x.sign);
}

// The table has every fourth float of [2^-8, 8).
inline u32 tanh_of(Single x) {
  if (x.size > Single::infinity) return Single::nan;
  if (x.exponent < -8) return x.sign | x.size;
  if (x.exponent >= 3) return x.sign | bit_cast<u32>(1.0f);
  return x.sign | entry(Table::TANH, (x.size - bit_cast<u32>(0x1p-8f)) / 4);
}

// ptxas folds an instruction on a constant to the nearest float.
inline u32 folded(u64 a, double (*function)(double)) {
  const Form form = {Type::F32, Type::F32, Rounding::NEAREST, true};
  return rounded({function(operand(a, form)), 0}, form);
}
inline bool is_folded(Form form) { return form.rounding != Rounding::APPROXIMATE; }

// Without .ftz, an operand or a result that would be subnormal is scaled.
inline bool needs_scaling(u64 a, Form form) { return !form.flushes && Single(u32(a)).is_zero(); }
inline u32 times(u64 a, float factor) {
  return encoded({double(bit_cast<float>(u32(a))) * factor, 0}, Type::F32);
}
constexpr Form flushing(Form form) { return {form.type, form.source, form.rounding, true}; }

inline u64 approximate_reciprocal(u64 a, u64, u64, Form form) {
  if (form.type == Type::F64) {
    return u64(reciprocal_of(Upper(u32(a >> 32)), Table::RECIPROCAL_F64)) << 32;
  }
  if (is_folded(form)) return folded(a, [](double x) { return 1 / x; });
  return reciprocal_of(Single(u32(a)), Table::RECIPROCAL);
}

inline u64 approximate_rsqrt(u64 a, u64, u64, Form form) {
  if (form.type == Type::F64) return u64(root_of(Upper(u32(a >> 32)), Table::RSQRT_F64, -1)) << 32;
  if (needs_scaling(a, form)) {
    return times(approximate_rsqrt(times(a, 0x1p24f), 0, 0, flushing(form)), 0x1p12f);
  }
  if (is_folded(form)) return folded(a, [](double x) { return 1 / ::sqrt(x); });
  return root_of(Single(u32(a)), Table::RSQRT, -1);
}

inline u64 approximate_sqrt(u64 a, u64, u64, Form form) {
  if (needs_scaling(a, form)) {
    return times(approximate_sqrt(times(a, 0x1p24f), 0, 0, flushing(form)), 0x1p-12f);
  }
  return is_folded(form) ? folded(a, ::sqrt) : root_of(Single(u32(a)), Table::SQRT, 1);
}

inline u64 approximate_exp2(u64 a, u64, u64, Form form) {
  if (form.type == Type::F16) return entry(Table::EXP2_F16, u16(a));
  if (form.type == Type::BF16) return entry(Table::EXP2_BF16, u16(a));
  if (!form.flushes && bit_cast<float>(u32(a)) < -126) {
    const u32 root = approximate_exp2(times(a, 0.5f), 0, 0, flushing(form));
    return times(root, bit_cast<float>(root));
  }
  return is_folded(form) ? folded(a, ::exp2) : exp2_of(Single(u32(a)));
}

inline u64 approximate_log2(u64 a, u64, u64, Form form) {
  if (needs_scaling(a, form)) {
    const u32 raised = approximate_log2(times(a, 0x1p24f), 0, 0, flushing(form));
    return encoded({bit_cast<float>(raised) - 24.0, 0}, Type::F32);
  }
  return is_folded(form) ? folded(a, ::log2) : log2_of(Single(u32(a)));
}

inline u64 approximate_sin(u64 a, u64, u64, Form form) {
  return is_folded(form) ? folded(a, ::sin) : sine_of(u32(a), false);
}

inline u64 approximate_cos(u64 a, u64, u64, Form form) {
  return is_folded(form) ? folded(a, ::cos) : sine_of(u32(a), true);
}

inline u64 approximate_tanh(u64 a, u64, u64, Form form) {
  if (form.type == Type::F16) return entry(Table::TANH_F16, u16(a));
  if (form.type == Type::BF16) return entry(Table::TANH_BF16, u16(a));
  return tanh_of(Single(u32(a)));
}

// The steps with which ptxas refines the approximation, for rsqrt.approx.f64.
inline u64 refined_rsqrt(u64 a, u64, u64, Form form) {
  const double x = bit_cast<double>(a);
  if (!(x > 0) || x == INFINITY) return double_result(1 / ::sqrt(x), a);
  if (x < 0x1p-1022) {
    return bit_cast<u64>(bit_cast<double>(refined_rsqrt(bit_cast<u64>(x * 0x1p54), 0, 0, form)) *
                         0x1p27);
  }
  const double first = bit_cast<double>(approximate_rsqrt(a, 0, 0, form));
  const double error = ::fma(x, -(first * first), 1);
  return bit_cast<u64>(::fma(::fma(error, 0.375, 0.5), first * error, first));
}

}  // namespace ulp::machine
