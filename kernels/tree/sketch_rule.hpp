// The histograms of Ben-Haim and Tom-Tov, "A streaming parallel decision tree algorithm", called
// sketches here: a bounded list of centroids, in which the two closest become one.
//
// Two things are added. A centroid carries a row's other sums along with its weight. And one that
// holds a single value is known to be a point, so that sums over few distinct values are exact.
#pragma once

#include "core/rule.hpp"

namespace tessera::kernels::tree {

struct Mass {
  double weight = 0, total = 0, rows = 0;

  TESSERA_RULE void add(const Mass& other, double share = 1) {
    weight += share * other.weight;
    total += share * other.total;
    rows += share * other.rows;
  }
};

struct Centroid {
  double value;
  Mass mass;
  bool is_point;
  float clearance = 0;  // in a sketch's first: no two of its centroids are closer
};

// A view of at most `capacity` centroids, in order.
struct Sketch {
  Centroid* centroids;
  int& size;
  int capacity;

  TESSERA_RULE void update(const Centroid& added) const {
    int at = 0;
    for (int high = size; at < high;) {
      const int middle = (at + high) / 2;
      if (centroids[middle].value < added.value) {
        at = middle + 1;
      } else {
        high = middle;
      }
    }
    if (at < size && centroids[at].value == added.value) return absorb(centroids[at], added);
    if (size < capacity) {
      for (int i = size++; i > at; --i) centroids[i] = centroids[i - 1];
      centroids[at] = added;
      centroids[0].clearance = 0;
      return;
    }
    // Mostly the new one and a neighbour are the closest pair, which needs no search.
    const bool to_left = at == size || (at > 0 && added.value - centroids[at - 1].value <=
                                                      centroids[at].value - added.value);
    const int near = to_left ? at - 1 : at;
    const double gap = added.value - centroids[near].value;
    if ((to_left ? gap : -gap) < centroids[0].clearance) {
      absorb(centroids[near], added);
      return lower_clearance(centroids[0].clearance, near > 0 ? near - 1 : 0,
                             near + 1 < size ? near + 1 : near);
    }
    join_closest(added, at);
    lower_clearance(1e30, 0, size - 1);
  }

  TESSERA_RULE void merge(const Sketch& other) const {
    for (int i = 0; i < other.size; ++i) update(other.centroids[i]);
  }

  // Estimates the mass at or below `limit`. Half of a centroid lies on each side of it, thinning
  // out towards its neighbour.
  [[nodiscard]] TESSERA_RULE Mass sum(double limit) const {
    Mass below;
    int i = 0;
    for (; i + 1 < size && centroids[i + 1].value <= limit; ++i) below.add(centroids[i].mass);
    if (size == 0 || limit < centroids[i].value) return below;
    if (i + 1 == size) {
      below.add(centroids[i].mass);
      return below;
    }
    const Centroid& low = centroids[i];
    const Centroid& high = centroids[i + 1];
    const double t = (limit - low.value) / (high.value - low.value);
    below.add(low.mass, low.is_point ? 1 : 0.5 + t - t * t / 2);
    below.add(high.mass, high.is_point ? 0 : t * t / 2);
    return below;
  }

  // Writes the `parts` - 1 values that divide the weight evenly, by halving; or, if all centroids
  // are points, one after each. They may repeat.
  TESSERA_RULE void uniform(int parts, double* edges) const {
    bool exact = size <= parts;
    double all = 0;
    for (int i = 0; i < size; ++i) {
      exact = exact && centroids[i].is_point;
      all += centroids[i].mass.weight;
    }
    const auto own_share = [&](int i) {
      return (centroids[i].is_point ? 1 : 0.5) * centroids[i].mass.weight;
    };
    double before = 0;  // the weight of the centroids before i
    for (int part = 1, i = 0; part < parts; ++part) {
      if (exact) {
        edges[part - 1] = size == 0 ? 0 : edge_after(part <= size ? part - 1 : size - 1);
        continue;
      }
      const double wanted = all * part / parts;
      while (i + 1 < size && before + centroids[i].mass.weight + own_share(i + 1) <= wanted)
        before += centroids[i++].mass.weight;
      edges[part - 1] = edge_after(i);
      if (i + 1 == size) continue;
      const double low = centroids[i].is_point ? 0 : centroids[i].mass.weight;
      const double high = centroids[i + 1].is_point ? 0 : centroids[i + 1].mass.weight;
      const double rest = wanted - before - own_share(i);
      if (rest >= (low + high) / 2) {
        edges[part - 1] = edge_after(i + 1);
        continue;
      }
      double t = 0;
      for (double step = 0.5; step > 1e-4; step /= 2) {
        const double next = t + step;
        t = low * next + (high - low) * next * next / 2 <= rest ? next : t;
      }
      edges[part - 1] += t * (centroids[i + 1].value - centroids[i].value);
    }
  }

 private:
  // No row lies between two points, so a threshold at the first moves midway to the second.
  [[nodiscard]] TESSERA_RULE double edge_after(int i) const {
    const double own = centroids[i].value;
    if (i + 1 == size || !centroids[i].is_point || !centroids[i + 1].is_point) return own;
    const double middle = own / 2 + centroids[i + 1].value / 2;
    return middle < centroids[i + 1].value ? middle : own;
  }

  TESSERA_RULE void lower_clearance(float bound, int first, int last) const {
    for (int i = first; i < last; ++i) {
      const double gap = centroids[i + 1].value - centroids[i].value;
      if (gap < bound) bound = gap < 1e-30 ? 0 : static_cast<float>(gap * (1 - 0x1p-20));
    }
    centroids[0].clearance = bound;
  }

  // The closest pair, as the list would be with the new one at its place.
  TESSERA_RULE void join_closest(const Centroid& added, int at) const {
    const auto value = [&](int i) {
      return i == at ? added.value : centroids[i < at ? i : i - 1].value;
    };
    int pair = 0;
    double least = value(1) - value(0);
    for (int i = 1; i < size; ++i) {
      const double gap = value(i + 1) - value(i);
      pair = gap < least ? i : pair;
      least = gap < least ? gap : least;
    }
    if (pair == at || pair + 1 == at) return absorb(centroids[pair], added);
    if (pair < at) {
      absorb(centroids[pair], centroids[pair + 1]);
      for (int i = pair + 1; i < at - 1; ++i) centroids[i] = centroids[i + 1];
      centroids[at - 1] = added;
    } else {
      absorb(centroids[pair], centroids[pair - 1]);
      for (int i = pair - 1; i > at; --i) centroids[i] = centroids[i - 1];
      centroids[at] = added;
    }
  }

  static TESSERA_RULE void absorb(Centroid& into, const Centroid& other) {
    into.is_point = into.is_point && other.is_point && into.value == other.value;
    into.mass.add(other.mass);
    into.value += (other.value - into.value) * (other.mass.weight / into.mass.weight);
  }
};

}  // namespace tessera::kernels::tree
