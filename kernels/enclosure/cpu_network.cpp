// A network's rules on CPU vectors: a lane owns a box. Every vector reuses the same scratch.
#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/curved_rule.hpp"
#include "kernels/enclosure/deep_rule.hpp"
#include "kernels/enclosure/shallow_rule.hpp"

namespace tessera::kernels::TESSERA_ISA {

template <class T>
void bound_network(const NetworkView<T>& network, const Batch<T>& batch) {
  using V = Vector<T>;
  with_network_kernel(network, [&](auto size, auto rule) {
    for (int box = 0; box < *batch.count; box += Lanes<V>::count) {
      const Sides<V> sides = batch.template sides_at<V>(box);
      const Reals<V> bounds{batch.bounds + box, batch.capacity};
      if constexpr (rule() == NetworkRule::curved) {
        CurvedRule<V, size()>(network, sides).run(bounds);
      } else if constexpr (rule() == NetworkRule::shallow) {
        bound_shallow<V, size()>(network, sides, bounds);
      } else {
        DeepRule<V, size()>(network, sides, {batch.scratch, Lanes<V>::count}, batch.halt)
            .run(batch.template held_at<V>(box), bounds);
      }
    }
  });
}

template void bound_network(const NetworkView<float>&, const Batch<float>&);
template void bound_network(const NetworkView<double>&, const Batch<double>&);

}  // namespace tessera::kernels::TESSERA_ISA
