// scale, total, as ulpscope builds it for the cpu target. It compiles alone:
//   g++ -shared -fPIC -x c++ -std=gnu++17 -O2 kernel.cu
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <tuple>

// The bit layouts of inputs and results. Mirrors ulpscope.numbers.formats.
// What lets one text build as CUDA device code and as host C++.
#include <math.h>
#include <string.h>

#include <type_traits>

#ifdef __CUDACC__
#define ULP_INLINE __device__ __forceinline__
#define ULP_OUTLINE inline __device__ __noinline__
#define ULP_GLOBAL static __device__
#define ULP_KERNEL extern "C" __global__ void
#define ULP_THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define ULP_THREADS (gridDim.x * blockDim.x)
#else
#define ULP_INLINE inline
#define ULP_OUTLINE inline __attribute__((noinline))
#define ULP_GLOBAL static
#define ULP_KERNEL extern "C" __attribute__((visibility("default"))) void
#define ULP_THREAD 0u
#define ULP_THREADS 1u
#endif

namespace ulp {

using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

template <class To, class From>
ULP_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast keeps the size");
  To to;
  memcpy((void*)&to, &from, sizeof to);
  return to;
}

// 2^k, for -1022 <= k <= 1023.
ULP_INLINE double two_to(int k) { return bit_cast<double>(u64(1023 + k) << 52); }

// The full product of a and b: returns the low word.
ULP_INLINE u64 multiply(u64 a, u64 b, u64& high) {
#ifdef __CUDACC__
  high = __umul64hi(a, b);
#else
  high = u64((unsigned __int128)a * b >> 64);
#endif
  return a * b;
}

}  // namespace ulp


namespace ulp {

// An IEEE binary format with P significand bits, the hidden one included, and W exponent bits.
template <class StoredType, class BitsType, class SignedType, int P, int W>
struct Binary {
  using Stored = StoredType;
  using Bits = BitsType;
  using Signed = SignedType;
  static constexpr bool integer = false;
  static constexpr int precision = P;
  static constexpr int emax = (1 << (W - 1)) - 1;
  static constexpr int emin = 1 - emax;
  static constexpr Bits sign = Bits(1) << (P + W - 1);
  static constexpr Bits hidden = Bits(1) << (P - 1);
  static constexpr Bits infinity = sign - hidden;

  static ULP_INLINE Bits bits(Stored stored) { return stored; }
  static ULP_INLINE Bits magnitude(Bits b) { return b & (sign - 1); }
  static ULP_INLINE bool finite(Bits b) { return magnitude(b) < infinity; }
  static ULP_INLINE bool is_nan(Bits b) { return magnitude(b) > infinity; }

  // The signed number of steps from zero.
  static ULP_INLINE Signed steps(Bits b) {
    return b & sign ? -Signed(magnitude(b)) : Signed(b);
  }

  // Ordinals count every bit pattern in order of value, from the negative NaNs up.
  static ULP_INLINE Stored from_ordinal(u64 ordinal) {
    Bits b = Bits(ordinal);
    return Stored(b & sign ? b ^ sign : ~b);
  }

  // A finite value is +-significand * 2^quantum.
  static ULP_INLINE Bits significand(Bits b) {
    return magnitude(b) < hidden ? magnitude(b) : (b & (hidden - 1)) | hidden;
  }
  static ULP_INLINE int quantum(Bits b) {
    int field = int(magnitude(b) >> (P - 1));
    return (field ? field : 1) - emax - (P - 1);
  }
};

// The 16-bit formats, converted in software so that both targets agree.
template <int P, int W>
struct Short : Binary<u16, u32, int, P, W> {
  using Base = Binary<u16, u32, int, P, W>;

  static ULP_INLINE double to_double(u32 b) {
    double size = Base::finite(b) ? Base::significand(b) * two_to(Base::quantum(b))
                  : Base::is_nan(b) ? NAN
                                    : INFINITY;
    return b & Base::sign ? -size : size;
  }

