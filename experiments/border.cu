// Smooths each row of a picture with the weights 1/4, 1/2, 1/4. The edge pixels are repeated.
__global__ void smooth(const float* picture, float* smoothed, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const float* row = picture + y * width;
  const float left = row[max(x - 1, 0)], right = row[min(x + 1, width - 1)];
  smoothed[y * width + x] = 0.25f * left + 0.5f * row[x] + 0.25f * right;
}
