// Texture fetches. The texel that a coordinate picks is the H100's. A filtered value is only near
// its own: the weights have its 8 bits, but how it blends with them is not known.
#pragma once
#include "emulation/rounding.h"
#include "machine/edges.h"
#include "machine/tags.h"

namespace ulp::machine {

// The first texel along an axis, and the weight of the next.
struct Position {
  i64 index;
  double weight;
};

inline Position position_of(u64 bits, const Sampler& sampler, int axis) {
  if (!sampler.is_array) return {int(bits), 0};
  double x = decoded(flushed(bits, Type::F32), Type::F32);
  // Beyond this size every float is a whole number of periods.
  x = x != x ? 0 : ::fmax(-0x1p31, ::fmin(x, 0x1p31));
  if (sampler.normalized) x = ::floor(x * 0x1p21) * 0x1p-21 * sampler.extent[axis];
  if (!sampler.interpolates) return {i64(::floor(x)), 0};
  const double fixed = ::floor((x - 0.5) * 256 + 0.5) / 256;
  return {i64(::floor(fixed)), fixed - ::floor(fixed)};
}

inline u64 texel_bits(const Region& region, i64 index) {
  const Shape& shape = shape_of(region.sampler.texel);
  u64 bits = 0;
  if (index >= 0) memcpy(&bits, region.bytes + index * shape.bytes, shape.bytes);
  return extended(bits, shape.bytes, shape.is_signed);
}

inline double texel_value(u64 bits, Type type) {
  const Shape& shape = shape_of(type);
  if (shape.precision) return decoded(bits, type);
  return ::fmax(double(i64(bits)) / double((1ull << (8 * shape.bytes - shape.is_signed)) - 1), -1);
}

// One channel. Each corner of the cell has a bit for each axis.
inline u64 sample(const Region& region, const u64* coordinates, u32 axes, u32 channel) {
  const Sampler& sampler = region.sampler;
  const bool is_converted = sampler.texel == Type::F16 || sampler.as_fractions;
  double total = -0.0;
  for (u32 corner = 0; corner < 1u << axes; corner++) {
    i64 row = 0;
    double weight = 1;
    for (int axis = axes - 1; axis >= 0; axis--) {
      const Position at = position_of(coordinates[axis], sampler, axis);
      const bool is_next = corner >> axis & 1;
      const i64 size = sampler.extent[axis];
      const i64 own =
          within(at.index + is_next, size, sampler.is_array ? sampler.edge : Edge::BORDER);
      row = row < 0 || own < 0 ? -1 : row * size + own;
      weight *= is_next ? at.weight : 1 - at.weight;
    }
    const u64 bits = texel_bits(region, row < 0 ? -1 : row * sampler.channels + channel);
    if (!sampler.interpolates && !is_converted) return bits;
    if (weight != 0) total += weight * texel_value(bits, sampler.texel);
  }
  return encoded({total, 0}, Type::F32);
}

}  // namespace ulp::machine
