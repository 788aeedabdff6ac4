// Texture fetches, after "Texture Fetching" in the CUDA C++ Programming Guide. The coordinates and
// the weights go through the arithmetic, so they are as exact as it is. An arithmetic
// may have a `sample` of its own instead.
#pragma once
#include "machine/edges.h"
#include "machine/memory.h"

namespace ulp::machine {

class Fetch {
 public:
  Fetch(Worker& worker, u32 site, const Region& region, Type result)
      : worker(worker), site(site), region(region), sampler(region.sampler), result(result) {}

  // Returns poison if the coordinate has no value.
  u32 add_axis(Argument coordinate) {
    const int axis = axes++;
    Cell whole = coordinate.cell;
    if (shape_of(coordinate.type).precision) {
      if (sampler.normalized) {
        coordinate = apply(Calculation::MUL, coordinate, integer(sampler.extent[axis]));
      }
      const Argument half = {{bit_cast<u32>(0.5f)}, Type::F32};
      if (sampler.interpolates) coordinate = apply(Calculation::SUB, coordinate, half);
      const Argument below = apply(Calculation::FLOOR, coordinate);
      weights[axis] = apply(Calculation::SUB, coordinate, below);
      whole = calculate(worker, site, Calculation::CLAMPED, &below, 1, Type::S32);
    }
    indices[axis] = int(whole.bits);
    return whole.span ? as_integer(worker, site, heap.tags_of(whole), 4) : 0;
  }

  Cell channel(u32 number) {
    return number < sampler.channels ? along(axes - 1, 0, number).cell : Cell{};
  }

 private:
  static Argument integer(u64 n) { return {{n}, Type::U32}; }

  template <class... Arguments>
  Argument apply(Calculation what, Arguments... given) {
    const Argument arguments[] = {given...};
    return {calculate(worker, site, what, arguments, sizeof...(given), Type::F32), Type::F32};
  }

  // The value along this axis and those before it, in the row that the later axes have chosen.
  Argument along(int axis, i64 row, u32 number) {
    if (axis < 0) return texel(row * sampler.channels + number);
    auto at = [&](i64 index) {
      const i64 size = sampler.extent[axis];
      const i64 own = within(index, size, sampler.is_array ? sampler.edge : Edge::BORDER);
      return own < 0 ? Argument{{}, result} : along(axis - 1, row * size + own, number);
    };
    const Argument low = at(indices[axis]);
    if (!sampler.interpolates) return low;
    const Argument rest = apply(Calculation::SUB, integer(1), weights[axis]);
    const Argument high = apply(Calculation::MUL, weights[axis], at(indices[axis] + 1));
    return apply(Calculation::FMA, rest, low, high);
  }

  Argument texel(i64 index) {
    const Shape& shape = shape_of(sampler.texel);
    const u64 offset = index * shape.bytes;
    const u64 bits = read_bits(region.bytes + offset, shape.bytes);
    const u64 value = extended(bits, shape.bytes, shape.is_signed);
    const Argument stored = {worker.tagged(value, region.tags + offset, shape.bytes),
                             sampler.texel};
    if (shape.precision) return apply(Calculation::IDENTITY, stored);
    if (!sampler.as_fractions) return stored;
    const Argument largest = integer((1ull << (8 * shape.bytes - shape.is_signed)) - 1);
    const Argument minus_one = {{bit_cast<u32>(-1.0f)}, Type::F32};
    return apply(Calculation::FMAX, apply(Calculation::DIV, stored, largest), minus_one);
  }

  Worker& worker;
  const u32 site;
  const Region& region;
  const Sampler& sampler;
  const Type result;
  int axes = 0;
  i64 indices[3];
  Argument weights[3];
};

// Leaves the four channels in `results`.
__attribute__((noinline)) inline void fetch(Worker& worker, u32 site, u64 handle,
                                            const Argument* coordinates, u32 axes, Type result,
                                            Cell* results) {
  const u64 number = region_around(worker, handle);
  const Region& region = worker.regions[number];
  const Sampler& sampler = region.sampler;
  const bool gives_reals = shape_of(sampler.texel).precision || sampler.as_fractions;
  const bool fits = sampler.channels && sampler.extent[axes - 1] &&
                    (axes == 3 || !sampler.extent[axes]) &&
                    sampler.is_array == bool(shape_of(coordinates[0].type).precision) &&
                    gives_reals == bool(shape_of(result).precision);
  if (!fits) worker.stop(Event::WRONG_TEXTURE, site, axes, u32(number));
  u32 poison = 0;
  if (const auto sample = worker.grid.launch.arithmetic->sample) {
    u64 bits[3];
    for (u32 axis = 0; axis < axes; axis++) {
      bits[axis] = coordinates[axis].cell.bits;
      if (!poison) poison = heap.tags_of(coordinates[axis].cell).first(is_poison, 4);
    }
    for (u32 n = 0; n < 4; n++) {
      const u64 value = n < sampler.channels ? sample(region, bits, axes, n) : 0;
      results[n] = poison ? poisoned(value, poison) : Cell{value};
    }
    return;
  }
  Fetch one(worker, site, region, result);
  for (u32 axis = 0; axis < axes && !poison; axis++) poison = one.add_axis(coordinates[axis]);
  for (u32 n = 0; n < 4; n++) results[n] = poison ? poisoned(~0ull, poison) : one.channel(n);
}

}  // namespace ulp::machine