  static ULP_INLINE u16 from_double(double x) {
    u64 raw = bit_cast<u64>(x);
    u32 sign = raw >> 63 ? Base::sign : 0;
    int e = int(raw >> 52 & 0x7ff) - 1023;
    if (raw << 1 > 0xffe0000000000000) return u16(Base::sign - 1);
    if (e > Base::emax) return u16(sign | Base::infinity);
    if (e < Base::emin) e = Base::emin;
    // A carry out of the significand moves into the exponent field, as it should.
    u32 significand = u32(::rint(::fabs(x) * two_to(P - 1 - e)));
    return u16(sign | ((u32(e - Base::emin) << (P - 1)) + significand));
  }
};

using Half = Short<11, 5>;
using Bfloat16 = Short<8, 8>;

struct Float : Binary<u32, u32, int, 24, 8> {
  static ULP_INLINE double to_double(u32 b) { return bit_cast<float>(b); }
  static ULP_INLINE u32 from_double(double x) { return bit_cast<u32>(float(x)); }
};

struct Double : Binary<u64, u64, i64, 53, 11> {
  static ULP_INLINE double to_double(u64 b) { return bit_cast<double>(b); }
  static ULP_INLINE u64 from_double(double x) { return bit_cast<u64>(x); }
};

// Every integer type travels as 64 bits.
struct Integer {
  using Stored = u64;
  using Bits = u64;
  using Signed = i64;
  static constexpr bool integer = true;
  static ULP_INLINE u64 bits(u64 stored) { return stored; }
  static ULP_INLINE i64 steps(u64 b) { return i64(b); }
  static ULP_INLINE u64 from_ordinal(u64 ordinal) { return ordinal ^ u64(1) << 63; }
  static ULP_INLINE u64 from_double(double x) { return u64(i64(x)); }
};

#ifndef __CUDACC__
using u128 = unsigned __int128;

// The x87 layout of long double. Ranges are drawn as doubles, so its ordinals are double's.
struct LongDouble : Binary<u128, u128, __int128, 64, 15> {
  // Drops the padding and the explicit leading bit.
  static u128 bits(u128 stored) { return (stored >> 64 & 0xffff) << 63 | (stored & (hidden - 1)); }

  static u128 from_double(double x) {
    long double widened = x;
    u128 stored = 0;
    memcpy(&stored, &widened, __LDBL_MANT_DIG__ == 64 ? 10 : sizeof widened);
    return stored;
  }
  static u128 from_ordinal(u64 ordinal) {
    return from_double(Double::to_double(Double::from_ordinal(ordinal)));
  }
};
#endif

// One input of a launch: a buffer, or with none, consecutive values that never touch memory.
template <class F>
ULP_INLINE typename F::Stored column(const void* buffer, u64 first_ordinal, u32 i) {
  return buffer ? ((const typename F::Stored*)buffer)[i] : F::from_ordinal(first_ordinal + i);
}

}  // namespace ulp

// The words of CUDA that host C++ lacks, other than math functions.

#define __host__
#define __device__
#define __constant__
#define __managed__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#define ULP_VECTORS(name, T)                                                        \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                \
  struct name##3 { T x, y, z; };                                                    \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };     \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                        \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

ULP_VECTORS(float, float)
ULP_VECTORS(double, double)
ULP_VECTORS(char, signed char)
ULP_VECTORS(uchar, unsigned char)
ULP_VECTORS(short, short)
ULP_VECTORS(ushort, unsigned short)
ULP_VECTORS(int, int)
ULP_VECTORS(uint, unsigned)
ULP_VECTORS(longlong, long long)
ULP_VECTORS(ulonglong, unsigned long long)

template <class T> T __ldg(const T* address) { return *address; }

