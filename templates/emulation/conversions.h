// The forms of cvt that have a real on either side.
#pragma once
#include "emulation/rounding.h"

namespace ulp::machine {

inline double whole(double x, Rounding rounding) {
  switch (rounding) {
    case Rounding::ZERO: return ::trunc(x);
    case Rounding::DOWN: return ::floor(x);
    case Rounding::UP: return ::ceil(x);
    default: return ::rint(x);
  }
}

inline u64 round_to_whole(u64 a, u64, u64, Form form) {
  const double x = whole(operand(a, form), form.rounding);
  return form.type == Type::F64 ? double_result(x, a) : encoded({x, 0}, form.type);
}

// It saturates. A NaN gives 0, or the top bit alone where either side has 64 bits.
inline u64 to_integer(u64 a, u64, u64, Form form) {
  const Shape& shape = shape_of(form.type);
  const double x = whole(operand(a, form), form.rounding);
  const int digits = 8 * shape.bytes - shape.is_signed;
  const u64 largest = ~0ull >> (64 - digits), least = shape.is_signed ? ~largest : 0;
  if (x != x) {
    if (form.source != Type::F64 && shape.bytes < 8) return 0;
    return shape.is_signed ? least : sign_bit(form.type);
  }
  if (x >= two_to(digits)) return largest;
  if (x <= double(i64(least))) return least;
  return x < 0 ? u64(i64(x)) : u64(x);
}

inline u64 from_integer(u64 a, u64, u64, Form form) {
  const Shape& shape = shape_of(form.source);
  const int spare = 64 - 8 * shape.bytes;
  const __int128 n = shape.is_signed ? __int128(i64(a << spare) >> spare) : a << spare >> spare;
  if (shape.bytes < 8) return directed({double(i64(n)), 0}, form.type, form.rounding);
  const double near = double(n);
  return directed({near, double(n - __int128(near))}, form.type, form.rounding);
}

// Between a double and another type, a NaN keeps its sign and the top of its fraction.
inline u64 converted_nan(u64 a, Form form) {
  if (form.source == Type::F32 && form.flushes) a = plain_nan(Type::F32);
  const u64 fraction = a << (65 - shape_of(form.source).precision);
  const u64 sign = a & sign_bit(form.source) ? sign_bit(form.type) : 0;
  const u64 quiet = (largest_finite(form.type) + 1) | least_normal(form.type) / 2;
  return sign | quiet | fraction >> (65 - shape_of(form.type).precision);
}

// Only floats are flushed, and not on their way to half.
inline u64 convert(u64 a, u64, u64, Form form) {
  const bool has_double = form.type == Type::F64 || form.source == Type::F64;
  if (has_double && is_nan(a, form.source)) return converted_nan(a, form);
  if (form.flushes && form.source == Type::F32 && form.type != Type::F16) a = flushed(a, Type::F32);
  const double x = decoded(a, form.source);
  form.flushes &= form.type == Type::F32;
  return rounded({x, 0}, form);
}

// A float with 10 bits of fraction. Ties go AWAY by integer work, which leaves a NaN as it is.
inline u64 to_tf32(u64 a, u64, u64, Form form) {
  constexpr u64 half = 1 << 12, kept = 0xffffe000;
  if (is_nan(a, Type::F32)) return (form.rounding == Rounding::AWAY ? a : 0x7fffffff) & kept;
  if (form.rounding == Rounding::ZERO) return a & kept;
  const bool stays_even = form.rounding == Rounding::NEAREST && !(a & 2 * half);
  return (a + half - stays_even) & kept;
}

}  // namespace ulp::machine
