// Functions in many styles, with host code and absent includes beside them.
#include <cmath>
#include <cstdio>
#include <vector>
#include "precision.h"
#include "company/logging.h"

#define SQUARE(x) ((x) * (x))
#ifndef TERMS
#define TERMS 3
#endif

namespace gas {
constexpr float gamma_ratio = 1.4f;
__device__ __forceinline__ float speed(float pressure, float density) {
  return sqrtf(gamma_ratio * pressure / density);
}
}  // namespace gas

__constant__ float weights[3] = {0.25f, 0.5f, 0.125f};

__device__ float twice(float x) { return 2 * x; }
__device__ double twice(double x) { return 2 * x + 1; }

__host__ __device__ real series(real x) {
  real sum = 0, term = 1;
  for (int k = 1; k <= TERMS; k++) {
    term *= x / k;
    sum += term;
  }
  return sum;
}

__device__ float overloads(float x) { return twice(x) + twice((double)x); }

__device__ float power(float x, int n) {
  float result = 1.0f;
  while (n-- > 0) result *= x;
  return result;
}

__device__ float weighted(float x) {
  float total = 0;
#pragma unroll
  for (int i = 0; i < 3; ++i) total = total * x + weights[i];
  return x < 0 ? 0 : SQUARE(total);
}

__device__ int roots(float b, float c, float* low, float& high) {
  const float d = b * b - 4 * c;
  if (d < 0) return 0;
  *low = (-b - sqrtf(d)) / 2;
  high = (-b + sqrtf(d)) / 2;
  return 2;
}

template <typename T, int N>
__device__ T scaled(T x) { return x * T(N) / T(10); }

struct Segment {
  static constexpr float slack = 0.5f;
  float3 from, to;
  __device__ float length() const { return norm3df(to.x - from.x, to.y - from.y, to.z - from.z) + slack; }
};

__device__ float diagonal(float side) {
  Segment s{make_float3(0, 0, 0), make_float3(side, 2 * side, 2 * side)};
  return s.length();
}

double on_host(double x) { return std::max(std::pow(x, 2), std::abs(x)); }

__device__ float by_target(float x) {
#ifdef __CUDA_ARCH__
  return x + 1;
#else
  return x + 2;
#endif
}

__device__ float quake(float x) {
  float y = __int_as_float(0x5f3759df - (__float_as_int(x) >> 1));
  return y * (1.5f - 0.5f * x * y * y);
}

__global__ void kernel(float* out) { out[threadIdx.x] = weighted(threadIdx.x); }

int main() {
  std::vector<float> host(32);
  float* device;
  cudaMalloc(&device, 128);
  kernel<<<1, 32>>>(device);
  LOG_INFO("done");
}