inline int __float_as_int(float x) { return ulp::bit_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return ulp::bit_cast<unsigned>(x); }
inline float __int_as_float(int x) { return ulp::bit_cast<float>(x); }
inline float __uint_as_float(unsigned x) { return ulp::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return ulp::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return ulp::bit_cast<double>(x); }
inline int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return int(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) {
  return ulp::bit_cast<double>(ulp::u64(unsigned(high)) << 32 | unsigned(low));
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int n = 0; n < 32; n++) reversed = reversed << 1 | (x >> n & 1);
  return reversed;
}
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mulhi(int a, int b) { return int((long long)a * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(ulp::u64(a) * b >> 32); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mul24(int a, int b) {
  return int((long long)(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8));
}

// A program linked with -ffast-math flushes subnormals to zero. This does so while it lives.

namespace ulp {

struct LinkedMode {
#if defined(__FAST_MATH__) && defined(__x86_64__)
  unsigned saved = __builtin_ia32_stmxcsr();
  LinkedMode() { __builtin_ia32_ldmxcsr(saved | 0x8040); }
  ~LinkedMode() { __builtin_ia32_ldmxcsr(saved); }
#elif defined(__FAST_MATH__) && defined(__aarch64__)
  unsigned long saved;
  LinkedMode() {
    asm volatile("mrs %0, fpcr" : "=r"(saved));
    asm volatile("msr fpcr, %0" : : "r"(saved | 1ul << 24) : "memory");
  }
  ~LinkedMode() { asm volatile("msr fpcr, %0" : : "r"(saved) : "memory"); }
#else
  LinkedMode() {}
#endif
};

}  // namespace ulp

// CUDA's barriers, shuffles, votes and atomics on the host, for any number type.
// Runs a kernel on the host: a block at a time, with a stack for each thread.
//
// A thread runs until it ends or waits. Barriers and shuffles wait for live threads only.
#include <sys/mman.h>
#include <ucontext.h>

#include <utility>

// Switching between the host's own stack and those of a kernel's threads.
#include <setjmp.h>

namespace ulp {

// A fortified build would refuse to jump to another stack.
extern "C" [[noreturn]] void jump(jmp_buf, int) asm("_longjmp");

__attribute__((noinline)) inline void switch_stacks(jmp_buf from, jmp_buf to) {
  asm volatile("" ::: "memory");
  if (!_setjmp(from)) jump(to, 1);
  asm volatile("" ::: "memory");
}

// A function to be called later, and elsewhere.
struct Errand {
  void (*call)(const void*) = nullptr;
  const void* closure = nullptr;

  template <class F>
  static Errand of(const F& f) {
    return {[](const void* self) { (*(const F*)self)(); }, &f};
  }
  void operator()() const { call(closure); }
};

static jmp_buf main_stack, way_out;
static jmp_buf* thread_stack;  // of the kernel thread that is running, if one is
static Errand errand;

// Python checks that it is on the stack that it started on.
template <class F>
void on_main_stack(const F& f) {
  if (!thread_stack) return f();
  errand = Errand::of(f);
  switch_stacks(*thread_stack, main_stack);
}

// Runs f, which abandon() may cut short.
template <class F>
void attempt(const F& f) {
  if (!_setjmp(way_out)) f();
  thread_stack = nullptr, errand = {};
}
[[noreturn]] inline void abandon() { jump(way_out, 1); }

}  // namespace ulp


#define ULP_HAS_THREADS
#define __global__
#define __shared__ static
#define __grid_constant__
#define __launch_bounds__(...)
// Other threads write through the same pointers while this one waits.
#define __restrict__
#define __restrict

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
};

static uint3 threadIdx, blockIdx;
static dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace ulp {

// Mirrors ulpscope.targets.cpu.launch_arguments.
struct Launch {
  u64 grid[3], block[3];
  u64 order;  // of blocks and threads: 0 forward, 1 backward, others scrambled
  u64 shared_bytes;
  u64 overran[2];  // set if a block wrote outside its dynamic shared memory, or a shared variable
};

struct Thread {
  enum State { READY, AT_BARRIER, IN_WARP, MEETING, DONE } state;
  uint3 index;
  unsigned mask;
  const void* offer;  // what the others of its meeting may read
  Errand collect;     // reads theirs
  bool started;
  jmp_buf stack;
};

constexpr unsigned most_threads = 1024;
static Thread threads[most_threads];
static unsigned thread_count, rank_now;
static Errand kernel_body;

// Large enough for the most that a GPU has, in the widest of our number types.
alignas(64) static char dynamic_memory[8 << 20];
template <class T>
T* dynamic_shared() {
  return (T*)dynamic_memory;
}

// Shared memory starts with no values. Every byte set is a NaN in each of our number types.
constexpr int poison = 0xff;

inline bool is_poisoned(const char* bytes, size_t size) {
  return bytes[0] == char(poison) && !memcmp(bytes, bytes + 1, size - 1);
}

// The memory of one __shared__ variable, with a guard at each end.
struct Shared {
  char* bytes;
  size_t size, guard;
  Shared* next;

  void clear() const { memset(bytes, poison, size + 2 * guard); }
  bool overrun() const { return !is_poisoned(bytes, guard) || !is_poisoned(bytes + guard + size, guard); }
};
static Shared* shared_variables;

// What stands in for a __shared__ variable. Each declaration brings a lambda, for a type of its own.
template <class T, class Declaration>
T& guarded(T&, Declaration) {
  constexpr size_t guard = 8192;
  alignas(alignof(T) > 64 ? alignof(T) : 64) static char bytes[sizeof(T) + 2 * guard];
  static Shared own = {bytes, sizeof(T), guard, std::exchange(shared_variables, &own)};
  own.clear();
  return *(T*)(bytes + guard);
}

inline void pause(Thread::State state) {
  threads[rank_now].state = state;
  switch_stacks(threads[rank_now].stack, main_stack);
}

// Waits for the others. Then, before any of them goes on, `collect` may read their offers.
template <class Collect>
void meet(Thread::State where, unsigned mask, const void* offer, const Collect& collect) {
  Thread& self = threads[rank_now];
  self.mask = mask, self.offer = offer, self.collect = Errand::of(collect);
  pause(where);
}

// What the thread of that rank has brought to this meeting, if it is there.
template <class T>
const T* offer_of(unsigned rank) {
  bool there = rank < thread_count && threads[rank].state == Thread::MEETING;
  return there ? (const T*)threads[rank].offer : nullptr;
}

// Keeps a warp in step at a volatile access, as code from before shuffles expects.
template <class T>
std::remove_cv_t<std::remove_reference_t<T>> in_step(T&& value) {
  auto copy = value;
  pause(Thread::READY);
  return copy;
}

inline void serve() {
  for (;;) kernel_body(), pause(Thread::DONE);
}

inline void start(Thread& thread) {
  constexpr size_t size = 1 << 20, guard = 1 << 16;
  static char* stacks[most_threads];
  char*& stack = stacks[rank_now];
  if (!stack) {
    int kind = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    stack = (char*)mmap(nullptr, size, PROT_READ | PROT_WRITE, kind, -1, 0);
    mprotect(stack, guard, PROT_NONE);
  }
  static ucontext_t context;
  getcontext(&context);
  // Staggered, so that the tops of the stacks do not share cache sets.
  context.uc_stack.ss_sp = stack, context.uc_stack.ss_size = size - rank_now % 128 * 448;
  makecontext(&context, serve, 0);
  thread.started = true;
  if (!_setjmp(main_stack)) setcontext(&context);
}

inline void resume(unsigned rank) {
  Thread& thread = threads[rank_now = rank];
  threadIdx = thread.index, thread_stack = &thread.stack;
  thread.started ? switch_stacks(main_stack, thread.stack) : start(thread);
  while (errand.call) {
    std::exchange(errand, {})();
    switch_stacks(main_stack, thread.stack);
  }
  thread_stack = nullptr;
}

// Holds a meeting of the threads in [first, end) that are `chosen`.
template <class Chosen>
bool convene(unsigned first, unsigned end, Chosen chosen) {
  bool any = false;
  for (unsigned n = first; n < end; n++) {
    if (chosen(threads[n])) threads[n].state = Thread::MEETING, any = true;
  }
  for (rank_now = first; any && rank_now < end; rank_now++) {
    if (threads[rank_now].state == Thread::MEETING) threads[rank_now].collect();
  }
  for (unsigned n = first; any && n < end; n++) {
    if (threads[n].state == Thread::MEETING) threads[n].state = Thread::READY;
  }
  return any;
}

// Lanes meet once all of their mask have come. If `stuck`, no more will come: those that named no
// mask meet first, and failing that whichever are there.
inline bool convene_warps(bool stuck) {
  bool any = false;
  for (unsigned first = 0; first < thread_count; first += warpSize) {
    const unsigned end = first + warpSize < thread_count ? first + warpSize : thread_count;
    auto with_mask = [](unsigned mask) {
      return [=](const Thread& t) { return t.state == Thread::IN_WARP && t.mask == mask; };
    };
    if (stuck && convene(first, end, with_mask(0))) {
      any = true;
      continue;
    }
    for (unsigned n = first; n < end; n++) {
      if (threads[n].state != Thread::IN_WARP) continue;
      const unsigned mask = threads[n].mask;
      bool complete = mask != 0;
      for (unsigned k = first; complete && k < end; k++) {
        complete = !(mask >> (k - first) & 1) || threads[k].state == Thread::DONE ||
                   with_mask(mask)(threads[k]);
      }
      if (complete || stuck) any |= convene(first, end, with_mask(mask));
    }
  }
  return any;
}

// The n-th of `count` things. The stride of a scrambled order is a prime above every count.
inline u64 in_order(u64 order, u64 n, u64 count) {
  if (order < 2) return order ? count - 1 - n : n;
  return u64(((unsigned __int128)n * 0x1fffffffffffffff + order * 0x9e3779b9) % count);
}

inline uint3 unflatten(u64 n, dim3 extent) {
  return {unsigned(n % extent.x), unsigned(n / extent.x % extent.y), unsigned(n / extent.x / extent.y)};
}

inline void run_block(const unsigned* ranks) {
  for (unsigned n = 0; n < thread_count; n++) threads[n].state = Thread::READY;
  for (bool busy = true; busy;) {
    bool stepping = false, in_warp = false;
    for (unsigned n = 0; n < thread_count; n++) {
      const Thread& thread = threads[ranks[n]];
      if (thread.state == Thread::READY) resume(ranks[n]);
      stepping |= thread.state == Thread::READY, in_warp |= thread.state == Thread::IN_WARP;
    }
    auto at_barrier = [](const Thread& t) { return t.state == Thread::AT_BARRIER; };
    busy = (in_warp && convene_warps(false)) || stepping || (in_warp && convene_warps(true)) ||
           convene(0, thread_count, at_barrier);
  }
}

template <class... P, size_t... N>
void call_with(void (*kernel)(P...), void* const* arguments, std::index_sequence<N...>) {
  kernel(*(const P*)arguments[N]...);
}

// `arguments` points at the bytes of each parameter. `after_block` takes the share that is done.
template <class... P, class AfterBlock>
void launch(void (*kernel)(P...), Launch& how, void* const* arguments, AfterBlock after_block) {
  auto body = [=] { call_with(kernel, arguments, std::index_sequence_for<P...>()); };
  kernel_body = Errand::of(body);
  gridDim = dim3(how.grid[0], how.grid[1], how.grid[2]);
  blockDim = dim3(how.block[0], how.block[1], how.block[2]);
  thread_count = blockDim.x * blockDim.y * blockDim.z;
  unsigned ranks[most_threads];
  for (unsigned n = 0; n < thread_count; n++) {
    threads[n].index = unflatten(n, blockDim), threads[n].started = false;
    ranks[n] = unsigned(in_order(how.order, n, thread_count));
  }
  const u64 guard = 1024, blocks = how.grid[0] * how.grid[1] * how.grid[2];
  for (u64 n = 0; n < blocks; n++) {
    blockIdx = unflatten(in_order(how.order, n, blocks), gridDim);
    for (Shared* each = shared_variables; each; each = each->next) each->clear();
    memset(dynamic_memory, poison, how.shared_bytes + guard);
    run_block(ranks);
    how.overran[0] |= !is_poisoned(dynamic_memory + how.shared_bytes, guard);
    for (Shared* each = shared_variables; each; each = each->next) how.overran[1] |= each->overrun();
    after_block(double(n + 1) / blocks);
  }
}

}  // namespace ulp


namespace ulp {

inline unsigned lane_now() { return rank_now % warpSize; }

// How many threads of the block hold the predicate, and how many there are.
inline std::pair<int, int> block_vote(int predicate) {
  std::pair<int, int> votes;
  meet(Thread::AT_BARRIER, 0, &predicate, [&] {
    for (unsigned n = 0; n < thread_count; n++) {
      if (const int* vote = offer_of<int>(n)) votes.first += *vote != 0, votes.second++;
    }
  });
  return votes;
}

// A lane outside this one's section of `width` means itself. An absent lane gives poison.
template <class T>
T shuffle(unsigned mask, T value, int lane, int width) {
  const int section = lane_now() / width * width;
  const unsigned from = lane >= section && lane < section + width ? lane : lane_now();
  T result;
  memset((void*)&result, poison, sizeof result);
  meet(Thread::IN_WARP, mask, &value, [&] {
    if (const T* theirs = offer_of<T>(rank_now - lane_now() + from)) result = *theirs;
  });
  return result;
}

// The lanes whose value passes the test.
template <class T, class Test>
unsigned lanes_where(unsigned mask, T value, Test test) {
  unsigned lanes = 0;
  meet(Thread::IN_WARP, mask, &value, [&] {
    for (unsigned lane = 0; lane < warpSize; lane++) {
      const T* theirs = offer_of<T>(rank_now - lane_now() + lane);
      lanes |= unsigned(theirs && test(*theirs)) << lane;
    }
  });
  return lanes;
}

}  // namespace ulp

inline void __syncthreads() { ulp::meet(ulp::Thread::AT_BARRIER, 0, nullptr, [] {}); }
inline int __syncthreads_count(int predicate) { return ulp::block_vote(predicate).first; }
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) > 0; }
inline int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { ulp::meet(ulp::Thread::IN_WARP, mask, nullptr, [] {}); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
  return ulp::shuffle(mask, value, ulp::lane_now() / width * width + (lane & (width - 1)), width);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return ulp::shuffle(mask, value, ulp::lane_now() + delta % warpSize, width);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return ulp::shuffle(mask, value, int(ulp::lane_now()) - int(delta % warpSize), width);
}
// It may reach into an earlier section, but not into a later one.
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  const unsigned own = ulp::lane_now(), lane = own ^ bits % warpSize;
  return ulp::shuffle(mask, value, lane / width > own / width ? own : lane, warpSize);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return ulp::lanes_where(mask, predicate, [](int vote) { return vote != 0; });
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return !__any_sync(mask, !predicate); }
inline unsigned __activemask() { return __ballot_sync(0, 1); }
template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  return ulp::lanes_where(mask, value, [&](T theirs) { return theirs == value; });
}

