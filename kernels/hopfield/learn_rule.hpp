// One pattern's change of a symmetric matrix, and the field of the next pattern, in one pass. A
// thread or a lane owns a column and goes down it in order, so the sums are deterministic.
#pragma once

#include "kernels/device/bits.hpp"

namespace tessera::kernels::hopfield {

// W becomes keep W + u v' + v u', and `field` becomes W `next`.
struct Learn {
  static constexpr int strip = 64;  // the columns of a task

  double* weights;
  int neurons, stride;
  bool zero_diagonal;  // whether the diagonal stays 0
  double keep;
  const double *u, *v, *next;
  double* field;

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    using V = typename Team::Doubles;
    constexpr int lanes = lanes_of<V, double>;
    constexpr int vectors = lanes == 1 ? 1 : strip / lanes;
    constexpr int ahead = lanes == 1 ? 16 : 1;  // rows loaded at once, which hides a GPU's latency
    const long long first = task * strip + team.rank;
    V sums[vectors] = {};
    for (int top = 0; top < neurons; top += ahead) {
      double* cells = weights + static_cast<std::size_t>(top) * stride + first;
      TESSERA_UNROLL
      for (int k = 0; k < vectors; ++k) {
        V old[ahead];
        TESSERA_UNROLL
        for (int j = 0; j < ahead; ++j) old[j] = load<V>(cells + j * stride + k * lanes);
        TESSERA_UNROLL
        for (int j = 0; j < ahead; ++j) {
          V weight = keep * old[j] + (u[top + j] * load<V>(v + first + k * lanes) +
                                      v[top + j] * load<V>(u + first + k * lanes));
          store(cells + j * stride + k * lanes, weight);
          if (const long long lane = top + j - first - k * lanes;
              zero_diagonal && lane >= 0 && lane < lanes) {
            cells[j * stride + k * lanes + lane] = 0;
            weight = load<V>(cells + j * stride + k * lanes);
          }
          sums[k] += weight * next[top + j];
        }
      }
    }
    for (int k = 0; k < vectors; ++k) store(field + first + k * lanes, sums[k]);
  }
};

}  // namespace tessera::kernels::hopfield
