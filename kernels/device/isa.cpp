#include "kernels/device/isa.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "core/error.hpp"

namespace tessera::kernels {

Isa best_isa() {
  Isa best = Isa::baseline;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    best = wide ? Isa::avx512 : Isa::avx2;
  }
#endif
  const char* limit = std::getenv("TESSERA_ISA");
  if (limit == nullptr || *limit == '\0') return best;
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (name_of(isa) == limit) return std::min(isa, best);
  }
  throw InputError("TESSERA_ISA must be baseline, avx2 or avx512, not '" + std::string(limit) +
                   "'");
}

std::string_view name_of(Isa isa) {
  return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "baseline";
}

}  // namespace tessera::kernels
