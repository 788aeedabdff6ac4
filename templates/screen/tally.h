// The statistics of one output of one variant (a channel) over one tile of points.
#pragma once
#include "screen/expected.h"
#ifndef ULP_WIDE
#include "screen/glance.h"
#endif

namespace ulp {

// Mirrors ulpscope.numbers.measures.MEASURES and ulpscope.screen.tally.RECORD.
enum Measure { ULP, STEPS, ABS, REL, MEASURES };
constexpr int buckets = 32;
constexpr u32 nowhere = ~0u;

struct Record {
  double worst[MEASURES];
  double ulp_sum;
  u64 digest;
  u32 worst_at[MEASURES];
  u32 scored, misrounded;
  u32 specials, special_at, nonzeros, nonzero_at, saturated, saturated_at;
  u64 undefined;
};

struct TileRecord {
  u32 pending, ties;
};

// What happens too rarely to earn a register. The threads of a tile share it.
struct Rare {
  u32 specials, special_at, nonzeros, nonzero_at, saturated, saturated_at, undefined;
  u32 histogram[buckets];
};

#ifdef __CUDACC__
template <class T>
ULP_INLINE void add_to(T& total, T n) {
  atomicAdd(&total, n);
}
ULP_INLINE void lower(u32& least, u32 n) { atomicMin(&least, n); }
ULP_INLINE void set_bits(u32& word, u32 bits) { atomicOr(&word, bits); }
ULP_INLINE void clear_bits(u32& word, u32 bits) { atomicAnd(&word, ~bits); }
#else
template <class T>
inline void add_to(T& total, T n) {
  total += n;
}
inline void lower(u32& least, u32 n) { least = n < least ? n : least; }
inline void set_bits(u32& word, u32 bits) { word |= bits; }
inline void clear_bits(u32& word, u32 bits) { word &= ~bits; }
#endif

// One thread's share of a Record.
template <class F>
struct Running {
  using Bits = typename F::Bits;
  double ulp = -1, abs = -1, rel = -1, ulp_sum = 0;
  Bits steps = 0;
  u32 ulp_at = nowhere, steps_at = nowhere, abs_at = nowhere, rel_at = nowhere;
  u32 scored = 0, misrounded = 0;
  u64 digest = 0;

  template <class T>
  static ULP_INLINE void raise(T& worst, u32& at, T error, u32 i) {
    if (error > worst) worst = error, at = i;
  }

  // Equal digests mean equal results at every point, all NaNs being alike.
  ULP_INLINE void remember(Bits got, u32 weight) {
    if constexpr (!F::integer) got = F::is_nan(got) ? F::sign - 1 : got;
    remember_number(got, weight);
  }

  ULP_INLINE void remember_number(Bits got, u32 weight) {
    for (int word = 0; word < int(sizeof got / 4); word++) {
      digest += u64(u32(got >> 32 * word)) * (word ? weight * (2 * word * weight + 1) : weight);
    }
  }

  static ULP_INLINE bool unsure(const Expected<F>& e, Bits got) {
    if constexpr (!F::integer && settles_ties) {
      // A rough value serves where the error is far larger than the doubt.
      if (e.kind == Kind::regular && e.rough > 0x1p-6 && F::finite(got)) {
        return to_double(scaled(size(decode<F>(got) - e.value), e.ulp_exponent)) < 0x1p8 * e.rough;
      }
    }
    if constexpr (F::saturates) {
      // Its error needs the exact value, which is not kept beyond the range.
      if (e.kind == Kind::infinite && F::finite(got) && !is_saturated(e, got)) return true;
    }
    return (e.kind == Kind::unresolved) | (on_edge(e, got) & !e.likely_tie);
  }

  static ULP_INLINE bool is_saturated(const Expected<F>& e, Bits got) {
    const auto largest = typename F::Signed(F::infinity - 1);
    return e.kind == Kind::infinite && F::steps(got) == (e.steps < 0 ? -largest : largest);
  }

  // Whether the score depends on which side of an edge the exact value lies.
  static ULP_INLINE bool on_edge(const Expected<F>& e, Bits got) {
    // A result that is NaN or infinite has no error in ulps, of whichever size.
    if constexpr (settles_ties && !F::integer) {
      if (!F::finite(got)) return e.on_midpoint;
    }
    return e.on_midpoint | (e.unit_unsure & (F::steps(got) != e.steps));
  }

  ULP_INLINE void count(Bits apart, double in_ulps, double distance, double relative, u32 i,
                        Rare& rare) {
    scored++;
    ulp_sum += in_ulps;
    raise(ulp, ulp_at, in_ulps, i);
    raise(abs, abs_at, distance, i);
    raise(rel, rel_at, relative, i);
    if (apart != 0 || in_ulps > 0.5) count_miss(apart, in_ulps, i, rare);
  }

  ULP_INLINE void count_miss(Bits apart, double in_ulps, u32 i, Rare& rare) {
    misrounded += apart != 0;
    raise(steps, steps_at, apart, i);
    if (in_ulps > 0.5) {
      // Bucket k > 0 holds (2^(k-2), 2^(k-1)]. Bucket 0 is whatever the others leave.
      int bucket = int((bit_cast<u64>(in_ulps) - 1) >> 52) - 1021;
      add_to(rare.histogram[bucket < buckets ? bucket : buckets - 1], 1u);
    }
  }

#ifndef ULP_WIDE
  ULP_INLINE void count(const Glance& seen, u32 i, Rare& rare) {
    if (!seen.has_error) return;
    scored++;
    ulp_sum += seen.in_ulps;
    // Few points raise a maximum, and the others are spared the reciprocal.
    if ((seen.in_ulps > ulp) | (seen.distance > abs) | (seen.distance > rel * seen.size)) {
      raise(ulp, ulp_at, seen.in_ulps, i);
      raise(abs, abs_at, seen.distance, i);
      raise(rel, rel_at, seen.distance * reciprocal(seen.size), i);
    }
    if (seen.apart != 0) count_miss(seen.apart, seen.in_ulps, i, rare);
  }
#endif

