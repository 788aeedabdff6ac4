// The bits that integer instructions give.
#pragma once
#include "machine/tags.h"

namespace ulp::machine {

inline u64 holds(u8 wanted, int order) { return wanted >> order & 1 ? ~0ull : 0; }

inline int integer_order(const Instruction& here, u64 a, u64 b) {
  const int spare = 64 - 8 * here.width;
  const u64 flip = u64(here.is_signed) << 63, x = a << spare ^ flip, y = b << spare ^ flip;
  return (x > y) + (x >= y);
}

inline u64 shifted_right(const Instruction& here, u64 bits, u32 count) {
  const u64 x = extended(bits, here.width, here.is_signed);
  if (here.is_signed) return u64(i64(x) >> (count < 63 ? count : 63));
  return count < 64 ? x >> count : 0;
}

template <Op op>
__attribute__((always_inline)) inline u64 plain_integer(const Instruction& here, u64 a, u64 b) {
  switch (op) {
    case Op::ADD: return a + b;
    case Op::SUBTRACT: return a - b;
    case Op::MULTIPLY: return a * b;
    case Op::AND: return a & b;
    case Op::OR: return a | b;
    case Op::XOR: return a ^ b;
    case Op::SHIFT_LEFT: return u32(b) < 64 ? a << u32(b) : 0;
    case Op::SHIFT_RIGHT: return shifted_right(here, a, u32(b));
    case Op::EXTEND: return extended(a, here.width, here.is_signed);
    default: return holds(here.mode, integer_order(here, a, b));
  }
}

inline u64 permuted_bits(u64 low, u64 high, u64 selectors) {
  const u64 bytes = u32(low) | high << 32;
  u64 result = 0;
  for (int n = 0; n < 4; n++, selectors >>= 4) {
    u64 byte = bytes >> 8 * (selectors & 7) & 0xff;
    if (selectors & 8) byte = byte & 0x80 ? 0xff : 0;
    result |= byte << 8 * n;
  }
  return result;
}

// The place of the n-th set bit from `base` on, counting downwards if n is negative.
inline u32 nth_one(u32 mask, u32 base, int n) {
  if (n == 0) return base < 32 && mask >> base & 1 ? base : ~0u;
  const int step = n < 0 ? -1 : 1;
  for (u32 place = base; place < 32; place += step) {
    if (mask >> place & 1 && (n -= step) == 0) return place;
  }
  return ~0u;
}

// The caller sees to a divisor of zero.
__attribute__((noinline)) inline u64 rare_integer(const Instruction& here, u64 a, u64 b, u64 c) {
  const int digits = 8 * here.width;
  const u64 x = extended(a, here.width, here.is_signed),
            y = extended(b, here.width, here.is_signed);
  const __int128 wide_x = here.is_signed ? __int128(i64(x)) : x;
  const __int128 wide_y = here.is_signed ? __int128(i64(y)) : y;
  switch (here.op) {
    case Op::MULTIPLY_HIGH: return u64((unsigned __int128)wide_x * wide_y >> digits);
    case Op::DIVIDE: return u64(wide_x / wide_y);
    case Op::REMAINDER: return u64(wide_x % wide_y);
    case Op::COUNT_ONES: return __builtin_popcountll(x);
    case Op::LEADING_ZEROS: return x ? __builtin_clzll(x) - (64 - digits) : digits;
    case Op::PERMUTE: return permuted_bits(a, b, c);
    case Op::NTH_ONE: return nth_one(u32(a), u32(b), int(c));
    default: break;
  }
  u64 reversed = 0;
  for (int n = 0; n < digits; n++) reversed = reversed << 1 | (x >> n & 1);
  return reversed;
}

}  // namespace ulp::machine
