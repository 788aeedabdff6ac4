// The stand-in's memory: one sparse file, which ulpscope maps too. No address is used twice.
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <map>

static thread_local cudaError_t last_error;

static cudaError_t failed(cudaError_t error) { return last_error = error; }

// What kernels have printed appears when the host next waits for them.
static cudaError_t waited() {
  static const int file = number_in("ULPSCOPE_PRINTED");
  static off_t shown = 0;
  Turn turn;
  char text[4096];
  for (ssize_t size; (size = pread(file, text, sizeof text, shown)) > 0; shown += size) {
    fwrite(text, 1, size, stdout);
  }
  return cudaSuccess;
}

struct Arena {
  static constexpr size_t alignment = 512, margin = 1 << 20;
  char *next, *end;
  std::map<const void*, std::pair<size_t, cudaMemoryType>> allocations;
  std::map<const void*, std::pair<void*, size_t>> variables;

  Arena() {
    const int file = number_in("ULPSCOPE_ARENA");
    struct stat status;
    fstat(file, &status);
    const int access = PROT_READ | PROT_WRITE;
    char* start = (char*)mmap(nullptr, status.st_size, access, MAP_SHARED | MAP_NORESERVE, file, 0);
    next = start + margin, end = start + status.st_size - margin;
    tell(Report::ARENA, {start});
  }

  static size_t aligned(size_t size) { return (size + alignment - 1) / alignment * alignment; }
};

static Arena& arena() {
  static auto* one = new Arena;
  return *one;
}

static cudaError_t allocate(void** address, size_t size,
                            cudaMemoryType type = cudaMemoryTypeDevice) {
  Turn turn;
  Arena& own = arena();
  if (size > size_t(own.end - own.next)) return failed(cudaErrorMemoryAllocation);
  *address = size ? own.next : nullptr;
  own.next += Arena::aligned(size), own.allocations[*address] = {size, type};
  return cudaSuccess;
}

static cudaError_t release(void* address) {
  Turn turn;
  const auto found = arena().allocations.find(address);
  if (!address) return cudaSuccess;
  if (found == arena().allocations.end()) return failed(cudaErrorInvalidValue);
  const size_t page = getpagesize(), start = size_t(address);
  const size_t first = (start + page - 1) / page * page,
               end = (start + found->second.first) / page * page;
  if (first < end) madvise((void*)first, end - first, MADV_REMOVE);
  arena().allocations.erase(found);
  return waited();
}

static cudaMemoryType type_at(const void* address) {
  Turn turn;
  const auto after = arena().allocations.upper_bound(address);
  if (after == arena().allocations.begin()) return cudaMemoryTypeUnregistered;
  const auto& [start, own] = *std::prev(after);
  return size_t(address) - size_t(start) < own.first ? own.second : cudaMemoryTypeUnregistered;
}

// A variable may be named by its host twin, or if it is managed by its own address.
static cudaError_t find_variable(const void* symbol, size_t end, char** address) {
  Turn turn;
  const auto found = arena().variables.find(symbol);
  if (found == arena().variables.end()) return failed(cudaErrorInvalidSymbol);
  *address = (char*)found->second.first;
  return end > found->second.second ? failed(cudaErrorInvalidValue) : cudaSuccess;
}

extern "C" {

cudaError_t cudaMalloc(void** address, size_t size) { return allocate(address, size); }
cudaError_t cudaMallocHost(void** address, size_t size) {
  return allocate(address, size, cudaMemoryTypeHost);
}
cudaError_t cudaHostAlloc(void** address, size_t size, unsigned) {
  return allocate(address, size, cudaMemoryTypeHost);
}
cudaError_t cudaFree(void* address) { return release(address); }
cudaError_t cudaFreeHost(void* address) { return release(address); }
cudaError_t cudaFreeAsync(void* address, cudaStream_t) { return release(address); }

cudaError_t cudaMallocManaged(void** address, size_t size, unsigned) {
  return allocate(address, size, cudaMemoryTypeManaged);
}

cudaError_t cudaMallocAsync(void** address, size_t size, cudaStream_t) {
  return allocate(address, size);
}

cudaError_t cudaMallocFromPoolAsync(void** address, size_t size, cudaMemPool_t, cudaStream_t) {
  return allocate(address, size);
}

cudaError_t cudaMallocPitch(void** address, size_t* pitch, size_t width, size_t rows) {
  *pitch = Arena::aligned(width);
  return allocate(address, *pitch * rows);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent extent) {
  *memory = {nullptr, Arena::aligned(extent.width), extent.width, extent.height};
  return allocate(&memory->ptr, memory->pitch * extent.height * extent.depth);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* address) {
  *found = {type_at(address)};
  if (found->type) found->devicePointer = (void*)address;
  if (found->type != cudaMemoryTypeDevice) found->hostPointer = (void*)address;
  return cudaSuccess;
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void*, size_t, unsigned) { return cudaSuccess; }

cudaError_t cudaHostGetDevicePointer(void** address, void* host, unsigned) {
  if (!type_at(host)) tell(Report::CALL, {}, "cudaHostGetDevicePointer on registered memory");
  *address = host;
  return cudaSuccess;
}

void __cudaRegisterVar(void**, char* host, char*, const char*, int, size_t size, int, int) {
  void* address;
  allocate(&address, size + 1);
  arena().variables[host] = {address, size};
}

void __cudaRegisterManagedVar(void**, void** host, char*, const char*, int, size_t size, int, int) {
  allocate(host, size + 1);
  arena().variables[*host] = {*host, size};
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return find_variable(symbol, 0, (char**)address);
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  char* address;
  if (auto error = find_variable(symbol, 0, &address)) return error;
  *size = arena().variables[symbol].second;
  return cudaSuccess;
}
}
