// How an instruction reads its operands and rounds its result.
#pragma once
#include <fenv.h>

#include <initializer_list>

#include "machine/arithmetic.h"
#include "machine/encoding.h"

namespace ulp::machine {

inline u64 sign_bit(Type type) { return 1ull << (8 * shape_of(type).bytes - 1); }
inline u64 size_of(u64 bits, Type type) { return bits & (sign_bit(type) - 1); }
inline u64 least_normal(Type type) { return 1ull << (shape_of(type).precision - 1); }
inline bool is_nan(u64 bits, Type type) { return size_of(bits, type) > largest_finite(type) + 1; }

// The one NaN that arithmetic gives in every type but double.
inline u64 plain_nan(Type type) { return sign_bit(type) - 1; }

inline u64 flushed(u64 bits, Type type) {
  return size_of(bits, type) < least_normal(type) ? bits & sign_bit(type) : bits;
}

inline double operand(u64 bits, Form form) {
  return decoded(form.flushes ? flushed(bits, form.source) : bits, form.source);
}

// Of x, whose `lo` need only have the right sign. A subnormal result is kept.
inline u64 directed(Pair x, Type type, Rounding rounding) {
  const u64 nearest = encoded(x, type);
  if (rounding == Rounding::NEAREST) return nearest;
  const bool negative = nearest & sign_bit(type);
  const double left_out = (x.hi - decoded(nearest, type)) + x.lo;
  const double growth = negative ? -left_out : left_out;
  const bool outwards = rounding == (negative ? Rounding::DOWN : Rounding::UP);
  return outwards ? nearest + (growth > 0) : nearest - (growth < 0);
}

// A result is flushed if it would be below the normal range with no limit on its exponent.
inline u64 rounded(Pair x, Form form) {
  const u64 bits = directed(x, form.type, form.rounding);
  const u64 least = least_normal(form.type);
  if (!form.flushes || size_of(bits, form.type) > least) return bits;
  const u64 doubled = directed({2 * x.hi, 2 * x.lo}, form.type, form.rounding);
  return size_of(doubled, form.type) < 2 * least ? bits & sign_bit(form.type) : bits;
}

constexpr u64 double_nan = 0xfff8ull << 48, quiet_bit = 1ull << 51;

// The bits of a double result. A NaN among the `operands` is handed on, the first for choice.
template <class... Bits>
u64 double_result(double x, Bits... operands) {
  if (x == x) return bit_cast<u64>(x);
  for (u64 each : {operands...}) {
    if (is_nan(each, Type::F64)) return each | quiet_bit;
  }
  return double_nan;
}

// Has the host's own arithmetic on doubles round as the form says.
template <class Work>
double on_doubles(Form form, u64 a, u64 b, u64 c, Work work) {
  if (form.rounding == Rounding::NEAREST) {
    return work(bit_cast<double>(a), bit_cast<double>(b), bit_cast<double>(c));
  }
  const bool down = form.rounding == Rounding::DOWN, up = form.rounding == Rounding::UP;
  fesetround(down ? FE_DOWNWARD : up ? FE_UPWARD : FE_TOWARDZERO);
  // Volatile keeps the work between the two changes of mode.
  const volatile double x = bit_cast<double>(a), y = bit_cast<double>(b), z = bit_cast<double>(c);
  const volatile double result = work(x, y, z);
  fesetround(FE_TONEAREST);
  return result;
}

}  // namespace ulp::machine