// No other thread runs during an operation, so each is atomic as it stands.
#define ULP_ATOMIC(name, formula)                                                       \
  template <class T, class U>                                                           \
  T atomic##name(T* address, U operand) {                                               \
    const T old = *address, value = T(operand);                                         \
    *address = formula;                                                                 \
    return old;                                                                         \
  }                                                                                     \
  template <class T, class U>                                                           \
  T atomic##name##_block(T* address, U value) { return atomic##name(address, value); }  \
  template <class T, class U>                                                           \
  T atomic##name##_system(T* address, U value) { return atomic##name(address, value); }

ULP_ATOMIC(Add, old + value)
ULP_ATOMIC(Sub, old - value)
ULP_ATOMIC(Exch, value)
ULP_ATOMIC(Min, value < old ? value : old)
ULP_ATOMIC(Max, value > old ? value : old)
ULP_ATOMIC(Inc, old >= value ? 0 : old + 1)
ULP_ATOMIC(Dec, old == 0 || old > value ? value : old - 1)
ULP_ATOMIC(And, old & value)
ULP_ATOMIC(Or, old | value)
ULP_ATOMIC(Xor, old ^ value)

// A thread that finds a lock taken lets its holder go on.
template <class T, class U, class V>
T atomicCAS(T* address, U expected, V value) {
  const T old = *address;
  if (old != T(expected)) return ulp::in_step(old);
  *address = T(value);
  return old;
}



