// What stands in for the subject's floating-point types when its source is evaluated exactly.
// Real<F> never rounds. F only keeps the types apart, so that overloads resolve as they did.
#pragma once
#include <float.h>

#include <limits>

#include "formats.h"
#include "reference/composed.h"

namespace ulp {

// long double, which on the device has no layout to describe.
struct Extended {
  static constexpr int precision = LDBL_MANT_DIG, emin = LDBL_MIN_EXP - 1, emax = LDBL_MAX_EXP - 1;
};

template <class T>
constexpr bool is_whole = std::is_integral_v<T> || std::is_enum_v<T>;

template <class F>
struct Real {
  using Format = F;
  Number number;

  Real() = default;
  ULP_INLINE explicit Real(Number n) : number(n) {}
  template <class G>
  ULP_INLINE Real(Real<G> other) : number(other.number) {}
  template <class I, std::enable_if_t<is_whole<I>, int> = 0>
  ULP_INLINE Real(I n)
      : number(std::is_unsigned_v<I> ? exact::from_integer(u64(n), false) : exact::whole(i64(n))) {}

  template <class I, std::enable_if_t<std::is_integral_v<I>, int> = 0>
  ULP_INLINE operator I() const {
    return exact::to_integer<I>(number);
  }

  ULP_INLINE Real operator+() const { return *this; }
  ULP_INLINE Real operator-() const { return Real(exact::neg(number)); }
  ULP_INLINE bool operator!() const { return !bool(*this); }
  ULP_INLINE Real& operator++() { return *this += 1; }
  ULP_INLINE Real& operator--() { return *this -= 1; }
  ULP_INLINE Real operator++(int) { return ++*this - 1; }
  ULP_INLINE Real operator--(int) { return --*this + 1; }
};

using RealHalf = Real<Half>;
using RealBfloat16 = Real<Bfloat16>;
using RealFloat = Real<Float>;
using RealDouble = Real<Double>;
using RealLongDouble = Real<Extended>;

template <class T> constexpr bool is_real = false;
template <class F> constexpr bool is_real<Real<F>> = true;
template <class T> constexpr bool is_number = is_real<T> || is_whole<T>;

// C's usual arithmetic conversions: the widest real among the types, or void if none is real.
template <class T> constexpr int rank = 0;
template <class F> constexpr int rank<Real<F>> = F::precision;
template <class... T> struct Widest { using type = void; };
template <class T, class... Rest>
struct Widest<T, Rest...> {
  using Other = typename Widest<Rest...>::type;
  using type = std::conditional_t<(rank<T> > rank<Other>), T, Other>;
};

// The type of a type-generic math function: integers count as double.
template <class... T>
using Promoted = typename Widest<std::conditional_t<is_whole<T>, RealDouble, T>...>::type;

template <class A, class B>
using Mixed = std::enable_if_t<is_number<A> && is_number<B> && (is_real<A> || is_real<B>),
                               typename Widest<A, B>::type>;

// An argument as the exact functions take it: pointers pass, numbers become Number.
template <class T>
ULP_INLINE auto operand(T x) {
  if constexpr (is_number<T>) return RealDouble(x).number;
  else return x;
}

template <class R, class T>
ULP_INLINE R result(T x) {
  if constexpr (std::is_same_v<T, Number>) return R(RealDouble(x));
  else return x;
}

#define ULP_ARITHMETIC(symbol, name)                                  \
  template <class A, class B>                                         \
  ULP_INLINE Mixed<A, B> operator symbol(A a, B b) {                  \
    return Mixed<A, B>(exact::name(operand(a), operand(b)));          \
  }                                                                   \
  template <class A, class B, class = Mixed<A, B>>                    \
  ULP_INLINE A& operator symbol##=(A& a, B b) {                       \
    return a = A(a symbol b);                                         \
  }
ULP_ARITHMETIC(+, add)
ULP_ARITHMETIC(-, sub)
ULP_ARITHMETIC(*, mul)
ULP_ARITHMETIC(/, div)

