#pragma once

#ifdef __CUDACC__
#define TRIGFARM_HD __host__ __device__
#else
#define TRIGFARM_HD
#endif

// Before a short loop whose arrays must stay in registers. The host half of a CUDA file never runs such loops.
#ifdef __CUDA_ARCH__
#define TRIGFARM_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define TRIGFARM_UNROLL
#else
#define TRIGFARM_UNROLL _Pragma("GCC unroll 16")
#endif
