// Subjects that go wrong when FAULT is defined, as raw flags can have it.

__global__ void copy(const float* x, float* y, long long far) {
  int i = threadIdx.x;
#if FAULT == 1  // reads one past the end, where a maximum would hide a NaN
  y[i] = fmaxf(x[i], x[i + 1]);
#elif FAULT == 2  // reads far out of bounds
  y[i] = x[i + far];
#elif FAULT == 3
  assert(x[i] < 0);
#elif FAULT == 4 && defined(__CUDA_ARCH__)  // takes about ten seconds, and ends by itself
  for (long long start = clock64(); clock64() - start < 20000000000;) y[i] = x[i];
#elif FAULT == 4  // never ends
  for (volatile int spin = 1; spin;) y[i] = x[i];
#elif FAULT == 5  // takes memory at about a gigabyte a second, up to four
  for (int n = 0; n < 4000; n++) {
    volatile char* page = (char*)malloc(1 << 20);
    for (int k = 0; k < 1 << 20; k += 512) page[k] = 1;
  }
#else
  y[i] = x[i];
#endif
}

__device__ float halve(float x, int n) {
#if FAULT == 1
  return x * (7 / n);
#elif FAULT == 2
  for (volatile int spin = 1; spin;) x += n;
#endif
  return x / 2;
}
