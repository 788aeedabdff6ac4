// The words of CUDA that host C++ lacks, other than math functions.
#pragma once
#include "portable.h"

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
