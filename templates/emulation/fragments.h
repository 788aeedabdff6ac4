// The probe of wmma.
#pragma once
#include <mma.h>

#include "emulation/probes.h"

namespace ulp {

// One product of 32 lanes' fragments, which go through shared memory as their layout is private.
template <int m, int n, int k, class Factor, class Stored, class Sum>
ULP_INLINE u64 wmma_product(const Stored (&a)[m * k / 32], const Stored (&b)[n * k / 32],
                            const Sum (&c)[m * n / 32]) {
  namespace wmma = nvcuda::wmma;
  constexpr int warps = 8;
  __shared__ __align__(32) Stored left[warps][m * k], right[warps][n * k];
  __shared__ __align__(32) Sum sums[warps][m * n];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  for (int j = 0; j < m * k / 32; j++) left[warp][32 * j + lane] = a[j];
  for (int j = 0; j < n * k / 32; j++) right[warp][32 * j + lane] = b[j];
  for (int j = 0; j < m * n / 32; j++) sums[warp][32 * j + lane] = c[j];
  __syncwarp();
  wmma::fragment<wmma::matrix_a, m, n, k, Factor, wmma::row_major> x;
  wmma::fragment<wmma::matrix_b, m, n, k, Factor, wmma::col_major> y;
  wmma::fragment<wmma::accumulator, m, n, k, Sum> z;
  wmma::load_matrix_sync(x, left[warp], k);
  wmma::load_matrix_sync(y, right[warp], k);
  wmma::load_matrix_sync(z, sums[warp], n, wmma::mem_row_major);
  wmma::mma_sync(z, x, y, z);
  wmma::store_matrix_sync(sums[warp], z, n, wmma::mem_row_major);
  __syncwarp();
  const Sum result = sums[warp][lane + 32 * (lane % (m * n / 32))];
  __syncwarp();
  return to_word(result);
}

}  // namespace ulp
