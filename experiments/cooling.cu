// A whole program, for `ulpscope program`: a rod cools for 50 steps, and its variance is printed.
#include <cstdio>
#include <utility>

constexpr int cells = 256;

__global__ void warm(float* u) {
  const int i = threadIdx.x;
  u[i] = 300 + sinf(i * 0.125f);
}

__global__ void cool(const float* u, float* next, float rate) {
  const int i = threadIdx.x;
  next[i] = u[i] + rate * (u[(i + cells - 1) % cells] - 2 * u[i] + u[(i + 1) % cells]);
}

__global__ void variance(const float* u, float* result) {
  float sum = 0, squares = 0;
  for (int i = 0; i < cells; i++) sum += u[i], squares += u[i] * u[i];
  *result = squares / cells - (sum / cells) * (sum / cells);
}

int main() {
  float *u, *next, *result;
  cudaMalloc(&u, cells * sizeof *u);
  cudaMalloc(&next, cells * sizeof *u);
  cudaMallocManaged(&result, sizeof *result);
  warm<<<1, cells>>>(u);
  for (int step = 0; step < 50; step++) {
    cool<<<1, cells>>>(u, next, 0.23f);
    std::swap(u, next);
  }
  variance<<<1, 1>>>(u, result);
  cudaDeviceSynchronize();
  printf("variance %.6f\n", *result);
}
