// x86's vector intrinsics, in a CPU kernel that is built for AVX2 or more.
#pragma once

#if defined(__AVX2__) && !defined(__CUDACC__)
#pragma GCC diagnostic push
#if !defined(__clang__)  // g++ 12 warns of its own AVX-512 header
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif
