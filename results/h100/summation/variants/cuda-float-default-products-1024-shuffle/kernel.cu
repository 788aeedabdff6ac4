// sum, as ulpscope builds it for the cuda target. It compiles alone:
//   nvcc --cubin -arch=sm_90 -std=c++17 kernel.cu
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <tuple>

// The bit layouts of inputs and results. Mirrors ulpscope.numbers.formats.
// What lets one text build as CUDA device code and as host C++.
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


namespace ulp {

// An IEEE binary format with P significand bits, the hidden one included, and W exponent bits.
template <class StoredType, class BitsType, class SignedType, int P, int W>
struct Binary {
  using Stored = StoredType;
  using Bits = BitsType;
  using Signed = SignedType;
  static constexpr bool integer = false;
  static constexpr int precision = P;
  static constexpr int emax = (1 << (W - 1)) - 1;
  static constexpr int emin = 1 - emax;
  static constexpr Bits sign = Bits(1) << (P + W - 1);
  static constexpr Bits hidden = Bits(1) << (P - 1);
  static constexpr Bits infinity = sign - hidden;

  static ULP_INLINE Bits bits(Stored stored) { return stored; }
  static ULP_INLINE Bits magnitude(Bits b) { return b & (sign - 1); }
  static ULP_INLINE bool finite(Bits b) { return magnitude(b) < infinity; }
  static ULP_INLINE bool is_nan(Bits b) { return magnitude(b) > infinity; }

  // The signed number of steps from zero.
  static ULP_INLINE Signed steps(Bits b) {
    return b & sign ? -Signed(magnitude(b)) : Signed(b);
  }

  // Ordinals count every bit pattern in order of value, from the negative NaNs up.
  static ULP_INLINE Stored from_ordinal(u64 ordinal) {
    Bits b = Bits(ordinal);
    return Stored(b & sign ? b ^ sign : ~b);
  }

  // A finite value is +-significand * 2^quantum.
  static ULP_INLINE Bits significand(Bits b) {
    return magnitude(b) < hidden ? magnitude(b) : (b & (hidden - 1)) | hidden;
  }
  static ULP_INLINE int quantum(Bits b) {
    int field = int(magnitude(b) >> (P - 1));
    return (field ? field : 1) - emax - (P - 1);
  }
};

// The 16-bit formats, converted in software so that both targets agree.
template <int P, int W>
struct Short : Binary<u16, u32, int, P, W> {
  using Base = Binary<u16, u32, int, P, W>;

  static ULP_INLINE double to_double(u32 b) {
    double size = Base::finite(b) ? Base::significand(b) * two_to(Base::quantum(b))
                  : Base::is_nan(b) ? NAN
                                    : INFINITY;
    return b & Base::sign ? -size : size;
  }

  static ULP_INLINE u16 from_double(double x) {
    u64 raw = bit_cast<u64>(x);
    u32 sign = raw >> 63 ? Base::sign : 0;
    int e = int(raw >> 52 & 0x7ff) - 1023;
    if (raw << 1 > 0xffe0000000000000) return u16(Base::sign - 1);
    if (e > Base::emax) return u16(sign | Base::infinity);
    if (e < Base::emin) e = Base::emin;
    // A carry out of the significand moves into the exponent field, as it should.
    u32 significand = u32(::rint(::fabs(x) * two_to(P - 1 - e)));
    return u16(sign | ((u32(e - Base::emin) << (P - 1)) + significand));
  }
};

using Half = Short<11, 5>;
using Bfloat16 = Short<8, 8>;

struct Float : Binary<u32, u32, int, 24, 8> {
  static ULP_INLINE double to_double(u32 b) { return bit_cast<float>(b); }
  static ULP_INLINE u32 from_double(double x) { return bit_cast<u32>(float(x)); }
};

struct Double : Binary<u64, u64, i64, 53, 11> {
  static ULP_INLINE double to_double(u64 b) { return bit_cast<double>(b); }
  static ULP_INLINE u64 from_double(double x) { return bit_cast<u64>(x); }
};

// Every integer type travels as 64 bits.
struct Integer {
  using Stored = u64;
  using Bits = u64;
  using Signed = i64;
  static constexpr bool integer = true;
  static ULP_INLINE u64 bits(u64 stored) { return stored; }
  static ULP_INLINE i64 steps(u64 b) { return i64(b); }
  static ULP_INLINE u64 from_ordinal(u64 ordinal) { return ordinal ^ u64(1) << 63; }
  static ULP_INLINE u64 from_double(double x) { return u64(i64(x)); }
};

#ifndef __CUDACC__
using u128 = unsigned __int128;

// The x87 layout of long double. Ranges are drawn as doubles, so its ordinals are double's.
struct LongDouble : Binary<u128, u128, __int128, 64, 15> {
  // Drops the padding and the explicit leading bit.
  static u128 bits(u128 stored) { return (stored >> 64 & 0xffff) << 63 | (stored & (hidden - 1)); }

  static u128 from_double(double x) {
    long double widened = x;
    u128 stored = 0;
    memcpy(&stored, &widened, __LDBL_MANT_DIG__ == 64 ? 10 : sizeof widened);
    return stored;
  }
  static u128 from_ordinal(u64 ordinal) {
    return from_double(Double::to_double(Double::from_ordinal(ordinal)));
  }
};
#endif

// One input of a launch: a buffer, or with none, consecutive values that never touch memory.
template <class F>
ULP_INLINE typename F::Stored column(const void* buffer, u64 first_ordinal, u32 i) {
  return buffer ? ((const typename F::Stored*)buffer)[i] : F::from_ordinal(first_ordinal + i);
}

}  // namespace ulp



// ---- The subject ----

#line 3 "experiments/summation.cu.j2"
// Adds n terms into total[0], which starts at zero.
__global__ void sum(const float* x, const float* y, float* total, int n) {
#line 23 "experiments/summation.cu.j2"
  // One block of 1024: each thread sums its own share, and then the shares are combined.
  __shared__ float shares[1024];
  float s = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) s += x[i] * y[i];
#line 35 "experiments/summation.cu.j2"
  for (int step = 16; step > 0; step /= 2) s += __shfl_down_sync(~0u, s, step);
  if (threadIdx.x % 32 == 0) shares[threadIdx.x / 32] = s;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  s = shares[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) s += __shfl_down_sync(~0u, s, step);
  if (threadIdx.x == 0) *total = s;


}
#line 1 "<ulpscope>"

// ---- The harness ----

namespace ulp {

template <size_t N, class... P> auto parameter(void (*)(P...)) -> std::tuple_element_t<N, std::tuple<P...>>;
static_assert(sizeof(decltype(parameter<0>(::sum))) == 8, "the layout of x is not what was read from the source");
static_assert(sizeof(std::remove_pointer_t<decltype(parameter<0>(::sum))>) == 4, "the layout of x is not what was read from the source");
static_assert(sizeof(decltype(parameter<1>(::sum))) == 8, "the layout of y is not what was read from the source");
static_assert(sizeof(std::remove_pointer_t<decltype(parameter<1>(::sum))>) == 4, "the layout of y is not what was read from the source");
static_assert(sizeof(decltype(parameter<2>(::sum))) == 8, "the layout of total is not what was read from the source");
static_assert(sizeof(std::remove_pointer_t<decltype(parameter<2>(::sum))>) == 4, "the layout of total is not what was read from the source");
static_assert(sizeof(decltype(parameter<3>(::sum))) == 4, "the layout of n is not what was read from the source");

}  // namespace ulp

extern "C" { __device__ auto ulpscope_kernel0 = &::sum; }


