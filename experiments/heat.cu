// One explicit step of the heat equation on an n x n plate, whose edges keep their temperature.
// r is the diffusivity times dt / dx^2. The scheme is stable for r <= 1/4.
__global__ void heat(const float* old, float* next, int n, float r) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  const int i = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) {
    next[i] = old[i];
  } else {
    next[i] = (1.0f - 4.0f * r) * old[i] + r * (old[i - 1] + old[i + 1] + old[i - n] + old[i + n]);
  }
}
