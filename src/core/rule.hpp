// Marks code that is written once and compiled for the host, for each instruction set and for CUDA.
#pragma once

#if defined(__CUDACC__)
#define TESSERA_RULE __host__ __device__ __forceinline__
#elif defined(__clang__) && defined(TESSERA_SANITIZED)
#define TESSERA_RULE inline __attribute__((internal_linkage))  // compiles many times faster
#else
// Always inlined: files built for different instruction sets must not share a compiled copy.
#define TESSERA_RULE inline __attribute__((always_inline))
#endif

#if defined(__CUDA_ARCH__)
#define TESSERA_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define TESSERA_UNROLL
#else
#define TESSERA_UNROLL _Pragma("GCC unroll 32")
#endif

// For a loop whose length is known only in a kernel that is compiled at run time.
#if defined(__CUDACC_RTC__)
#define TESSERA_UNROLL_IF_FIXED TESSERA_UNROLL
#else
#define TESSERA_UNROLL_IF_FIXED
#endif