// ---- The subject ----

#line 1 "sums.cu"
__global__ void scale(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] / 3.0f;
}

__global__ void total(const float* y, float* sum, int n) {
  float partial = 0;
  for (int i = 0; i < n; i++) partial += y[i];
  *sum = partial;
}
#line 1 "<ulpscope>"

// ---- The harness ----

namespace ulp {

template <size_t N, class... P> auto parameter(void (*)(P...)) -> std::tuple_element_t<N, std::tuple<P...>>;
static_assert(sizeof(decltype(parameter<0>(::scale))) == 8, "the layout of x is not what was read from the source");
static_assert(sizeof(std::remove_pointer_t<decltype(parameter<0>(::scale))>) == 4, "the layout of x is not what was read from the source");
static_assert(sizeof(decltype(parameter<1>(::scale))) == 8, "the layout of y is not what was read from the source");
static_assert(sizeof(std::remove_pointer_t<decltype(parameter<1>(::scale))>) == 4, "the layout of y is not what was read from the source");
static_assert(sizeof(decltype(parameter<2>(::scale))) == 4, "the layout of n is not what was read from the source");
static_assert(sizeof(decltype(parameter<0>(::total))) == 8, "the layout of y is not what was read from the source");
static_assert(sizeof(std::remove_pointer_t<decltype(parameter<0>(::total))>) == 4, "the layout of y is not what was read from the source");
static_assert(sizeof(decltype(parameter<1>(::total))) == 8, "the layout of sum is not what was read from the source");
static_assert(sizeof(std::remove_pointer_t<decltype(parameter<1>(::total))>) == 4, "the layout of sum is not what was read from the source");
static_assert(sizeof(decltype(parameter<2>(::total))) == 4, "the layout of n is not what was read from the source");

}  // namespace ulp

ULP_KERNEL ulpscope_kernel0(ulp::Launch* how, void* const* arguments) {
  ulp::LinkedMode mode;
  ulp::launch(::scale, *how, arguments, [](double) {});
}
ULP_KERNEL ulpscope_kernel1(ulp::Launch* how, void* const* arguments) {
  ulp::LinkedMode mode;
  ulp::launch(::total, *how, arguments, [](double) {});
}


