// Hopfield networks as the textbooks state them: a matrix, and states of -1 and +1.
#pragma once

#include <cmath>
#include <numeric>
#include <utility>

#include "core/random.hpp"
#include "kernels/hopfield/network.hpp"

namespace tessera::reference {

using Vector = std::vector<double>;
using Matrix = std::vector<Vector>;

inline double dot(const Vector& a, const Vector& b) {
  const double *x = a.data(), *y = b.data();
  double sum = 0;
  for (std::size_t i = 0, size = a.size(); i < size; ++i) sum += x[i] * y[i];
  return sum;
}

// Times the number of neurons, so that it is whole.
inline Matrix hebb(const Matrix& patterns) {
  const std::size_t n = patterns[0].size();
  Matrix across(n), w(n, Vector(n));
  for (const Vector& x : patterns) {
    for (std::size_t i = 0; i < n; ++i) across[i].push_back(x[i]);
  }
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j < i; ++j) w[i][j] = w[j][i] = dot(across[i], across[j]);
  }
  return w;
}

inline Matrix storkey(const Matrix& patterns) {
  const std::size_t n = patterns[0].size();
  Matrix w(n, Vector(n));
  for (const Vector& x : patterns) {
    const Matrix old = w;
    const auto field = [&](std::size_t i, std::size_t without) {
      return dot(old[i], x) - old[i][without] * x[without];
    };
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = 0; j < i; ++j)
        w[j][i] = w[i][j] +=
            (x[i] * x[j] - x[i] * field(j, i) - field(i, j) * x[j]) / static_cast<double>(n);
    }
  }
  return w;
}

// X' (X X')^-1 X for independent patterns, by Gauss and Jordan's elimination, without its diagonal.
inline Matrix pseudo_inverse(const Matrix& patterns) {
  const std::size_t count = patterns.size(), n = patterns[0].size();
  Matrix rows = patterns, w(n, Vector(n));
  for (std::size_t p = 0; p < count; ++p) {
    for (const Vector& other : patterns) rows[p].push_back(dot(patterns[p], other));
  }
  for (std::size_t p = 0; p < count; ++p) {
    const Vector pivot = rows[p];
    for (std::size_t q = 0; q < count; ++q) {
      const double factor = (rows[q][n + p] - (q == p ? 1 : 0)) / pivot[n + p];
      for (std::size_t i = 0; i < pivot.size(); ++i) rows[q][i] -= factor * pivot[i];
    }
  }
  for (std::size_t p = 0; p < count; ++p) {
    for (std::size_t at = 0; at < n * n; ++at)
      w[at / n][at % n] += at / n == at % n ? 0 : patterns[p][at / n] * rows[p][at % n];
  }
  return w;
}

inline void find_nearest(const Matrix& patterns, const Vector& state,
                         kernels::hopfield::Ending& ending) {
  const auto nearest = std::ranges::max_element(
      patterns, {}, [&](const Vector& x) { return 2 * dot(x, state) - dot(x, x); });
  ending.nearest = static_cast<int>(nearest - patterns.begin());
  ending.distance = dot(state, state) - 2 * dot(*nearest, state) + dot(*nearest, *nearest);
}

// An unknown neuron is 0 in `state`. The energy is in the matrix's units.
inline kernels::hopfield::Ending settle(const Matrix& w, const Matrix& patterns, Vector& state,
                                        const kernels::hopfield::Method& method,
                                        std::uint64_t probe) {
  using kernels::hopfield::Outcome;
  const auto updated = [&](std::size_t i, const Vector& from) {
    const double field = dot(w[i], from);
    return field > 0 || (field == 0 && from[i] > 0) ? 1.0 : -1.0;
  };
  Vector before = state;
  for (std::size_t i = 0; i < state.size(); ++i)
    state[i] = before[i] == 0 ? updated(i, before) : before[i];
  before.clear();
  kernels::hopfield::Ending ending{};
  for (;; ++ending.steps) {
    Vector next = state;
    const auto draw = Random{method.seed}(Purpose::updates, ending.steps, probe);
    const Permutation order({std::uint64_t{draw.v[0]} << 32U | draw.v[1]}, Purpose::updates, 0,
                            state.size());
    for (std::size_t k = 0; k < state.size(); ++k)
      next[order(k)] = updated(order(k), method.asynchronous ? next : state);
    if (next == state) break;
    if (next == before || ending.steps == method.steps) {
      ending.outcome = next == before ? Outcome::cycle : Outcome::limit;
      break;
    }
    before = std::exchange(state, next);
  }
  find_nearest(patterns, state, ending);
  ending.distance /= 4;
  for (std::size_t i = 0; i < state.size(); ++i) ending.energy -= state[i] * dot(w[i], state) / 2;
  return ending;
}

// One update of a modern network, from the values that are not NaN.
inline Vector attend(const Matrix& patterns, const Vector& state, double beta, bool by_dot) {
  Vector weights, next(state.size());
  for (const Vector& x : patterns) {
    double similarity = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (!std::isnan(state[i]))
        similarity += by_dot ? x[i] * state[i] : -std::pow(x[i] - state[i], 2) / 2;
    }
    weights.push_back(std::exp(beta * similarity));
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (std::size_t p = 0; p < patterns.size(); ++p) {
    for (std::size_t i = 0; i < next.size(); ++i) next[i] += weights[p] / total * patterns[p][i];
  }
  return next;
}

}  // namespace tessera::reference
