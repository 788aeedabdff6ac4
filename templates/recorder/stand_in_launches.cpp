// The stand-in's launches, streams and events. ulpscope runs each kernel when the recorder reports
// it, so a launch is only checked here.
#include <chrono>
#include <utility>

struct CUevent_st {
  std::chrono::steady_clock::time_point time;
};

struct Configuration {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
};

// An argument of one launch may itself launch a kernel.
static thread_local std::vector<Configuration> configurations;

// The dynamic shared memory that kernels have been allowed, where that is more than usual.
static std::map<const void*, size_t>& allowed_shared() {
  static auto* one = new std::map<const void*, size_t>;
  return *one;
}

static cudaError_t checked(const void* kernel, dim3 grid, dim3 block, size_t shared) {
  cudaFuncAttributes needs;
  cudaFuncGetAttributes(&needs, kernel);
  const u64 threads = u64(block.x) * block.y * block.z;
  const bool grid_fits = grid.x - 1 < INT32_MAX && grid.y - 1 < 65535 && grid.z - 1 < 65535;
  const bool block_fits = threads - 1 < u64(needs.maxThreadsPerBlock) && block.z <= 64;
  const bool fits = grid_fits && block_fits && shared <= size_t(needs.maxDynamicSharedSizeBytes);
  return fits ? cudaSuccess : failed(cudaErrorInvalidValue);
}

template <class Handle>
static cudaError_t make_handle(Handle* handle) {
  Turn turn;
  // Each is also an address that no memory has, with room for a texture behind it.
  static u64 count = 0;
  *handle = Handle(u64(1) << 56 | ++count << 36);
  return cudaSuccess;
}

extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  configurations.push_back({grid, block, shared, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared,
                                       cudaStream_t* stream) {
  const Configuration last = configurations.back();
  configurations.pop_back();
  *grid = last.grid, *block = last.block, *shared = last.shared, *stream = last.stream;
  return cudaSuccess;
}

void** __cudaRegisterFatBinary(void* binary) {
  arena();
  return new void*(binary);
}

void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) { waited(); }
void __cudaRegisterFunction() {}
char __cudaInitModule(void**) { return true; }

cudaError_t __cudaGetKernel(cudaKernel_t* handle, const void* kernel) {
  *handle = cudaKernel_t(kernel);
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void**, size_t shared,
                               cudaStream_t) {
  return checked(kernel, grid, block, shared);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void**, size_t shared,
                             cudaStream_t) {
  return checked(kernel, grid, block, shared);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void**,
                                        size_t shared, cudaStream_t) {
  return checked(kernel, grid, block, shared);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* kernel, void**) {
  return checked(kernel, how->gridDim, how->blockDim, how->dynamicSmemBytes);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute which, int value) {
  Turn turn;
  if (which != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value > 227 << 10) return failed(cudaErrorInvalidValue);
  allowed_shared()[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* handle, const cudaResourceDesc*,
                                    const cudaTextureDesc*, const cudaResourceViewDesc*) {
  return make_handle(handle);
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t) { return cudaSuccess; }

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaDeviceSynchronize() { return waited(); }
cudaError_t cudaDeviceReset() { return waited(); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return waited(); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return waited(); }

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return make_handle(stream); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return make_handle(stream);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return make_handle(stream);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
  function(data);
  return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data,
                                  unsigned) {
  function(stream, cudaSuccess, data);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  event->time = std::chrono::steady_clock::now();
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  return cudaSuccess;
}
}
