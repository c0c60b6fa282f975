// The exponentials of a softmax or a log link.
#include "kernels/interval/elementary.hpp"
#include "kernels/tree/cpu.hpp"

namespace tessera::kernels::tree::TESSERA_ISA {

void exponentiate(double* values, std::size_t count) {
  using Values [[gnu::vector_size(Widest<double>::bytes)]] = double;
  constexpr std::size_t lanes = sizeof(Values) / sizeof(double);
  const auto take = [](double* some, std::size_t bytes) {
    Values x{};
    __builtin_memcpy(&x, some, bytes);
    const Values y = x == 0 ? splat<Values>(1) : vmax(exp_at(x).lo, Values{});
    __builtin_memcpy(some, &y, bytes);
  };
  for (; count >= lanes; count -= lanes, values += lanes) take(values, sizeof(Values));
  take(values, count * sizeof(double));
}

}  // namespace tessera::kernels::tree::TESSERA_ISA
