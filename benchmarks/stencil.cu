// A step of the heat equation, in the form whose error bounds more than double in each step.
__global__ void stencil(const float* old, float* next, int n, float r) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) {
    next[i] = old[i];
  } else {
    next[i] = old[i] + r * (old[i - 1] + old[i + 1] + old[i - n] + old[i + n] - 4.0f * old[i]);
  }
}
