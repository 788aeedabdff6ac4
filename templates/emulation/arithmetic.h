// What the engine is handed of the H100's arithmetic.
#pragma once
#include <utility>

#include "emulation/operators.h"
#include "emulation/tensor_cores.h"
#include "emulation/textures.h"

namespace ulp::machine {

template <int... n>
const Operator* operators_for(std::integer_sequence<int, n...>) {
  static const Operator operators[] = {tuned<operator_for(Operation(n))>...};
  return operators;
}

inline Answer apply(Calculation what, const Operand* operands, u32 count, Type type, u32,
                    u64& bits) {
  if (what != Calculation::DOT) return Answer::STOP;
  bits = dot(operands, count, type);
  return Answer::BITS;
}

extern "C" __attribute__((visibility("default"))) const Arithmetic* emulated_arithmetic() {
  const Operator* operators =
      operators_for(std::make_integer_sequence<int, int(Operation::COUNT)>());
  static const Arithmetic own = {apply, [](u64, double) {}, operators, sample};
  return &own;
}

}  // namespace ulp::machine
