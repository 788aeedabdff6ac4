// Each thread's admission that the point it is evaluating is beyond this screen.
#pragma once
#include "portable.h"

namespace ulp {

constexpr int block_size = 256;

#ifdef __CUDACC__
static __shared__ bool doubts[block_size];
ULP_INLINE bool& doubted() { return doubts[threadIdx.x]; }
#else
static bool doubts;
inline bool& doubted() { return doubts; }
#endif

#ifdef ULP_SETTLES_STEPS
static i64 steps_settled;
#endif

}  // namespace ulp
