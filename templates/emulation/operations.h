// The operations that IEEE 754 defines, with the H100's NaNs. A double holds every product of two
// narrower numbers exactly, and a Pair every sum.
#pragma once
#include "emulation/rounding.h"

namespace ulp::machine {

// An exact zero is negative when rounding down, unless both terms are positive.
inline u64 sum_of(double x, double y, Form form) {
  const Pair total = two_sum(x, y);
  const bool down = total.hi == 0 && form.rounding == Rounding::DOWN;
  return rounded(down ? Pair{-(-x - y), 0} : total, form);
}

inline u64 add(u64 a, u64 b, u64, Form form) {
  if (form.type != Type::F64) return sum_of(operand(a, form), operand(b, form), form);
  return double_result(on_doubles(form, a, b, 0, [](double x, double y, double) { return x + y; }),
                       b, a);
}

inline u64 multiply(u64 a, u64 b, u64, Form form) {
  if (form.type != Type::F64) return rounded({operand(a, form) * operand(b, form), 0}, form);
  return double_result(on_doubles(form, a, b, 0, [](double x, double y, double) { return x * y; }),
                       b, a);
}

inline u64 multiply_add(u64 a, u64 b, u64 c, Form form) {
  if (form.type != Type::F64) {
    return sum_of(operand(a, form) * operand(b, form), operand(c, form), form);
  }
  auto work = [](double x, double y, double z) { return ::fma(x, y, z); };
  return double_result(on_doubles(form, a, b, c, work), b, c, a);
}

// One of the three floats is a power of two.
inline u64 multiply_scaled(u64 a, u64 b, u64 c, Form form) {
  return rounded({operand(a, form) * operand(b, form) * operand(c, form), 0}, form);
}

inline double unless_nan(double x) { return x == x ? x : 0; }

inline u64 divide(u64 a, u64 b, u64, Form form) {
  if (form.type == Type::F64) {
    auto work = [](double x, double y, double) { return x / y; };
    return double_result(on_doubles(form, a, b, 0, work), a, b);
  }
  const double x = operand(a, form), y = operand(b, form), quotient = x / y;
  return rounded({quotient, unless_nan(::fma(-quotient, y, x) / y)}, form);
}

inline u64 square_root(u64 a, u64, u64, Form form) {
  if (form.type == Type::F64) {
    auto work = [](double x, double, double) { return ::sqrt(x); };
    return double_result(on_doubles(form, a, 0, 0, work), a);
  }
  const double x = operand(a, form), root = ::sqrt(x);
  return rounded({root, unless_nan(::fma(-root, root, x) / (2 * root))}, form);
}

// Negates without touching a NaN, as a double's arithmetic does to an operand.
inline u64 negate(u64 a, u64, u64, Form form) {
  return is_nan(a, form.type) ? a : a ^ sign_bit(form.type);
}

inline u64 absolute(u64 a, u64, u64, Form form) {
  return is_nan(a, form.type) ? a : size_of(a, form.type);
}

inline u64 subtract(u64 a, u64 b, u64, Form form) { return add(a, negate(b, 0, 0, form), 0, form); }

// A number wins over a NaN, and -0 is less than 0.
template <bool least>
u64 extreme(u64 a, u64 b, u64, Form form) {
  const double x = operand(a, form), y = operand(b, form);
  const bool x_is_less = x == y ? signbit(x) : x < y;
  const double chosen = x != x ? y : y != y ? x : x_is_less == least ? x : y;
  return form.type == Type::F64 ? double_result(chosen, b) : encoded({chosen, 0}, form.type);
}

inline Order order_of(double x, double y) {
  return x < y ? LESS : x == y ? EQUAL : x > y ? GREATER : UNORDERED;
}

// All ones if `wanted` has the bit of their order.
inline u64 compare(u64 a, u64 b, u64 wanted, Form form) {
  return -(wanted >> order_of(operand(a, form), operand(b, form)) & 1);
}

inline u64 saturate(u64 a, u64, u64, Form form) {
  const double x = operand(a, form);
  return encoded({x > 1 ? 1 : x > 0 ? x : 0, 0}, form.type);
}

inline u64 relu(u64 a, u64, u64, Form form) {
  return a & sign_bit(form.type) ? 0 : size_of(a, form.type);
}

inline u64 finite(u64 a, u64, u64, Form form) {
  return size_of(a, form.type) == largest_finite(form.type) + 1 ? a - 1 : a;
}

}  // namespace ulp::machine
