// One element of a matrix product. The operands are the accumulator, and then pairs of factors.
//
// The exact products and the accumulator are aligned to the largest exponent, truncated 25 bits
// below it, and added. See also Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores".
#pragma once
#include "emulation/operations.h"

namespace ulp::machine {

// A product's exponent is the sum of its factors', and a subnormal has the least normal one.
struct Term {
  double value;
  int exponent;
};

inline Term term_of(u64 bits, Type type) {
  const Shape& shape = shape_of(type);
  const int field = int(size_of(bits, type) >> (shape.precision - 1));
  return {decoded(bits, type), (field ? field : 1) - ((1 << (shape.exponent_bits - 1)) - 1)};
}

// A factor that comes as a float is a tf32, whose last 13 bits are not read.
inline Term factor_of(const Operand& given) {
  return term_of(given.type == Type::F32 ? given.bits & 0xffffe000 : given.bits, given.type);
}

inline u64 dot(const Operand* operands, u32 count, Type type) {
  if (type == Type::F64) {
    u64 total = operands[0].bits;
    for (u32 n = 1; n < count; n += 2) {
      const Form form = {type, type, Rounding::NEAREST, false};
      total = multiply_add(operands[n].bits, operands[n + 1].bits, total, form);
    }
    return total;
  }
  constexpr int kept_bits = 25, least_exponent = -133, most_terms = 65;
  Term terms[most_terms] = {term_of(operands[0].bits, operands[0].type)};
  const u32 used = count / 2 + 1;
  for (u32 n = 1; n < used; n++) {
    const Term x = factor_of(operands[2 * n - 1]), y = factor_of(operands[2 * n]);
    terms[n] = {x.value * y.value, x.exponent + y.exponent};
  }
  int largest = least_exponent;
  for (u32 n = 0; n < used; n++) {
    if (terms[n].value != 0 && terms[n].exponent > largest) largest = terms[n].exponent;
  }
  double total = 0;
  for (u32 n = 0; n < used; n++) total += ::trunc(terms[n].value * two_to(kept_bits - largest));
  total *= two_to(largest - kept_bits);
  const bool truncates = type == Type::F32 && ::fabs(total) < 0x1p128;
  const u64 bits = directed({total, 0}, type, truncates ? Rounding::ZERO : Rounding::NEAREST);
  return size_of(bits, type) ? bits : 0;
}

}  // namespace ulp::machine
