// The stand-in's copies, and its CUDA arrays. All is done at once, on whatever stream.
#include <vector>

struct cudaArray {
  cudaChannelFormatDesc texel;
  cudaExtent extent;
  unsigned flags;
  std::vector<char> bytes;

  size_t texel_bytes() const { return (texel.x + texel.y + texel.z + texel.w) / 8; }
  size_t pitch() const { return extent.width * texel_bytes(); }
  size_t rows() const { return extent.height + !extent.height; }
  char* at(size_t byte, size_t row) const { return (char*)bytes.data() + row * pitch() + byte; }
};

static cudaError_t copy_rows(void* to, size_t pitch, const void* from, size_t from_pitch,
                             size_t width, size_t rows) {
  if (width && rows && !(to && from)) return failed(cudaErrorInvalidValue);
  for (size_t row = 0; row < rows; row++) {
    memmove((char*)to + row * pitch, (const char*)from + row * from_pitch, width);
  }
  return waited();
}

static cudaError_t set_rows(void* to, size_t pitch, int byte, size_t width, size_t rows) {
  if (width && rows && !to) return failed(cudaErrorInvalidValue);
  for (size_t row = 0; row < rows; row++) memset((char*)to + row * pitch, byte, width);
  return cudaSuccess;
}

// One side of a copy in three axes, from its first byte on.
static cudaPitchedPtr side_of(const cudaArray* array, cudaPitchedPtr memory, cudaPos at) {
  if (array) memory = {array->at(0, 0), array->pitch(), 0, array->rows()};
  const size_t x = array ? at.x * array->texel_bytes() : at.x;
  memory.ptr = (char*)memory.ptr + (at.z * memory.ysize + at.y) * memory.pitch + x;
  return memory;
}

static char* layer(const cudaPitchedPtr& memory, size_t z) {
  return (char*)memory.ptr + z * memory.ysize * memory.pitch;
}

static cudaError_t copy_layers(const cudaMemcpy3DParms& copy) {
  const cudaArray* array = copy.srcArray ? copy.srcArray : copy.dstArray;
  const size_t width = copy.extent.width * (array ? array->texel_bytes() : 1);
  const auto to = side_of(copy.dstArray, copy.dstPtr, copy.dstPos);
  const auto from = side_of(copy.srcArray, copy.srcPtr, copy.srcPos);
  for (size_t z = 0; z < copy.extent.depth; z++) {
    copy_rows(layer(to, z), to.pitch, layer(from, z), from.pitch, width, copy.extent.height);
  }
  return cudaSuccess;
}

static cudaError_t make_array(cudaArray_t* made, const cudaChannelFormatDesc* texel,
                              cudaExtent extent, unsigned flags) {
  cudaArray* array = *made = new cudaArray{*texel, extent, flags};
  array->bytes.resize(array->pitch() * array->rows() * (extent.depth + !extent.depth));
  return cudaSuccess;
}

extern "C" {

cudaError_t cudaMallocArray(cudaArray_t* made, const cudaChannelFormatDesc* texel, size_t width,
                            size_t height, unsigned flags) {
  return make_array(made, texel, {width, height, 0}, flags);
}

cudaError_t cudaMalloc3DArray(cudaArray_t* made, const cudaChannelFormatDesc* texel,
                              cudaExtent extent, unsigned flags) {
  return make_array(made, texel, extent, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  // A texture may outlive its array, and still be read with the others.
  return array ? waited() : cudaSuccess;
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* texel, cudaExtent* extent, unsigned* flags,
                             cudaArray_t array) {
  if (texel) *texel = array->texel;
  if (extent) *extent = array->extent;
  if (flags) *flags = array->flags;
  return cudaSuccess;
}

// Each of these has a twin that takes a stream too.
#define COPIES(Async)                                                                             \
  cudaError_t cudaMemcpy##Async(void* to, const void* from, size_t size, cudaMemcpyKind TAKES) {  \
    return copy_rows(to, 0, from, 0, size, 1);                                                    \
  }                                                                                               \
  cudaError_t cudaMemcpy2D##Async(void* to, size_t pitch, const void* from, size_t from_pitch,    \
                                  size_t width, size_t rows, cudaMemcpyKind TAKES) {              \
    return copy_rows(to, pitch, from, from_pitch, width, rows);                                   \
  }                                                                                               \
  cudaError_t cudaMemcpy3D##Async(const cudaMemcpy3DParms* copy TAKES) {                          \
    return copy_layers(*copy);                                                                    \
  }                                                                                               \
  cudaError_t cudaMemcpyToArray##Async(cudaArray_t to, size_t byte, size_t row, const void* from, \
                                       size_t size, cudaMemcpyKind TAKES) {                       \
    return copy_rows(to->at(byte, row), 0, from, 0, size, 1);                                     \
  }                                                                                               \
  cudaError_t cudaMemcpy2DToArray##Async(cudaArray_t to, size_t byte, size_t row,                 \
                                         const void* from, size_t from_pitch, size_t width,       \
                                         size_t rows, cudaMemcpyKind TAKES) {                     \
    return copy_rows(to->at(byte, row), to->pitch(), from, from_pitch, width, rows);              \
  }                                                                                               \
  cudaError_t cudaMemcpy2DFromArray##Async(void* to, size_t pitch, cudaArray_const_t from,        \
                                           size_t byte, size_t row, size_t width, size_t rows,    \
                                           cudaMemcpyKind TAKES) {                                \
    return copy_rows(to, pitch, from->at(byte, row), from->pitch(), width, rows);                 \
  }                                                                                               \
  cudaError_t cudaMemcpyToSymbol##Async(const void* symbol, const void* from, size_t size,        \
                                        size_t offset, cudaMemcpyKind TAKES) {                    \
    char* to;                                                                                     \
    if (auto error = find_variable(symbol, offset + size, &to)) return error;                     \
    return copy_rows(to + offset, 0, from, 0, size, 1);                                           \
  }                                                                                               \
  cudaError_t cudaMemcpyFromSymbol##Async(void* to, const void* symbol, size_t size,              \
                                          size_t offset, cudaMemcpyKind TAKES) {                  \
    char* from;                                                                                   \
    if (auto error = find_variable(symbol, offset + size, &from)) return error;                   \
    return copy_rows(to, 0, from + offset, 0, size, 1);                                           \
  }                                                                                               \
  cudaError_t cudaMemset##Async(void* to, int byte, size_t size TAKES) {                          \
    return set_rows(to, 0, byte, size, 1);                                                        \
  }                                                                                               \
  cudaError_t cudaMemset2D##Async(void* to, size_t pitch, int byte, size_t width,                 \
                                  size_t rows TAKES) {                                            \
    return set_rows(to, pitch, byte, width, rows);                                                \
  }                                                                                               \
  cudaError_t cudaMemset3D##Async(cudaPitchedPtr to, int byte, cudaExtent extent TAKES) {         \
    for (size_t z = 0; z < extent.depth; z++) {                                                   \
      set_rows(layer(to, z), to.pitch, byte, extent.width, extent.height);                        \
    }                                                                                             \
    return cudaSuccess;                                                                           \
  }

#define TAKES
COPIES()
#undef TAKES
#define TAKES , cudaStream_t
COPIES(Async)
}
