// Reports the memory that the program allocates, and each copy into it.

// Allocations get this much more, so that the end of one is never the start of another.
static size_t padded(size_t size) { return size ? size + 256 : 0; }

static cudaError_t allocated(cudaError_t error, void* const* address, size_t size,
                             bool is_shared = false) {
  if (!error && size) tell(Report::ALLOCATE, {*address, size, is_shared});
  return error;
}

// Rows of `width` bytes. Where memory is set and not copied, the source is null.
static cudaError_t copied(cudaError_t error, void* to, size_t pitch, const void* from,
                          size_t from_pitch, size_t width, size_t rows) {
  if (!error && width && rows) tell(Report::COPY, {to, pitch, from, from_pitch, width, rows});
  return error;
}

static cudaError_t copied(cudaError_t error, void* to, const void* from, size_t size) {
  return copied(error, to, size, from, size, size, 1);
}

static char* layer(const cudaPitchedPtr& memory, cudaPos at, size_t z) {
  if (!memory.ptr) return nullptr;
  return (char*)memory.ptr + ((at.z + z) * memory.ysize + at.y) * memory.pitch + at.x;
}

static cudaError_t copied(cudaError_t error, const cudaMemcpy3DParms& copy) {
  size_t width = copy.extent.width;
  if (cudaChannelFormatDesc texel; !error && copy.srcArray) {
    NEXT(cudaArrayGetInfo)(&texel, nullptr, nullptr, copy.srcArray);
    width *= (texel.x + texel.y + texel.z + texel.w) / 8;
  }
  for (size_t z = 0; !copy.dstArray && z < copy.extent.depth; z++) {
    copied(error, layer(copy.dstPtr, copy.dstPos, z), copy.dstPtr.pitch,
           layer(copy.srcPtr, copy.srcPos, z), copy.srcPtr.pitch, width, copy.extent.height);
  }
  return error;
}

static char* variable_at(cudaError_t error, const void* symbol, size_t offset) {
  void* address = nullptr;
  if (!error) cudaGetSymbolAddress(&address, symbol);
  return (char*)address + offset;
}

extern "C" {

cudaError_t cudaMalloc(void** address, size_t size) {
  return allocated(NEXT(cudaMalloc)(address, padded(size)), address, size);
}

cudaError_t cudaMallocAsync(void** address, size_t size, cudaStream_t stream) {
  return allocated(NEXT(cudaMallocAsync)(address, padded(size), stream), address, size);
}

cudaError_t cudaMallocFromPoolAsync(void** address, size_t size, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  const auto error = NEXT(cudaMallocFromPoolAsync)(address, padded(size), pool, stream);
  return allocated(error, address, size);
}

cudaError_t cudaMallocManaged(void** address, size_t size, unsigned flags) {
  return allocated(NEXT(cudaMallocManaged)(address, padded(size), flags), address, size, true);
}

cudaError_t cudaMallocHost(void** address, size_t size) {
  return allocated(NEXT(cudaMallocHost)(address, padded(size)), address, size, true);
}

cudaError_t cudaHostAlloc(void** address, size_t size, unsigned flags) {
  return allocated(NEXT(cudaHostAlloc)(address, padded(size), flags), address, size, true);
}

cudaError_t cudaMallocPitch(void** address, size_t* pitch, size_t width, size_t rows) {
  const auto error = NEXT(cudaMallocPitch)(address, pitch, width, rows + 1);
  return allocated(error, address, error ? 0 : *pitch * rows);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent extent) {
  const auto error = NEXT(cudaMalloc3D)(memory, {extent.width, extent.height, extent.depth + 1});
  return allocated(error, &memory->ptr, error ? 0 : memory->pitch * extent.height * extent.depth);
}

// Managed memory is attached whole, and the program does not know its padded size.
cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* address, size_t size,
                                     unsigned flags) {
  cudaPointerAttributes found = {};
  NEXT(cudaPointerGetAttributes)(&found, address);
  if (found.type == cudaMemoryTypeManaged) size = 0;
  return NEXT(cudaStreamAttachMemAsync)(stream, address, size, flags);
}

