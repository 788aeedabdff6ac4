// The judge's number: a handle on a value that mpmath holds. Each operation is one call to Python.
#pragma once
#include "portable.h"

namespace ulp {

// Handle 0 is zero, so zero-initialised storage means what it does in the subject.
struct Number {
  int handle = 0;
};

// Thrown to unwind the subject when Python gives up on a point.
struct Abandoned {};

// Mirrors ulpscope.judge.machine.Machine.operations. The table's functions follow FUNCTIONS.
enum Operation {
  ADD, SUB, MUL, DIV, NEG, FABS, SQRT, FLOOR, FMOD, ORDER, ISNAN, ISINF, SIGNBIT, BINADE,
  POWER_OF_TWO, LITERAL, FROM_INTEGER, LOW_BITS, UNDEFINED, FUNCTIONS
};

using Callback = i64 (*)(int operation, i64 a, i64 b);
static Callback callback;
static const volatile int* abandoned;

inline i64 ask(int operation, i64 a = 0, i64 b = 0) {
  i64 answer = callback(operation, a, b);
  if (*abandoned) throw Abandoned();
  return answer;
}

inline Number compute(int operation, Number a, Number b = {}) {
  return {int(ask(operation, a.handle, b.handle))};
}

namespace exact {

inline Number add(Number a, Number b) { return compute(ADD, a, b); }
inline Number sub(Number a, Number b) { return compute(SUB, a, b); }
inline Number mul(Number a, Number b) { return compute(MUL, a, b); }
inline Number div(Number a, Number b) { return compute(DIV, a, b); }
inline Number fmod(Number a, Number b) { return compute(FMOD, a, b); }
inline Number neg(Number a) { return compute(NEG, a); }
inline Number fabs(Number a) { return compute(FABS, a); }
inline Number sqrt(Number a) { return compute(SQRT, a); }
inline Number floor(Number a) { return compute(FLOOR, a); }
inline int order(Number a, Number b) { return int(ask(ORDER, a.handle, b.handle)); }
inline bool isnan(Number a) { return ask(ISNAN, a.handle); }
inline bool isinf(Number a) { return ask(ISINF, a.handle); }
inline bool signbit(Number a) { return ask(SIGNBIT, a.handle); }
inline int binade(Number a) { return int(ask(BINADE, a.handle)); }
inline Number power_of_two(i64 k) { return {int(ask(POWER_OF_TWO, k))}; }
inline Number literal(int index, double, double, int, bool) { return {int(ask(LITERAL, index))}; }
inline Number from_integer(u64 size, bool negative) { return {int(ask(FROM_INTEGER, size, negative))}; }
inline u64 low_bits(Number a) { return ask(LOW_BITS, a.handle); }
inline void undefined() { ask(UNDEFINED); }

}  // namespace exact
}  // namespace ulp
