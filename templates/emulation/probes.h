// What the probes share: their operands and results travel as 64-bit words.
#pragma once
#include "portable.h"

namespace ulp {

template <class T>
using Unsigned =
    std::conditional_t<sizeof(T) == 8, u64,
                       std::conditional_t<sizeof(T) == 4, u32,
                                          std::conditional_t<sizeof(T) == 2, u16, unsigned char>>>;

template <class T>
ULP_INLINE T from_word(u64 word) {
  return bit_cast<T>(Unsigned<T>(word));
}

template <class T>
ULP_INLINE u64 to_word(T value) {
  return bit_cast<Unsigned<T>>(value);
}

// A digest of one result is its bits. Any one changed result changes a digest of many.
template <class T>
ULP_INLINE u64 folded(u64 digest, T result, bool nans_alike) {
  u64 word = to_word(result);
  if constexpr (std::is_same_v<T, double>) {
    if (nans_alike && result != result) word = ~0ull;
  }
  // Two changes of the top bit would otherwise cancel.
  if constexpr (sizeof(T) == 8) digest ^= digest >> 29;
  return digest * 0x9e3779b97f4a7c15 + word;
}

// A function's second result counts too.
template <class T, class More>
ULP_INLINE u64 both(T first, More second) {
  return folded(folded(0, first, true), second, true);
}

}  // namespace ulp