cudaError_t cudaFree(void* address) {
  tell(Report::FREE, {address});
  return NEXT(cudaFree)(address);
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
  tell(Report::FREE, {address});
  return NEXT(cudaFreeAsync)(address, stream);
}

cudaError_t cudaFreeHost(void* address) {
  tell(Report::FREE, {address});
  return NEXT(cudaFreeHost)(address);
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  const auto error = NEXT(cudaGetSymbolAddress)(address, symbol);
  if (!error) tell(Report::ADDRESS, {symbol, *address});
  return error;
}

// Each of these has a twin that takes a stream too.
#define REPORT_COPIES(Async)                                                                      \
  cudaError_t cudaMemcpy##Async(void* to, const void* from, size_t size,                          \
                                cudaMemcpyKind kind TAKES) {                                      \
    return copied(NEXT(cudaMemcpy##Async)(to, from, size, kind GIVES), to, from, size);           \
  }                                                                                               \
  cudaError_t cudaMemcpy2D##Async(void* to, size_t pitch, const void* from, size_t from_pitch,    \
                                  size_t width, size_t rows, cudaMemcpyKind kind TAKES) {         \
    auto error = NEXT(cudaMemcpy2D##Async)(to, pitch, from, from_pitch, width, rows, kind GIVES); \
    return copied(error, to, pitch, from, from_pitch, width, rows);                               \
  }                                                                                               \
  cudaError_t cudaMemcpy3D##Async(const cudaMemcpy3DParms* copy TAKES) {                          \
    return copied(NEXT(cudaMemcpy3D##Async)(copy GIVES), *copy);                                  \
  }                                                                                               \
  cudaError_t cudaMemcpyToSymbol##Async(const void* symbol, const void* from, size_t size,        \
                                        size_t offset, cudaMemcpyKind kind TAKES) {               \
    auto error = NEXT(cudaMemcpyToSymbol##Async)(symbol, from, size, offset, kind GIVES);         \
    return copied(error, variable_at(error, symbol, offset), from, size);                         \
  }                                                                                               \
  cudaError_t cudaMemcpyFromSymbol##Async(void* to, const void* symbol, size_t size,              \
                                          size_t offset, cudaMemcpyKind kind TAKES) {             \
    auto error = NEXT(cudaMemcpyFromSymbol##Async)(to, symbol, size, offset, kind GIVES);         \
    return copied(error, to, variable_at(error, symbol, offset), size);                           \
  }                                                                                               \
  cudaError_t cudaMemset##Async(void* to, int byte, size_t size TAKES) {                          \
    return copied(NEXT(cudaMemset##Async)(to, byte, size GIVES), to, nullptr, size);              \
  }                                                                                               \
  cudaError_t cudaMemset2D##Async(void* to, size_t pitch, int byte, size_t width,                 \
                                  size_t rows TAKES) {                                            \
    auto error = NEXT(cudaMemset2D##Async)(to, pitch, byte, width, rows GIVES);                   \
    return copied(error, to, pitch, nullptr, 0, width, rows);                                     \
  }                                                                                               \
  cudaError_t cudaMemset3D##Async(cudaPitchedPtr to, int byte, cudaExtent extent TAKES) {         \
    cudaMemcpy3DParms copy = {};                                                                  \
    copy.dstPtr = to, copy.extent = extent;                                                       \
    return copied(NEXT(cudaMemset3D##Async)(to, byte, extent GIVES), copy);                       \
  }

#define TAKES
#define GIVES
REPORT_COPIES()
#undef TAKES
#undef GIVES
#define TAKES , cudaStream_t stream
#define GIVES , stream
REPORT_COPIES(Async)
}
