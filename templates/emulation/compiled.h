// What lowered code needs once it is compiled for the host. Its threads run one after another,
// and it has no tags. Whatever is out of the ordinary gives the launch up, for the engine to run.
#pragma once
#include "emulation/operators.h"
#include "machine/integers.h"

namespace ulp::machine {

struct GivenUp {};

// Mirrors ulpscope.machine.compiled.
struct Span {
  u64 address, size;
  u8* bytes;
};

struct Context {
  static constexpr u64 stack_address = stack_region << region_bit, stack_bytes = 1 << 18;

  const Span* spans;
  u64 span_count;
  u32 specials[u32(Special::COUNT)];
  u8 stack[stack_bytes];

  u8* at(u64 address, u64 width) {
    for (const Span* each = spans; each < spans + span_count; each++) {
      const u64 offset = address - each->address;
      if (offset < each->size && offset + width <= each->size) return each->bytes + offset;
    }
    if (address - stack_address > stack_bytes - width) throw GivenUp();
    return stack + (address - stack_address);
  }
};

template <int width>
u64 read_word(const u8* bytes, bool is_signed) {
  u64 bits = 0;
  memcpy(&bits, bytes, width);
  return extended(bits, width, is_signed);
}

template <int width>
void write_word(u8* bytes, u64 bits) {
  memcpy(bytes, &bits, width);
}

template <Operation operation, Type type, Type source, Rounding rounding, bool flushes>
__attribute__((flatten)) inline u64 operate(u64 a, u64 b, u64 c) {
  constexpr Operator work = operator_for(operation);
  return work(a, b, c, {type, source, rounding, flushes});
}

inline u64 rare(const Instruction& here, u64 a, u64 b, u64 c) {
  const bool divides = here.op == Op::DIVIDE || here.op == Op::REMAINDER;
  return divides && !extended(b, here.width, false) ? ~0ull : rare_integer(here, a, b, c);
}

void kernel(Context& context, u8* frame);

// Returns whether it ran to its end.
extern "C" __attribute__((visibility("default"))) bool compiled_launch(
    const Span* spans, u64 span_count, const u8* parameters, u64 size, u32 blocks, u32 threads) {
  static Context context;
  context.spans = spans, context.span_count = span_count;
  auto set = [](Special which, u32 value) { context.specials[int(which)] = value; };
  for (Special each : {Special::NTID_Y, Special::NTID_Z, Special::NCTAID_Y, Special::NCTAID_Z}) {
    set(each, 1);
  }
  set(Special::NTID_X, threads), set(Special::NCTAID_X, blocks);
  try {
    for (u64 n = 0; n < u64(blocks) * threads; n++) {
      const u32 rank = n % threads;
      set(Special::CTAID_X, n / threads), set(Special::TID_X, rank);
      set(Special::LANEID, rank % 32), set(Special::WARPID, rank / 32);
      memcpy(context.stack, parameters, size);
      kernel(context, context.stack);
    }
  } catch (const GivenUp&) {
    return false;
  }
  return true;
}

}  // namespace ulp::machine
