// Faster ways to the same bits, for the commonest forms.
#pragma once
#include "emulation/operations.h"

namespace ulp::machine {

// Gives the compiler a copy of the operator that knows that its type is float.
template <Operator work>
__attribute__((flatten, noinline)) u64 tuned(u64 a, u64 b, u64 c, Form form) {
  if (form.type != Type::F32 || form.source != Type::F32) return work(a, b, c, form);
  return work(a, b, c, {Type::F32, Type::F32, form.rounding, form.flushes});
}

// Most results are ordinary floats or doubles, rounded to nearest, which the host gives as they
// are. `native` is the host's own operation.
template <Operator work, class Native>
ULP_INLINE u64 quickly(u64 a, u64 b, u64 c, Form form, Native native) {
  if (form.rounding == Rounding::NEAREST && form.type == Type::F32) {
    auto read = [=](u64 bits) {
      return bit_cast<float>(u32(form.flushes ? flushed(bits, Type::F32) : bits));
    };
    const float result = native(read(a), read(b), read(c));
    if (result != result) return plain_nan(Type::F32);
    if (!form.flushes || result == 0 || ::fabsf(result) > 0x1p-126f) return bit_cast<u32>(result);
  } else if (form.rounding == Rounding::NEAREST && form.type == Type::F64) {
    const double result = native(bit_cast<double>(a), bit_cast<double>(b), bit_cast<double>(c));
    if (result == result) return bit_cast<u64>(result);
  }
  return tuned<work>(a, b, c, form);
}

inline u64 quick_add(u64 a, u64 b, u64, Form form) {
  return quickly<add>(a, b, 0, form, [](auto x, auto y, auto) { return x + y; });
}

inline u64 quick_subtract(u64 a, u64 b, u64, Form form) {
  return quickly<subtract>(a, b, 0, form, [](auto x, auto y, auto) { return x - y; });
}

inline u64 quick_multiply(u64 a, u64 b, u64, Form form) {
  return quickly<multiply>(a, b, 0, form, [](auto x, auto y, auto) { return x * y; });
}

inline u64 quick_multiply_add(u64 a, u64 b, u64 c, Form form) {
  return quickly<multiply_add>(a, b, c, form, [](auto x, auto y, auto z) { return fma(x, y, z); });
}

}  // namespace ulp::machine
