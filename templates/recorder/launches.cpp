// Reports the program's kernels, variables and textures, and each launch.

// A launch that is captured into a graph does not run now, and nothing may wait for it.
template <class Start>
static cudaError_t launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                          size_t shared, cudaStream_t stream, Start start) {
  Turn turn;
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  if (stream) NEXT(cudaStreamIsCapturing)(stream, &capture);
  if (capture != cudaStreamCaptureStatusNone) return start();
  tell(Report::LAUNCH,
       {kernel, arguments, shared, grid.x, grid.y, grid.z, block.x, block.y, block.z});
  const cudaError_t error = start();
  tell(Report::LAUNCHED, {error}, error ? NEXT(cudaGetErrorName)(error) : "");
  return error;
}

#define REPORT_LAUNCH(name, Kernel)                                                            \
  cudaError_t name(Kernel kernel, dim3 grid, dim3 block, void** arguments, size_t shared,      \
                   cudaStream_t stream) {                                                      \
    return launch(kernel, grid, block, arguments, shared, stream,                              \
                  [&] { return NEXT(name)(kernel, grid, block, arguments, shared, stream); }); \
  }

extern "C" {

REPORT_LAUNCH(__cudaLaunchKernel, cudaKernel_t)
REPORT_LAUNCH(cudaLaunchKernel, const void*)
REPORT_LAUNCH(cudaLaunchCooperativeKernel, const void*)

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* kernel,
                                void** arguments) {
  return launch(kernel, how->gridDim, how->blockDim, arguments, how->dynamicSmemBytes, how->stream,
                [&] { return NEXT(cudaLaunchKernelExC)(how, kernel, arguments); });
}

cudaError_t __cudaGetKernel(cudaKernel_t* handle, const void* kernel) {
  const cudaError_t error = NEXT(__cudaGetKernel)(handle, kernel);
  tell(Report::HANDLE, {*handle, kernel});
  return error;
}

void __cudaRegisterFunction(void** module, const char* host, char* device, const char* name,
                            int limit, uint3* a, uint3* b, dim3* c, dim3* d, int* e) {
  NEXT(__cudaRegisterFunction)(module, host, device, name, limit, a, b, c, d, e);
  tell(Report::KERNEL, {module, host}, name);
}

void __cudaRegisterVar(void** module, char* host, char* device, const char* name, int is_extern,
                       size_t size, int is_constant, int is_global) {
  NEXT(__cudaRegisterVar)(module, host, device, name, is_extern, size, is_constant, is_global);
  tell(Report::VARIABLE, {module, host, size, false}, name);
}

void __cudaRegisterManagedVar(void** module, void** host, char* device, const char* name,
                              int is_extern, size_t size, int is_constant, int is_global) {
  NEXT(__cudaRegisterManagedVar)
  (module, host, device, name, is_extern, size, is_constant, is_global);
  tell(Report::VARIABLE, {module, host, size, true}, name);
}

void __cudaRegisterFatBinaryEnd(void** module) {
  NEXT(__cudaRegisterFatBinaryEnd)(module);
  tell(Report::MODULE, {module});
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* handle, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* how, const cudaResourceViewDesc* view) {
  if (auto error = NEXT(cudaCreateTextureObject)(handle, resource, how, view)) return error;
  cudaChannelFormatDesc texel = {};
  cudaExtent extent = {};
  unsigned flags = 0;
  size_t pitch = 0;
  // Every kind of resource begins with its address.
  const auto& [address, format, bytes] = resource->res.linear;
  if (resource->resType == cudaResourceTypeArray) {
    NEXT(cudaArrayGetInfo)(&texel, &extent, &flags, cudaArray_t(address));
  } else if (resource->resType == cudaResourceTypePitch2D) {
    const auto& rows = resource->res.pitch2D;
    texel = rows.desc, extent = {rows.width, rows.height, 0}, pitch = rows.pitchInBytes;
  } else if (resource->resType == cudaResourceTypeLinear) {
    texel = format, extent.width = bytes * 8 / (texel.x + texel.y + texel.z + texel.w);
  }
  const float* border = how->borderColor;
  const bool is_unusual = view || how->sRGB || flags & (cudaArrayLayered | cudaArrayCubemap) ||
                          border[0] || border[1] || border[2] || border[3];
  const int channels = !!texel.x + !!texel.y + !!texel.z + !!texel.w;
  tell(Report::TEXTURE,
       {*handle, address, resource->resType, is_unusual, texel.f, texel.x, channels, pitch,
        how->filterMode, how->normalizedCoords, how->readMode, extent.width, extent.height,
        extent.depth, how->addressMode[0], how->addressMode[1], how->addressMode[2]});
  return cudaSuccess;
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t handle) {
  tell(Report::TEXTURE_GONE, {handle});
  return NEXT(cudaDestroyTextureObject)(handle);
}

cudaError_t cudaDeviceReset() {
  tell(Report::RESET, {});
  return NEXT(cudaDeviceReset)();
}
}