  ULP_INLINE void score(const Expected<F>& e, Bits got, u32 i, Rare& rare) {
    auto place = F::steps(got);
    Bits apart = place > e.steps ? Bits(place) - Bits(e.steps) : Bits(e.steps) - Bits(place);
    if constexpr (F::integer) {
      double distance = double(apart), size = ::fabs(double(e.steps));
      count(apart, distance, distance, size ? distance / size : 0, i, rare);
    } else if (e.kind == Kind::regular && F::finite(got)) {
      Error distance = size(decode<F>(got) - e.value);
      count(apart, to_double(scaled(distance, e.ulp_exponent)), to_double(distance),
            to_double(distance * e.per_unit), i, rare);
    } else if (e.kind == Kind::zero && F::finite(got)) {
      if (apart == 0) return count(0, 0, 0, 0, i, rare);
      misrounded++;
      raise(abs, abs_at, to_double(size(decode<F>(got))), i);
      add_to(rare.nonzeros, 1u);
      lower(rare.nonzero_at, i);
    } else {
      if constexpr (F::saturates) {
        if (is_saturated(e, got)) {
          add_to(rare.saturated, 1u);
          return lower(rare.saturated_at, i);
        }
        // Where a NaN stands for an overflow, its sign means nothing.
        const bool overflows = F::is_nan(Bits(e.steps < 0 ? -e.steps : e.steps));
        if (overflows && F::is_nan(got)) return;
      }
      if (e.kind == Kind::nan) add_to(rare.undefined, 1u);
      if (e.kind == Kind::nan ? F::is_nan(got) : apart == 0) return;
      misrounded++;
      add_to(rare.specials, 1u);
      lower(rare.special_at, i);
    }
  }

  ULP_INLINE Record record() const {
    return {{ulp, double(steps), abs, rel},     ulp_sum, digest,
            {ulp_at, steps_at, abs_at, rel_at}, scored,  misrounded};
  }
};

// Of two equal errors the earlier point is kept, so no result depends on the order of threads.
ULP_INLINE void merge(Record& into, const Record& other) {
  for (int m = 0; m < MEASURES; m++) {
    bool same = other.worst[m] == into.worst[m];
    if (same ? other.worst_at[m] < into.worst_at[m] : other.worst[m] > into.worst[m]) {
      into.worst[m] = other.worst[m];
      into.worst_at[m] = other.worst_at[m];
    }
  }
  into.ulp_sum += other.ulp_sum;
  into.digest += other.digest;
  into.scored += other.scored;
  into.misrounded += other.misrounded;
}

#ifdef __CUDACC__
#define ULP_TILE_SHARED __shared__
constexpr u32 lanes = block_size;
ULP_INLINE u32 lane() { return threadIdx.x; }
ULP_INLINE void meet() { __syncthreads(); }

// Merges the second `half` of the records into the first.
ULP_INLINE void fold(Record* records, u32 half) {
  if (lane() >= half) return;
  Record own = records[lane()];
  merge(own, records[lane() + half]);
  records[lane()] = own;
}

// Leaves the whole block's record in thread 0. The last folds hold up the first warp alone.
ULP_OUTLINE void gather(Record& mine) {
  constexpr u32 warp = 32;
  __shared__ Record records[block_size];
  records[lane()] = mine;
#pragma unroll 1
  for (u32 half = block_size / 2; half >= warp; half /= 2) {
    meet();
    fold(records, half);
  }
#pragma unroll 1
  for (u32 half = warp / 2; half && lane() < warp; half /= 2) {
    __syncwarp();
    fold(records, half);
  }
  if (lane() == 0) mine = records[0];
  meet();
}
#else
#define ULP_TILE_SHARED
constexpr u32 lanes = 1;
inline u32 lane() { return 0; }
inline void meet() {}
inline void gather(Record&) {}
#endif

ULP_INLINE void clear(Rare& rare) {
  if (lane() == 0) {
    rare.specials = rare.nonzeros = rare.saturated = rare.undefined = 0;
    rare.special_at = rare.nonzero_at = rare.saturated_at = nowhere;
  }
#pragma unroll 1
  for (u32 k = lane(); k < buckets; k += lanes) rare.histogram[k] = 0;
}

// Each lane takes the parts that it will publish.
ULP_INLINE void merge(Rare& into, const Rare& other) {
  for (u32 k = lane(); k < buckets; k += lanes) into.histogram[k] += other.histogram[k];
  if (lane() != 0) return;
  into.specials += other.specials, into.nonzeros += other.nonzeros;
  into.saturated += other.saturated, into.undefined += other.undefined;
  lower(into.saturated_at, other.saturated_at);
  lower(into.special_at, other.special_at), lower(into.nonzero_at, other.nonzero_at);
}

ULP_INLINE void publish(Record mine, const Rare& rare, Record& out, u64* histogram) {
  gather(mine);
  for (u32 k = lane(); k < buckets; k += lanes) {
    if (rare.histogram[k]) add_to(histogram[k], u64(rare.histogram[k]));
  }
  if (lane() != 0) return;
  mine.specials = rare.specials, mine.special_at = rare.special_at;
  mine.nonzeros = rare.nonzeros, mine.nonzero_at = rare.nonzero_at;
  mine.saturated = rare.saturated, mine.saturated_at = rare.saturated_at;
  mine.undefined = rare.undefined;
  out = mine;
}

}  // namespace ulp
