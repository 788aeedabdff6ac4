// Prints what a program may choose its launches by, and what a kernel's printf makes of its types.
#include <cstdio>
#include <initializer_list>

__global__ void staged(float* x) {
  __shared__ float kept[3000];
  kept[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = expf(kept[31 - threadIdx.x]);
}

__global__ void __launch_bounds__(64) bounded() {}

__global__ void talk() {
  printf("%d|%5.2f|%-4s|%c|%lld|%#x|%e|100%%\n", -int(threadIdx.x), 1.0f / 3, "ab", 'z', 1ll << 40,
         255u, 1e-300);
  printf("then %u\n", threadIdx.x);
}

int main() {
  cudaDeviceProp p;
  cudaGetDeviceProperties(&p, 0);
  printf("%d.%d %d %zu %zu %zu %d\n", p.major, p.minor, p.multiProcessorCount, p.sharedMemPerBlock,
         p.sharedMemPerBlockOptin, p.sharedMemPerMultiprocessor, p.maxThreadsPerMultiProcessor);
  cudaFuncAttributes needs;
  cudaFuncGetAttributes(&needs, staged);
  int blocks, grid, block;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, staged, 64, 1000);
  cudaOccupancyMaxPotentialBlockSize(&grid, &block, staged);
  printf("%d %zu %d: %d %d %d\n", needs.numRegs, needs.sharedSizeBytes, needs.maxThreadsPerBlock,
         blocks, grid, block);
  size_t pitch;
  float* x;
  cudaMallocPitch(&x, &pitch, 600, 2);
  printf("pitch %zu\n", pitch);
  staged<<<1, 2000>>>(x);
  printf("%s\n", cudaGetErrorName(cudaGetLastError()));
  bounded<<<1, 128>>>();
  printf("%s\n", cudaGetErrorName(cudaGetLastError()));
  for (int allowed : {1000, 100000}) {
    cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, allowed);
    bounded<<<1, 64, 100000>>>();
    printf("%s\n", cudaGetErrorName(cudaGetLastError()));
  }
  talk<<<1, 2>>>();
  printf("launched\n");
  cudaDeviceSynchronize();
  printf("done\n");
}