#define ULP_COMPARISON(symbol, holds)                \
  template <class A, class B, class = Mixed<A, B>>   \
  ULP_INLINE bool operator symbol(A a, B b) {        \
    int side = exact::order(operand(a), operand(b)); \
    return holds;                                    \
  }
ULP_COMPARISON(<, side == -1)
ULP_COMPARISON(<=, side <= 0)
ULP_COMPARISON(>, side == 1)
ULP_COMPARISON(>=, side == 0 || side == 1)
ULP_COMPARISON(==, side == 0)
ULP_COMPARISON(!=, side != 0)

// One arm of ?:, converted as C converts it when the other arm has type Other.
template <class Other, class T>
ULP_INLINE decltype(auto) arm(T&& value) {
  using A = std::decay_t<T>;
  using B = std::decay_t<Other>;
  if constexpr (is_number<A> && is_number<B> && rank<A> != rank<B>) return Mixed<A, B>(value);
  else return T(static_cast<T&&>(value));
}

// sizeof, as the subject sees it.
template <class T> struct Written { static constexpr size_t size = sizeof(T); };
template <class T> struct Written<const T> : Written<T> {};
template <class T, size_t N> struct Written<T[N]> { static constexpr size_t size = N * Written<T>::size; };
template <class T, size_t N> struct Written<const T[N]> : Written<T[N]> {};
template <class F>
struct Written<Real<F>> {
  static constexpr size_t size = F::precision < 24 ? 2 : F::precision == 24 ? 4 : F::precision == 53 ? 8 : 16;
};

// CUDA's min, max and abs, which also take integers.
#define ULP_EXTREME(name, real_name, symbol)                                            \
  template <class A, class B, std::enable_if_t<is_number<A> && is_number<B>, int> = 0>  \
  ULP_INLINE constexpr auto name(A a, B b) {                                            \
    if constexpr (is_whole<A> && is_whole<B>) return a symbol b ? a : b;                \
    else return Mixed<A, B>(exact::real_name(operand(a), operand(b)));                  \
  }
ULP_EXTREME(min, fmin, <)
ULP_EXTREME(max, fmax, >)

template <class T, std::enable_if_t<is_number<T>, int> = 0>
ULP_INLINE T abs(T x) {
  if constexpr (is_whole<T>) return x < 0 ? -x : x;
  else return T(exact::fabs(x.number));
}

// What the subject may use from namespace std, in forms that the device can run.
namespace standard {

template <class T> ULP_INLINE constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> ULP_INLINE constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> ULP_INLINE constexpr T clamp(T x, T low, T high) { return min(max(x, low), high); }
template <class T>
ULP_INLINE void swap(T& a, T& b) {
  T old = a;
  a = b;
  b = old;
}

template <class T>
struct numeric_limits : std::numeric_limits<T> {};

template <class F>
struct numeric_limits<Real<F>> {
  using R = Real<F>;
  static constexpr int digits = F::precision, min_exponent = F::emin + 1, max_exponent = F::emax + 1;
  static ULP_INLINE R epsilon() { return R(exact::power_of_two(1 - digits)); }
  static ULP_INLINE R min() { return R(exact::power_of_two(F::emin)); }
  static ULP_INLINE R max() { return (2 - epsilon()) * R(exact::power_of_two(F::emax)); }
  static ULP_INLINE R lowest() { return -max(); }
  static ULP_INLINE R denorm_min() { return min() * epsilon(); }
  static ULP_INLINE R infinity() { return R(exact::infinity()); }
  static ULP_INLINE R quiet_NaN() { return R(exact::nan("")); }
};

template <class T> struct is_floating_point : std::bool_constant<is_real<std::remove_cv_t<T>>> {};
template <class T> constexpr bool is_floating_point_v = is_floating_point<T>::value;

}  // namespace standard

// Sets a variable at namespace scope: the device runs no constructors, and the judge starts afresh
// at every precision.
template <class T, class U>
ULP_INLINE void assign(T& variable, const U& value) {
  static_assert(sizeof(T) == sizeof(U), "the variable and its first value have one type");
  memcpy((void*)&variable, (const void*)&value, sizeof(T));
}

}  // namespace ulp
