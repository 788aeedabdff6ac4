// The parts from which a math function is made on a target, or in a type, that lacks it.
#pragma once
#ifndef __CUDACC__
#include <fenv.h>
#endif

#include "portable.h"

namespace ulp::plain {

template <class T> ULP_INLINE T identity(T x) { return x; }
template <class T> ULP_INLINE T neg(T x) { return -x; }
template <class T> ULP_INLINE T add(T a, T b) { return a + b; }
template <class T> ULP_INLINE T sub(T a, T b) { return a - b; }
template <class T> ULP_INLINE T mul(T a, T b) { return a * b; }
template <class T> ULP_INLINE T div(T a, T b) { return a / b; }
template <class T> ULP_INLINE T rcp(T x) { return 1 / x; }
template <class T> ULP_INLINE T saturate(T x) { return x > 0 ? (x < 1 ? x : 1) : 0; }

// The type of a type-generic math function: integers count as double.
template <class... A>
using Promoted = std::common_type_t<
    std::conditional_t<std::is_integral_v<A>, double, std::remove_pointer_t<A>>...>;

// Lends a T* in place of a pointer to a narrower type, and stores the result afterwards.
template <class T, class Narrow>
struct Lent {
  Narrow* home;
  T value;
  ULP_INLINE ~Lent() { *home = Narrow(value); }
};

template <class T, class A>
ULP_INLINE auto held(A a) {
  using Pointee = std::remove_pointer_t<A>;
  if constexpr (!std::is_pointer_v<A>) return T(a);
  else if constexpr (std::is_class_v<Pointee>) return Lent<T, Pointee>{a, T()};
  else return a;
}
template <class T> ULP_INLINE T passed(T&& a) { return a; }
template <class T, class Narrow> ULP_INLINE T* passed(Lent<T, Narrow>&& a) { return &a.value; }

#ifndef __CUDACC__
// One operation in the given rounding mode. The volatile copies keep it from being fused, folded
// or moved across the change of mode.
template <class R, class Operation, class... T>
R rounded(int mode, Operation operation, volatile T... operands) {
  if (mode != FE_TONEAREST) fesetround(mode);
  volatile R result = R(operation(T(operands)...));
  if (mode != FE_TONEAREST) fesetround(FE_TONEAREST);
  return result;
}

template <class A, class B, class T = std::common_type_t<A, B>>
std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, T> min(A a, B b) {
  return b < a || a != a ? T(b) : T(a);
}
template <class A, class B, class T = std::common_type_t<A, B>>
std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, T> max(A a, B b) {
  return a < b || a != a ? T(b) : T(a);
}
#endif

}  // namespace ulp::plain
