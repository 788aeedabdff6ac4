__global__ void scale(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] / 3.0f;
}

__global__ void total(const float* y, float* sum, int n) {
  float partial = 0;
  for (int i = 0; i < n; i++) partial += y[i];
  *sum = partial;
}
