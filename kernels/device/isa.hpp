// The vector instructions that CPU kernels use. Each CPU kernel file is built once for each, in a
// namespace of that name, and the choice is made at run time.
#pragma once

#include <cstdint>
#include <string_view>

namespace tessera::kernels {

enum class Isa : std::uint8_t { baseline, avx2, avx512 };  // x86-64, x86-64-v3, x86-64-v4

// Returns the best that this processor has, or a lower one named in the variable TESSERA_ISA.
Isa best_isa();
std::string_view name_of(Isa isa);

}  // namespace tessera::kernels

// Repeats declarations in each instruction set's namespace, and picks one of them.
#if defined(__x86_64__)
#define TESSERA_FOR_EACH_ISA(...) \
  namespace baseline {            \
  __VA_ARGS__                     \
  }                               \
  namespace avx2 {                \
  __VA_ARGS__                     \
  }                               \
  namespace avx512 {              \
  __VA_ARGS__                     \
  }
// NOLINTBEGIN(bugprone-macro-parentheses): the last argument is a name
#define TESSERA_PICK_ISA(isa, ...)                                \
  ((isa) == ::tessera::kernels::Isa::avx512 ? avx512::__VA_ARGS__ \
   : (isa) == ::tessera::kernels::Isa::avx2 ? avx2::__VA_ARGS__   \
                                            : baseline::__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)
#else
#define TESSERA_FOR_EACH_ISA(...) \
  namespace baseline {            \
  __VA_ARGS__                     \
  }
#define TESSERA_PICK_ISA(isa, ...) (static_cast<void>(isa), baseline::__VA_ARGS__)
#endif
