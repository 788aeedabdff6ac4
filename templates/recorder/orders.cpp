// What ulpscope may ask of the program while it waits.
#include <dlfcn.h>
#include <stdio.h>

#include <vector>

// The function of that name in the real runtime, or in the stand-in. A name may be a macro.
#define SPELLED(name) #name
#define NEXT(name) ((decltype(&name))dlsym(RTLD_NEXT, SPELLED(name)))

static void answer(cudaError_t error, const std::vector<char>& data) {
  const char* name = error ? NEXT(cudaGetErrorName)(error) : "";
  send(Report::ANSWER, {error}, error ? name : data.data(), error ? strlen(name) : data.size());
}

static void read_array(cudaArray_t array, u64 row_bytes) {
  cudaMemcpy3DParms copy = {};
  cudaExtent& extent = copy.extent;
  NEXT(cudaArrayGetInfo)(nullptr, &extent, nullptr, array);
  extent.height += !extent.height, extent.depth += !extent.depth;
  std::vector<char> data(row_bytes * extent.height * extent.depth);
  copy.srcArray = array, copy.kind = cudaMemcpyDeviceToHost;
  copy.dstPtr = {data.data(), row_bytes, extent.width, extent.height};
  answer(NEXT(cudaMemcpy3D)(&copy), data);
}

void ulp::recorder::obey(const Order& order) {
  void* address = (void*)order.words[0];
  const u64 size = order.words[1];
  std::vector<char> data;
  switch (Command(order.command)) {
    case Command::WAIT: return answer(NEXT(cudaDeviceSynchronize)(), data);
    case Command::READ_HOST: return send(Report::ANSWER, {cudaSuccess}, address, size);
    case Command::READ_ARRAY: return read_array(cudaArray_t(address), size);
    case Command::READ_DEVICE:
      data.resize(size);
      return answer(NEXT(cudaMemcpy)(data.data(), address, size, cudaMemcpyDefault), data);
    case Command::FIND_VARIABLE:
      data.resize(sizeof(void*));
      return answer(NEXT(cudaGetSymbolAddress)((void**)data.data(), address), data);
    case Command::GO_ON: break;
  }
}

extern "C" void ulpscope_report_call(const char* name) { tell(Report::CALL, {}, name); }

// As on a terminal, so that what the program has printed outlives a crash.
__attribute__((constructor)) static void print_by_lines() { setvbuf(stdout, nullptr, _IOLBF, 0); }
