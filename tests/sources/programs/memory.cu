// Each kernel divides by three, and reaches its values in another way.
#include <cstdio>

constexpr int n = 64;

struct Field {
  int count;
  float* values;
};

__constant__ float divisor[2];
__constant__ float compiled_divisor = 3;
__device__ float on_device[n];
__managed__ float shared_with_host[n];

__global__ void managed(float* x) { x[threadIdx.x] /= divisor[1]; }
__global__ void pitched(float* x, size_t pitch) {
  ((float*)((char*)x + blockIdx.x * pitch))[threadIdx.x] /= compiled_divisor;
}
__global__ void in_struct(Field field) {
  if (threadIdx.x < field.count) field.values[threadIdx.x] /= 3;
}
__global__ void behind_pointers(Field* fields) { fields[blockIdx.x].values[threadIdx.x] /= 3; }
__global__ void in_the_middle(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x] / 3; }
__global__ void variables() { on_device[threadIdx.x] = shared_with_host[threadIdx.x] / 3; }
__global__ void untyped(void* y, const float* x) { ((float*)y)[threadIdx.x] = x[threadIdx.x] / 3; }
__global__ void textured(cudaTextureObject_t row, cudaTextureObject_t plane, float* y) {
  const int i = threadIdx.x;
  y[i] = (i % 2 ? tex1Dfetch<float>(row, i) : tex2D<float>(plane, i % 8, i / 8)) / 3;
}

static float counting[2 * n];

static float* fresh() {
  float* x;
  cudaMalloc(&x, sizeof counting);
  cudaMemcpy(x, counting, sizeof counting, cudaMemcpyHostToDevice);
  return x;
}

static void show(const char* name, const float* x) {
  float value;
  cudaMemcpy(&value, x, sizeof value, cudaMemcpyDefault);
  printf("%s %.9g\n", name, value);
}

static cudaTextureObject_t texture_of(const cudaResourceDesc& resource) {
  cudaTextureDesc how = {};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &how, nullptr);
  return texture;
}

int main() {
  for (int i = 0; i < 2 * n; i++) counting[i] = i + 1;
  const float three = 3;
  cudaMemcpyToSymbol(divisor, &three, sizeof three, sizeof three);
  cudaStream_t stream;
  cudaStreamCreate(&stream);

  float* x;
  cudaMallocManaged(&x, n * sizeof *x);
  for (int i = 0; i < n; i++) x[i] = i + 1;
  managed<<<1, n, 0, stream>>>(x);
  cudaStreamSynchronize(stream);
  show("managed", x);

  size_t pitch;
  cudaMallocPitch(&x, &pitch, 32, 8);
  cudaMemcpy2DAsync(x, pitch, counting, 32, 32, 8, cudaMemcpyHostToDevice, stream);
  pitched<<<8, 8, 0, stream>>>(x, pitch);
  show("pitched", x + pitch / sizeof *x + 1);

  in_struct<<<1, 2 * n>>>({n, x = fresh()});
  show("in_struct", x + 1);

  Field fields[2] = {{n, fresh()}, {n, fresh()}}, *there;
  cudaMalloc(&there, sizeof fields);
  cudaMemcpy(there, fields, sizeof fields, cudaMemcpyHostToDevice);
  behind_pointers<<<2, n>>>(there);
  show("behind_pointers", fields[1].values + 3);

  x = fresh();
  in_the_middle<<<1, n>>>(x, x + n);
  show("in_the_middle", x + n + 4);

  cudaDeviceSynchronize();
  for (int i = 0; i < n; i++) shared_with_host[i] = i + 1;
  variables<<<1, n>>>();
  cudaGetSymbolAddress((void**)&x, on_device);
  show("variables", x + 6);

  untyped<<<1, n>>>(x = fresh(), fresh());
  show("untyped", x + 7);

  const cudaChannelFormatDesc texel = cudaCreateChannelDesc<float>();
  cudaResourceDesc row = {cudaResourceTypeLinear}, plane = {cudaResourceTypeArray};
  row.res.linear = {fresh(), texel, sizeof counting};
  cudaMallocArray(&plane.res.array.array, &texel, 8, 8);
  cudaMemcpy2DToArray(plane.res.array.array, 0, 0, counting, 32, 32, 8, cudaMemcpyHostToDevice);
  textured<<<1, n>>>(texture_of(row), texture_of(plane), x = fresh());
  show("textured", x + 10);
  return cudaDeviceSynchronize();
}
