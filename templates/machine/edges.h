// A texture's address modes.
#pragma once

namespace ulp::machine {

// The texel that an index means, or -1 for the border.
inline i64 within(i64 index, i64 size, Edge edge) {
  const i64 period = edge == Edge::MIRROR ? 2 * size : size;
  const i64 phase = (index % period + period) % period;
  switch (edge) {
    case Edge::CLAMP: return index < 0 ? 0 : index < size ? index : size - 1;
    case Edge::BORDER: return index >= 0 && index < size ? index : -1;
    default: return phase < size ? phase : period - 1 - phase;
  }
}

}  // namespace ulp::machine
