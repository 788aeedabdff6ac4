// Loads and stores, which carry tags and notice what is unset, outside or raced for.
#pragma once
#include "machine/carry.h"
#include "machine/races.h"
#include "machine/turns.h"

namespace ulp::machine {

// Where an access falls. With no bytes, it is outside its region.
struct Place {
  u8* bytes;
  u32* tags;
  u32 region;
  u64 offset;
};

// Memory that the host has lent keeps its own address, which has no region's number in it.
inline u64 region_around(const Worker& worker, u64 address) {
  for (u64 number = worker.regions.size() - 1; number; number--) {
    const Region& region = worker.regions[number];
    if (address - region.address < region.size) return number;
  }
  return 0;
}

// The region that an address outside all of them has most likely strayed from, or 0.
__attribute__((noinline)) inline u64 region_near(const Worker& worker, u64 address) {
  u64 nearest = 0, least = 1 << 20;
  for (u64 number = 1; number < worker.regions.size(); number++) {
    const Region& region = worker.regions[number];
    const u64 offset = address - region.address;
    const u64 gap = i64(offset) < 0 ? -offset : offset - region.size;
    if (region.address >> region_bit && gap < least) nearest = number, least = gap;
  }
  return nearest;
}

inline Place locate(Worker& worker, Thread& thread, u64 address, u32 width) {
  if (address >> region_bit == stack_region) {
    const u64 depth = address >> frame_bit & 0xffff, offset = address & ((1 << frame_bit) - 1);
    if (depth >= thread.frames.size()) return {nullptr, nullptr, stack_region, offset};
    const Frame& frame = thread.frames[depth];
    const u64 at = frame.memory + offset;
    if (at + width > frame.memory_end) return {nullptr, nullptr, stack_region, offset};
    return {&thread.bytes[at], &thread.tags[at], stack_region, offset};
  }
  u64 number = address >> region_bit ? address >> region_bit : address >> shared_bit;
  if (number >= worker.regions.size()) number = 0;
  if (address - worker.regions[number].address >= worker.regions[number].size) {
    if (const u64 lent = region_around(worker, address)) number = lent;
    if (!number) number = region_near(worker, address);
  }
  const Region& region = worker.regions[number];
  const u64 offset = address - region.address;
  if (offset >= region.size || offset + width > region.size) {
    return {nullptr, nullptr, u32(number), offset};
  }
  return {region.bytes + offset, region.tags + offset, u32(number), offset};
}

template <class T>
T read_as(const void* memory) {
  T value;
  memcpy(&value, memory, sizeof value);
  return value;
}

inline u64 read_bits(const u8* bytes, u32 width) {
  switch (width) {
    case 1: return *bytes;
    case 2: return read_as<u16>(bytes);
    case 4: return read_as<u32>(bytes);
    default: return read_as<u64>(bytes);
  }
}

inline bool any_tag(const u32* tags, u32 width) {
  if (width == 1) return *tags;
  u64 any = 0;
  for (u32 n = 0; n < width; n += 2) any |= read_as<u64>(tags + n);
  return any;
}

__attribute__((noinline)) inline Cell read_tagged(Worker& worker, const Thread& thread,
                                                  const Instruction& here, u64 bits,
                                                  const u32* tags) {
  ByteTags own;
  for (u32 n = 0; n < here.width; n++) {
    own.of[n] = tags[n] == never_read ? marked(Mark::UNSET, thread.site(here)) : tags[n];
  }
  return worker.tagged(bits, own.of, here.width);
}

inline Cell read(Worker& worker, const Thread& thread, const Instruction& here, const u8* bytes,
                 const u32* tags) {
  const u64 bits = extended(read_bits(bytes, here.width), here.width, here.is_signed);
  return any_tag(tags, here.width) ? read_tagged(worker, thread, here, bits, tags) : Cell{bits};
}

template <u32 width>
void write_as(u8* bytes, u32* tags, const Cell& value) {
  memcpy(bytes, &value.bits, width);
  if (!value.span)
    memset(tags, 0, width * sizeof *tags);
  else
    memcpy(tags, heap.tags_of(value).of, width * sizeof *tags);
}

inline void write(u8* bytes, u32* tags, u32 width, const Cell& value) {
  switch (width) {
    case 1: return write_as<1>(bytes, tags, value);
    case 2: return write_as<2>(bytes, tags, value);
    case 4: return write_as<4>(bytes, tags, value);
    default: return write_as<8>(bytes, tags, value);
  }
}

// The poison that an address hands to the value that is loaded or stored, if any.
inline u32 poison_of_address(Worker& worker, const Thread& thread, const Instruction& here,
                             const Cell& address) {
  return address.span ? as_integer(worker, thread.site(here), heap.tags_of(address), 8) : 0;
}

inline Cell poisoned(u64 bits, u32 poison) { return {bits, poison, 8}; }

__attribute__((noinline)) inline Cell load(Worker& worker, Thread& thread, const Instruction& here,
                                           Cell address) {
  const Place place = locate(worker, thread, address.bits + int(here.b), here.width);
  const u32 poison = poison_of_address(worker, thread, here, address);
  if (!place.bytes) {
    if (poison) return poisoned(~0ull, poison);
    worker.report(Event::READ_OUTSIDE, thread.site(here), 0, place.region, place.offset);
    return poisoned(~0ull, marked(Mark::OUTSIDE, thread.site(here)));
  }
  const Cell value = read(worker, thread, here, place.bytes, place.tags);
  if (poison) return poisoned(value.bits, poison);
  if (place.region == stack_region) return value;
  const Access access = Access(here.mode);
  if (access != Access::PLAIN && worker.grid.has_fenced) acquire(worker, thread);
  const Use use = access == Access::PLAIN ? Use::READ : Use::ATOMIC;
  if (access != Access::VOLATILE && races(worker, thread, here, place.region, place.offset, use)) {
    return poisoned(value.bits, marked(Mark::RACED, thread.site(here)));
  }
  return value;
}

__attribute__((noinline)) inline void store(Worker& worker, Thread& thread, const Instruction& here,
                                            Cell address, Cell value) {
  const Place place = locate(worker, thread, address.bits + int(here.b), here.width);
  const u32 poison = poison_of_address(worker, thread, here, address);
  if (!place.bytes) {
    if (poison) worker.stop(Event::WILD_WRITE, thread.site(here), poison);
    worker.stop(Event::WRITE_OUTSIDE, thread.site(here), 0, place.region, place.offset);
  }
  if (poison) value = poisoned(value.bits, poison);
  if (place.region != stack_region) {
    if (!worker.regions[place.region].has_tags) {
      worker.regions[place.region].has_tags = true;
      worker.grid.launch.regions[place.region].has_tags = true;
    }
    // Threads that all store the same value may do so in any order.
    const u32 old = place.tags[0];
    const bool same =
        read_bits(place.bytes, here.width) == extended(value.bits, here.width, false) &&
        (!is_poison(old) || old == value.tag);
    const Use use = same ? Use::SAME_WRITE : Use::WRITE;
    if (Access(here.mode) == Access::PLAIN &&
        races(worker, thread, here, place.region, place.offset, use)) {
      value = poisoned(value.bits, marked(Mark::RACED, thread.site(here)));
    }
  }
  write(place.bytes, place.tags, here.width, value);
}

}  // namespace ulp::machine
