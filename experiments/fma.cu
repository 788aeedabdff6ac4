// Plain CUDA: ulpscope reads it as it is, main and all.
#include <cstdio>

// With c = -a and d = b the two products are equal and opposite. Fused, one of them is not rounded.
__device__ float dot2(float a, float b, float c, float d) {
  return a * b + c * d;
}

__global__ void show(float a, float b, float c, float d) {
  printf("%.9g\n", dot2(a, b, c, d));
}

int main() {
  show<<<1, 1>>>(397.7436218262f, 1600, -397.7436218262f, 1600);
  return cudaDeviceSynchronize();
}
