// Prints result = 0x3c818000, on the machine where it was written:
//   g++ -x c++ -std=gnu++17 -O2 repro.cu && ./a.out
//
// expression, as ulpscope builds it for the cpu target. It compiles alone:
//   g++ -shared -fPIC -x c++ -std=gnu++17 -O2 kernel.cu
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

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

// The words of CUDA that host C++ lacks, other than math functions.

#define __host__
#define __device__
#define __constant__
#define __managed__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#define ULP_VECTORS(name, T)                                                        \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                \
  struct name##3 { T x, y, z; };                                                    \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };     \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                        \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

ULP_VECTORS(float, float)
ULP_VECTORS(double, double)
ULP_VECTORS(char, signed char)
ULP_VECTORS(uchar, unsigned char)
ULP_VECTORS(short, short)
ULP_VECTORS(ushort, unsigned short)
ULP_VECTORS(int, int)
ULP_VECTORS(uint, unsigned)
ULP_VECTORS(longlong, long long)
ULP_VECTORS(ulonglong, unsigned long long)

template <class T> T __ldg(const T* address) { return *address; }

inline int __float_as_int(float x) { return ulp::bit_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return ulp::bit_cast<unsigned>(x); }
inline float __int_as_float(int x) { return ulp::bit_cast<float>(x); }
inline float __uint_as_float(unsigned x) { return ulp::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return ulp::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return ulp::bit_cast<double>(x); }
inline int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return int(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) {
  return ulp::bit_cast<double>(ulp::u64(unsigned(high)) << 32 | unsigned(low));
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int n = 0; n < 32; n++) reversed = reversed << 1 | (x >> n & 1);
  return reversed;
}
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mulhi(int a, int b) { return int((long long)a * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(ulp::u64(a) * b >> 32); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mul24(int a, int b) {
  return int((long long)(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8));
}

// A program linked with -ffast-math flushes subnormals to zero. This does so while it lives.

namespace ulp {

struct LinkedMode {
#if defined(__FAST_MATH__) && defined(__x86_64__)
  unsigned saved = __builtin_ia32_stmxcsr();
  LinkedMode() { __builtin_ia32_ldmxcsr(saved | 0x8040); }
  ~LinkedMode() { __builtin_ia32_ldmxcsr(saved); }
#elif defined(__FAST_MATH__) && defined(__aarch64__)
  unsigned long saved;
  LinkedMode() {
    asm volatile("mrs %0, fpcr" : "=r"(saved));
    asm volatile("msr fpcr, %0" : : "r"(saved | 1ul << 24) : "memory");
  }
  ~LinkedMode() { asm volatile("msr fpcr, %0" : : "r"(saved) : "memory"); }
#else
  LinkedMode() {}
#endif
};

}  // namespace ulp



// ---- The subject ----

#line 1 "expression"
__device__ float expression(float x) { return sqrtf(x+1)-sqrtf(x); }
#line 1 "<ulpscope>"

// ---- The harness ----

namespace ulp {

ULP_OUTLINE void evaluate(
    float in0,
    float& out0) {
  float argument0 = static_cast<float>(in0);
  auto returned = ::expression(argument0);
  static_assert(std::is_same_v<decltype(returned), float>, "the result was taken to be float: write its type out");
  out0 = returned;
}

ULP_KERNEL ulpscope_run(
    u64 count,
    const void* in0, u64 ordinal0 /* x */,
    float* out0 /* result */) {
  LinkedMode mode;
  for (u32 i = ULP_THREAD; i < u32(count); i += ULP_THREADS) {
    evaluate(
        bit_cast<float>(column<Float>(in0, ordinal0, i)),
out0[i]);
  }
}

#ifdef ULPSCOPE_TIMING
// The points are few enough to stay in the first-level cache.
ULP_KERNEL ulpscope_time(
    u64 count, u64 rounds, u64 zero,
    const void* in0, u64 ordinal0 /* x */,
    float* out0 /* result */) {
  for (u64 round = 0; round < rounds; round++) {
    ulpscope_run(count, in0, ordinal0, out0);
    asm volatile("" ::: "memory");
  }
}
#endif

}  // namespace ulp

// input x
alignas(64) static unsigned char memory0[] = {0,0,122,68,};
// output result
alignas(64) static unsigned char memory1[] = {0,0,0,0,};

int main() {
  void* addresses[2];
  addresses[0] = memory0;
  addresses[1] = memory1;
  {
    alignas(16) unsigned char argument0[] = {1,0,0,0,0,0,0,0,};
    alignas(16) unsigned char argument1[] = {0,0,0,0,0,0,0,0,};
    memcpy(argument1 + 0, &addresses[0], sizeof(void*));
    alignas(16) unsigned char argument2[] = {0,0,0,0,0,0,0,0,};
    alignas(16) unsigned char argument3[] = {0,0,0,0,0,0,0,0,};
    memcpy(argument3 + 0, &addresses[1], sizeof(void*));
    void* arguments[] = {argument0, argument1, argument2, argument3};
    ulp::ulpscope_run(*(ulp::u64*)arguments[0], *(void**)arguments[1], *(ulp::u64*)arguments[2], *(float**)arguments[3]);
  }
  unsigned long long bits = 0;
  const char* place = (char*)addresses[1] + 0;
  memcpy(&bits, place, 4);
  printf("%s = 0x%08llx\n", "result", bits);
}
