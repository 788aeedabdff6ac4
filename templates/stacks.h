// Switching between the host's own stack and those of a kernel's threads.
#pragma once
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
