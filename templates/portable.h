// What lets one text build as CUDA device code and as host C++.
#pragma once
#include <math.h>
#include <string.h>

#include <type_traits>

#ifdef __CUDACC__
#define ULP_INLINE __device__ __forceinline__
#define ULP_OUTLINE inline __device__ __noinline__
#define ULP_GLOBAL static __device__
#define ULP_KERNEL extern "C" __global__ void
#define ULP_THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define ULP_THREADS (gridDim.x * blockDim.x)
#else
#define ULP_INLINE inline
#define ULP_OUTLINE inline __attribute__((noinline))
#define ULP_GLOBAL static
#define ULP_KERNEL extern "C" __attribute__((visibility("default"))) void
#define ULP_THREAD 0u
#define ULP_THREADS 1u
#endif

namespace ulp {

using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

template <class To, class From>
ULP_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast keeps the size");
  To to;
  memcpy((void*)&to, &from, sizeof to);
  return to;
}

// 2^k, for -1022 <= k <= 1023.
ULP_INLINE double two_to(int k) { return bit_cast<double>(u64(1023 + k) << 52); }

// The full product of a and b: returns the low word.
ULP_INLINE u64 multiply(u64 a, u64 b, u64& high) {
#ifdef __CUDACC__
  high = __umul64hi(a, b);
#else
  high = u64((unsigned __int128)a * b >> 64);
#endif
  return a * b;
}

}  // namespace ulp
