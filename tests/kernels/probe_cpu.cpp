#include "tests/kernels/probe.hpp"

namespace tessera::kernels::TESSERA_ISA {

template <class T>
void run_probe(Probe probe, T* rows, int count) {
  for (int i = 0; i < count; i += Lanes<Vector<T>>::count)
    probe_lanes<Vector<T>>(probe, {rows + i, count});
}

template void run_probe(Probe, float*, int);
template void run_probe(Probe, double*, int);

}  // namespace tessera::kernels::TESSERA_ISA
