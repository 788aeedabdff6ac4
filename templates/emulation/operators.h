// The function that does each Operation.
#pragma once
#include "emulation/approximate.h"
#include "emulation/conversions.h"
#include "emulation/quick.h"

namespace ulp::machine {

constexpr Operator operator_for(Operation operation) {
  switch (operation) {
    case Operation::ADD: return quick_add;
    case Operation::SUB: return quick_subtract;
    case Operation::MUL: return quick_multiply;
    case Operation::FMA: return quick_multiply_add;
    case Operation::MUL_SCALED: return multiply_scaled;
    case Operation::DIV: return divide;
    case Operation::SQRT: return square_root;
    case Operation::NEG: return negate;
    case Operation::FABS: return absolute;
    case Operation::FMIN: return extreme<true>;
    case Operation::FMAX: return extreme<false>;
    case Operation::COMPARE: return compare;
    case Operation::SATURATE: return saturate;
    case Operation::RELU: return relu;
    case Operation::FINITE: return finite;
    case Operation::ROUND: return round_to_whole;
    case Operation::TO_INTEGER: return to_integer;
    case Operation::FROM_INTEGER: return from_integer;
    case Operation::CONVERT: return convert;
    case Operation::TO_TF32: return to_tf32;
    case Operation::APPROXIMATE_RCP: return approximate_reciprocal;
    case Operation::APPROXIMATE_RSQRT: return approximate_rsqrt;
    case Operation::APPROXIMATE_SQRT: return approximate_sqrt;
    case Operation::APPROXIMATE_EX2: return approximate_exp2;
    case Operation::APPROXIMATE_LG2: return approximate_log2;
    case Operation::APPROXIMATE_SIN: return approximate_sin;
    case Operation::APPROXIMATE_COS: return approximate_cos;
    case Operation::APPROXIMATE_TANH: return approximate_tanh;
    case Operation::REFINED_RSQRT: return refined_rsqrt;
    default: return nullptr;
  }
}

// The three arrays of a table with `count` entries follow each other.
ULP_KERNEL emulated_set_table(Table table, const u32* words, u64 count) {
  const u32* firsts = words + count;
  tables[int(table)] = {words, firsts, (const signed char*)(firsts + count / Entries::run)};
}

}  // namespace ulp::machine
