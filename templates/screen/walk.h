// What a thread carries from one of its points to the next, `stride` further on.
#pragma once
#include "portable.h"

namespace ulp {

// Loads each result a turn early. Too few threads fit to hide the latency of memory by themselves,
// and fewer still if they are `crowded` with several channels: those also ask for a later result.
template <class T, u32 stride, bool crowded>
struct Ahead {
  const T* results;
  T next = 0;

  ULP_INLINE Ahead(const T* results, u32 first, u32 end) : results(results) {
    if (first < end) next = results[first];
  }

  ULP_INLINE T take(u32 i, u32 end) {
    const T now = next;
    const T* later = results + (i + stride < end ? i + stride : i);
    next = *later;
#ifdef __CUDACC__
    if (crowded && i + 4 * stride < end) {
      asm volatile("prefetch.global.L2 [%0];" : : "l"(later + 3 * stride));
    }
#endif
    return now;
  }
};

// The odd weight of a point's results in the digest. It is a quadratic in the point's number, and
// so follows from the last by two additions.
template <u32 stride>
struct Weight {
  static constexpr u32 square = 0x85ebca6a, linear = 0x9e3779b2;
  u32 value, step;

  static ULP_INLINE u32 at(u32 number) { return (number * square + linear) * number + 1; }

  ULP_INLINE Weight(u32 number) : value(at(number)), step(at(number + stride) - value) {}

  ULP_INLINE void advance() {
    value += step;
    step += 2 * square * stride * stride;
  }
};

}  // namespace ulp
