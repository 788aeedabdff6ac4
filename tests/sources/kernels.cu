// Kernels in many styles, with host code and absent includes beside them.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <helper_cuda.h>
#include <iostream>

namespace cg = cooperative_groups;
#define TILE 4
constexpr int RADIUS = 1;

extern "C" __global__ void saxpy(int n, float a, float* x, float* y) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    y[i] = a * x[i] + y[i];
}

template <typename T, int BLOCK>
__global__ void __launch_bounds__(BLOCK) block_sum(const T* __restrict__ x, T* __restrict__ y) {
  __shared__ T s[BLOCK];
  s[threadIdx.x] = x[blockIdx.x * BLOCK + threadIdx.x];
  for (int half = BLOCK / 2; half > 0; half >>= 1) {
#ifndef NO_BARRIER
    __syncthreads();
#endif
    if (threadIdx.x < half) s[threadIdx.x] += s[threadIdx.x + half];
  }
  if (threadIdx.x == 0) y[blockIdx.x] = s[0];
}

__device__ void warp_reduce(volatile float* s, int t) {
  s[t] += s[t + 32]; s[t] += s[t + 16]; s[t] += s[t + 8];
  s[t] += s[t + 4]; s[t] += s[t + 2]; s[t] += s[t + 1];
}

__global__ void old_style_sum(float* x, float* y) {
  extern __shared__ __align__(16) unsigned char raw[];
  float* s = reinterpret_cast<float*>(raw);
  unsigned t = threadIdx.x;
  s[t] = x[blockIdx.x * 64 + t];
  __syncthreads();
  if (t < 32) warp_reduce(s, t);
  if (t == 0) y[blockIdx.x] = s[0];
}

__global__ void atomic_sum(const float* x, float* y) {
  atomicAdd(y, x[blockIdx.x * blockDim.x + threadIdx.x]);
}

__global__ void group_dot(const __half* x, const __nv_bfloat16* w, float* y) {
  cg::thread_block block = cg::this_thread_block();
  auto tile = cg::tiled_partition<16>(block);
  float product = __half2float(x[block.thread_rank()]) * __bfloat162float(w[block.thread_rank()]);
  float total = cg::reduce(tile, product, cg::plus<float>());
  if (tile.thread_rank() == 0) y[tile.meta_group_rank()] = total;
}

__global__ void warp_scan(const double* x, double* y) {
  double v = x[threadIdx.x];
  for (int d = 1; d < warpSize; d *= 2) {
    double below = __shfl_up_sync(0xffffffff, v, d);
    if (threadIdx.x % 32 >= d) v += below;
  }
  y[threadIdx.x] = v;
}

typedef struct {
  int width;
  float* elements;
} Matrix;

__global__ void multiply(const Matrix A, const Matrix B, Matrix C) {
  __shared__ float a[TILE][TILE], b[TILE][TILE];
  int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
  float sum = 0.0f;
  for (int m = 0; m < A.width; m += TILE) {
    a[threadIdx.y][threadIdx.x] = A.elements[row * A.width + m + threadIdx.x];
    b[threadIdx.y][threadIdx.x] = B.elements[(m + threadIdx.y) * B.width + column];
    __syncthreads();
    for (int e = 0; e < TILE; ++e) sum += a[threadIdx.y][e] * b[e][threadIdx.x];
    __syncthreads();
  }
  C.elements[row * C.width + column] = sum;
}

static __constant__ float mask[2 * RADIUS + 1];

__global__ void smooth3d(const float* x, float* y) {
  int i = ((blockIdx.z * blockDim.z + threadIdx.z) * 4 + threadIdx.y) * 8 + threadIdx.x;
  float sum = 0;
  for (int k = -RADIUS; k <= RADIUS; k++) sum += mask[k + RADIUS] * x[i - threadIdx.x + (threadIdx.x + k + 8) % 8];
  y[i] = sum;
}

struct __align__(16) Body {
  float3 position;
  double mass;
  short hits;
};

__global__ void drift(Body* bodies, const float4* velocity, float dt) {
  Body& b = bodies[threadIdx.x];
  float4 v = velocity[threadIdx.x];
  b.position = make_float3(b.position.x + v.x * dt, b.position.y + v.y * dt, b.position.z + v.z * dt);
  b.hits += b.mass > 1.5;
}

__global__ void histogram(const float* x, unsigned* counts) {
  atomicAdd(&counts[(int)(x[threadIdx.x] * 4)], 1);
}

__global__ void layer_norm(const float* x, float* y, int n) {
  extern __shared__ float partial[];
  float4 v = reinterpret_cast<const float4*>(x)[threadIdx.x];
  partial[threadIdx.x] = v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
  __syncthreads();
  float squares = 0;
  for (int k = 0; k < blockDim.x; k++) squares += partial[k];
  for (int k = 4 * threadIdx.x; k < 4 * threadIdx.x + 4; k++) y[k] = x[k] * rsqrtf(squares / n + 1e-5f);
}

__device__ unsigned finished = 0;

__global__ void last_block_sums(const float* x, float* partial, float* y) {
  partial[blockIdx.x] = x[2 * blockIdx.x] + x[2 * blockIdx.x + 1];
  __threadfence();
  if (atomicAdd(&finished, 1) != gridDim.x - 1) return;
  float sum = 0;
  for (int k = 0; k < gridDim.x; k++) sum += ((volatile float*)partial)[k];
  *y = sum;
}

__global__ void halve(const float* x, float* y, unsigned char* level, int n) {
  if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x] / 2, level[threadIdx.x] = 0xa5;
}

__global__ void forgets_the_tail(const float* x, float* y, int n) {
  __shared__ float s[32];
  if (threadIdx.x < n) s[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) y[0] = max(s[0], 0.0f) + s[31];
}

__global__ void constant(float* y) { y[0] = 1.1f * 3.3f + 2.0f; }

__global__ void approximate(const float* x, float* y) {
  asm("ex2.approx.f32 %0, %1;" : "=f"(y[threadIdx.x]) : "f"(x[threadIdx.x]));
}

__global__ void sample(cudaTextureObject_t image, float* y) {
  y[threadIdx.x] = tex2D<float>(image, threadIdx.x + 1.0f, 1.5f);
}

double sum_on_host(const double* values) {
  double sum = 0;
  for (int i = 0; i < 256; i++) sum += values[i];
  return sum;
}

int main() {
  float *x, *y;
  checkCudaErrors(cudaMalloc(&x, 1024));
  block_sum<float, 64><<<4, 64>>>(x, y);
  std::cout << "done" << std::endl;
}
