// What becomes of tags under integer instructions.
//
// Whole bytes keep theirs, and so does a number whose sign alone is changed. Other work on a number
// goes on from its rounded bits, and is reported. A look at its exponent is marked CLASS instead,
// and reported only if more is done with it than to compare it.
#pragma once
#include "machine/integers.h"
#include "machine/reals.h"

namespace ulp::machine {

inline const Shape& shape_behind(u32 tag) { return shape_of(heap.types[name_of(tag)]); }
inline bool is_top_byte(u32 tag) {
  return is_number(tag) && int(place_of(tag)) == shape_behind(tag).bytes - 1;
}
inline u8 exponent_bits_in(u32 tag) {
  const Shape& shape = shape_behind(tag);
  return u8(((1ull << shape.exponent_bits) - 1) << (shape.precision - 1) >> 8 * place_of(tag));
}

// The tag of a byte after AND, OR or XOR with an untagged `mask`.
inline u32 masked(Worker& worker, u32 site, Op op, u32 tag, u8 mask) {
  const u8 neutral = op == Op::AND ? 0xff : 0;
  if (mask == neutral) return tag;
  if (op != Op::XOR && mask == u8(~neutral)) return 0;
  if (!is_number(tag)) {
    // A bit field is set by clearing its bits in a byte that may be unset. A bool is masked with 1.
    return op == Op::AND && mark_of(tag) == Mark::UNSET && mask != 1 ? 0 : tag;
  }
  const bool top = is_top_byte(tag);
  if (top && mask == (neutral ^ 0x80)) return tag;
  if (top && op == Op::AND && mask == 0x80) return 0;
  // Sorting turns floats into ordered integers so, and back again.
  if (op == Op::XOR && (mask == 0xff || (top && mask == 0x7f))) return tag;
  const u8 exponent = exponent_bits_in(tag), fraction = u8(~exponent & (top ? 0x7f : 0xff));
  if (op == Op::AND && (mask == exponent || mask == fraction)) return marked(Mark::CLASS, site);
  worker.report(Event::BITS_READ, site);
  return 0;
}

inline ByteTags bitwise(Worker& worker, u32 site, Op op, int width, const Cell& a, const Cell& b) {
  const ByteTags left = heap.tags_of(a), right = heap.tags_of(b);
  auto counts = [](u32 tag) { return tag && mark_of(tag) != Mark::COMPILED; };
  ByteTags tags = {};
  for (int n = 0; n < width; n++) {
    const u32 x = left.of[n], y = right.of[n];
    if (counts(x) && counts(y)) {
      tags.of[n] = is_poison(x) ? x : is_poison(y) ? y : marked(Mark::CLASS, site);
    } else if (counts(x) || !y) {
      tags.of[n] = masked(worker, site, op, x, u8(b.bits >> 8 * n));
    } else {
      tags.of[n] = masked(worker, site, op, y, u8(a.bits >> 8 * n));
    }
  }
  return tags;
}

// Floats are ordered as their bits are, so comparing those as integers loses nothing, unless two
// numbers round alike. Then the larger in size has the larger bits.
inline Cell compared(Worker& worker, u32 site, const Instruction& here, const Cell& a,
                     const Cell& b, u64 bits) {
  const ByteTags sides[] = {heap.tags_of(a), heap.tags_of(b)};
  for (const ByteTags& tags : sides) {
    if (const u32 poison = tags.first(is_poison, here.width)) return {bits, poison, 1};
    const bool classifies = tags.first(is_top_byte, here.width) ||
                            tags.first([](u32 t) { return mark_of(t) == Mark::CLASS; }, here.width);
    if (!classifies) as_integer(worker, site, tags, here.width);
  }
  const u32 top = sides[!is_number(sides[0].of[here.width - 1])].of[here.width - 1];
  if (!is_number(top) || extended(a.bits ^ b.bits, here.width, false)) return {bits};

  const Type type = heap.types[name_of(top)];
  Operand unused;
  for (const ByteTags& tags : sides) {
    const bool whole = find_number(extended(a.bits, here.width, false), tags, type, unused);
    if (shape_of(type).bytes != here.width || (!whole && tags.first(shows_bits, 8))) return {bits};
  }
  const Argument both[] = {{a, type}, {b, type}};
  const Cell order = calculate(worker, site, Calculation::ORDER, both, 2, Type::U8);
  if (order.span) return {bits, order.tag, 1};
  if (order.bits == UNORDERED) return {bits};
  const bool negative = a.bits >> (8 * here.width - 1) & 1;
  return {holds(here.mode, negative ? GREATER - int(order.bits) : int(order.bits))};
}

inline ByteTags shifted(const ByteTags& tags, int width, int bytes) {
  ByteTags moved = {};
  for (int n = 0; n < width; n++) {
    if (n - bytes >= 0 && n - bytes < width) moved.of[n] = tags.of[n - bytes];
  }
  return moved;
}

// A selector names one of eight bytes, or with its fourth bit the sign of that byte.
inline ByteTags permuted(const ByteTags& low, const ByteTags& high, u64 selectors) {
  ByteTags tags = {};
  for (int n = 0; n < 4; n++, selectors >>= 4) {
    const u32 tag = (selectors & 4 ? high : low).of[selectors & 3];
    tags.of[n] = selectors & 8 && !is_poison(tag) ? 0 : tag;
  }
  return tags;
}

// The result of an integer instruction that has a tagged operand, given its `bits`.
__attribute__((noinline)) inline Cell carried(Worker& worker, const Thread& thread,
                                              const Instruction& here, Cell a, Cell b, Cell c,
                                              u64 bits) {
  const u32 site = thread.site(here);
  const int width = here.width;
  auto with = [&](const ByteTags& tags) { return worker.tagged(bits, tags.of, width); };
  switch (here.op) {
    case Op::EXTEND: return with(heap.tags_of(a));
    case Op::COMPARE: return compared(worker, site, here, a, b, bits);
    case Op::AND:
    case Op::OR:
    case Op::XOR: return with(bitwise(worker, site, here.op, width, a, b));
    case Op::PERMUTE:
      if (c.span) break;
      return with(permuted(heap.tags_of(a), heap.tags_of(b), c.bits));
    case Op::SHIFT_LEFT:
    case Op::SHIFT_RIGHT: {
      const ByteTags tags = heap.tags_of(a);
      const u32 count = u32(b.bits);
      const int direction = here.op == Op::SHIFT_LEFT ? 1 : -1;
      if (b.span) break;
      if (count % 8 == 0) return with(shifted(tags, width, direction * int(count / 8)));
      if (!is_top_byte(tags.of[width - 1])) break;
      if (direction < 0 && count == 8u * width - 1) return {bits};
      if (direction > 0 && count == 1) return {bits, marked(Mark::CLASS, site), u32(width)};
      break;
    }
    default: break;
  }
  u32 poison = 0;
  for (const Cell* each : {&a, &b, &c}) {
    if (each->span && !poison) poison = as_integer(worker, site, heap.tags_of(*each), width);
  }
  return {bits, poison, poison ? u32(width) : 0};
}

}  // namespace ulp::machine
