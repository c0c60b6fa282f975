// Rows' weights and targets as integers, so that their sums are exact.
#pragma once

#include "datasets/target.hpp"
#include "learn/tree/parameters.hpp"

namespace tessera::tree {

struct Scale {
  // The heaviest weight sets the unit of weights, so that only their ratios matter. `headroom` is
  // the factor by which later rows may exceed the profile's.
  Scale(const datasets::Target& target, const datasets::Column& label,
        const datasets::Profile& profile, const Parameters& given, double headroom);

  // Returns the row's weight times its class's, in the units of a term.
  [[nodiscard]] double weight_of(double truth, double weight) const;
  // For rows that are not only counted. Returns nothing if the row is out of range. `weight` is the
  // row's own, above 0.
  [[nodiscard]] std::optional<kernel::Term> term(double truth, double weight) const;

  // Makes `bare` give the bits of a float: the target's distance from `origin`, in units of `span`.
  // An outlier then costs the other targets no precision.
  void keep_bare_as_floats(const datasets::Target& target, double origin);
  // A target without its weight, which is how boosting keeps it.
  [[nodiscard]] std::int32_t bare(double truth) const;

  // Throws InputError if the rounding of the targets would hide their usual differences, and
  // returns a notice if it is coarse beside them.
  [[nodiscard]] std::string check_rounding(const datasets::Profile& profile, bool is_bare) const;

  // These take a node's sums.
  [[nodiscard]] double mean(const Sum* node, kernel::ValueBounds bounds = {}) const {
    return centre +
           bounds.clamp(static_cast<double>(node[1]) / (static_cast<double>(node[0]) + l2)) *
               full_weight * unit;
  }
  [[nodiscard]] double weight(const Sum* node) const {
    return static_cast<double>(sums.weight(kernel::Stored{node}));
  }
  [[nodiscard]] Sum rows(const Sum* node) const { return sums.rows(kernel::Stored{node}); }

  kernel::Sums sums;
  std::vector<double> class_weights;
  double full_weight = 1;  // a term's weight at its greatest
  double weight_unit = 1;
  double centre = 0, unit = 1;  // of the targets
  // These two are known once all rows are in. In boosting, the variance is that of a row's
  // gradient, over its Hessian.
  double mean_weight = 1, variance = 0;
  double l2 = 0;  // in boosting, where a weight is a Hessian and a target a step

  struct Floats {
    double origin, span;
  };
  std::optional<Floats> floats;  // if bare targets are floats
};

}  // namespace tessera::tree
