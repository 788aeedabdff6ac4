// What the stand-in says of its one device. The figures are an H100 SXM's, since a program may
// choose its launches by them.
#include <cuda_occupancy.h>

static cudaDeviceProp properties() {
  cudaDeviceProp p = {"emulated H100"};
  p.major = 9, p.minor = 0, p.multiProcessorCount = 132, p.warpSize = 32;
  p.totalGlobalMem = size_t(80) << 30, p.totalConstMem = 64 << 10, p.l2CacheSize = 50 << 20;
  p.sharedMemPerBlock = 48 << 10, p.sharedMemPerBlockOptin = 227 << 10;
  p.sharedMemPerMultiprocessor = 228 << 10, p.reservedSharedMemPerBlock = 1 << 10;
  p.regsPerBlock = p.regsPerMultiprocessor = 65536;
  p.maxThreadsPerBlock = 1024, p.maxThreadsPerMultiProcessor = 2048;
  p.maxBlocksPerMultiProcessor = 32;
  p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024, p.maxThreadsDim[2] = 64;
  p.maxGridSize[0] = INT32_MAX, p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.memPitch = INT32_MAX, p.memoryBusWidth = 5120, p.asyncEngineCount = 3;
  p.textureAlignment = 512, p.texturePitchAlignment = 32;
  p.maxTexture1D = p.maxTexture2D[0] = 131072, p.maxTexture2D[1] = 65536;
  p.maxTexture3D[0] = p.maxTexture3D[1] = p.maxTexture3D[2] = 16384;
  p.canMapHostMemory = p.concurrentKernels = p.unifiedAddressing = p.managedMemory = 1;
  p.concurrentManagedAccess = p.cooperativeLaunch = p.memoryPoolsSupported = 1;
  p.streamPrioritiesSupported = 1;
  return p;
}

// What it lacks is 0.
static int attribute(cudaDeviceAttr which) {
  const cudaDeviceProp p = properties();
  switch (which) {
    case cudaDevAttrComputeCapabilityMajor: return p.major;
    case cudaDevAttrMultiProcessorCount: return p.multiProcessorCount;
    case cudaDevAttrWarpSize: return p.warpSize;
    case cudaDevAttrTotalConstantMemory: return p.totalConstMem;
    case cudaDevAttrL2CacheSize: return p.l2CacheSize;
    case cudaDevAttrMaxSharedMemoryPerBlock: return p.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return p.sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return p.sharedMemPerMultiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock: return p.reservedSharedMemPerBlock;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor: return p.regsPerBlock;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY: return p.maxThreadsPerBlock;
    case cudaDevAttrMaxBlockDimZ: return p.maxThreadsDim[2];
    case cudaDevAttrMaxGridDimX: return p.maxGridSize[0];
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ: return p.maxGridSize[1];
    case cudaDevAttrMaxThreadsPerMultiProcessor: return p.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return p.maxBlocksPerMultiProcessor;
    case cudaDevAttrGlobalMemoryBusWidth: return p.memoryBusWidth;
    case cudaDevAttrAsyncEngineCount: return p.asyncEngineCount;
    case cudaDevAttrTextureAlignment: return p.textureAlignment;
    case cudaDevAttrTexturePitchAlignment: return p.texturePitchAlignment;
    case cudaDevAttrClockRate: return 1980000;
    case cudaDevAttrMemoryClockRate: return 2619000;
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrMemoryPoolsSupported: return 1;
    default: return 0;
  }
}

static cudaError_t on_device(int number) {
  return number ? failed(cudaErrorInvalidDevice) : cudaSuccess;
}

template <class T>
static cudaError_t give(T* to, T value) {
  *to = value;
  return cudaSuccess;
}

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDevice(int* number) { return give(number, 0); }
cudaError_t cudaSetDevice(int number) { return on_device(number); }
cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* found, int number) {
  *found = properties();
  return on_device(number);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int number) {
  *value = attribute(which);
  return on_device(number);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = properties().totalGlobalMem;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* found, const void* kernel) {
  const auto [registers, shared, threads, version] = tell(Report::NEEDS, {kernel}).words;
  *found = {};
  found->numRegs = registers, found->sharedSizeBytes = shared, found->maxThreadsPerBlock = threads;
  found->ptxVersion = found->binaryVersion = version;
  found->maxDynamicSharedSizeBytes = properties().sharedMemPerBlock - shared;
  Turn turn;
  if (allowed_shared().count(kernel)) found->maxDynamicSharedSizeBytes = allowed_shared()[kernel];
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int threads, size_t shared,
                                                                   unsigned) {
  cudaFuncAttributes needs;
  cudaFuncGetAttributes(&needs, kernel);
  needs.maxDynamicSharedSizeBytes = properties().sharedMemPerBlockOptin;
  const cudaOccDeviceProp device = properties();
  const cudaOccFuncAttributes function = needs;
  const cudaOccDeviceState state;
  cudaOccResult result = {};
  cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &function, &state, threads, shared);
  return give(blocks, result.activeBlocksPerMultiprocessor);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared, 0);
}
}
