#include "learn/tree/scale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/text.hpp"
#include "learn/weights.hpp"

namespace tessera::tree {
namespace {

constexpr double greatest_target = 0x1p30;

double power_of_two_above(double x) {
  int exponent = 0;
  std::frexp(x, &exponent);
  return std::ldexp(1.0, exponent);
}

}  // namespace

Scale::Scale(const datasets::Target& target, const datasets::Column& label,
             const datasets::Profile& profile, const Parameters& given, double headroom)
    : sums{static_cast<int>(target.classes.size()),
           !given.reading.weights.empty() || !given.class_weights.empty()},
      class_weights(weights_of_classes(target, label, profile, given.class_weights)) {
  if (sums.weighted) {
    const auto [least, most] =
        class_weights.empty() ? std::ranges::minmax({1.0}) : std::ranges::minmax(class_weights);
    const double heaviest = (!given.reading.weights.empty() ? profile.heaviest : 1) * most;
    // With the lightest weight as a power of two, their scale changes nothing, and weights such as
    // 1, 2 and 3 stay exact.
    const double lightest = (!given.reading.weights.empty() ? profile.lightest : 1) * least;
    const double base = given.reading.is_first_revision      ? 1
                        : std::isnormal(lightest / heaviest) ? lightest
                                                             : heaviest;
    full_weight = 0x1p30;
    weight_unit = base * power_of_two_above(heaviest / base * headroom) / full_weight;
  }
  if (!target.is_regression()) return;
  unit = power_of_two_above(std::max((target.most - target.least) * headroom, 0x1p-900)) /
         greatest_target;
  centre = std::round((target.least / 2 + target.most / 2) / unit) * unit;
}

double Scale::weight_of(double truth, double weight) const {
  if (truth >= 0 && truth < static_cast<double>(class_weights.size()))
    weight *= class_weights[static_cast<std::size_t>(truth)];
  return sums.weighted ? std::max(std::round(weight / weight_unit), 1.0) : 1;
}

void Scale::keep_bare_as_floats(const datasets::Target& target, double origin) {
  floats = {origin,
            power_of_two_above(std::max({target.most - origin, origin - target.least, 0x1p-900}))};
}

std::int32_t Scale::bare(double truth) const {
  if (floats)
    return std::bit_cast<std::int32_t>(static_cast<float>((truth - floats->origin) / floats->span));
  return static_cast<std::int32_t>(
      std::clamp(std::round((truth - centre) / unit), -greatest_target, greatest_target));
}

std::string Scale::check_rounding(const datasets::Profile& profile, bool is_bare) const {
  if (sums.classes > 0 || floats) return {};
  const std::vector<double> quartiles = quantile_edges(profile.label, 3);
  const double step =
      is_bare
          ? unit
          : unit * full_weight / weight_of(0, std::max(profile.lightest, profile.heaviest * 1e-6));
  if (quartiles.size() == 3 && 4 * unit > quartiles.back() - quartiles.front() &&
      profile.label.counts.size() > 20)
    throw InputError(fmt::format(
        "the labels run from {:g} to {:g}, beside which their usual differences round to nothing; "
        "if an extreme one stands for a gap, give it with --missing, or else take logarithms",
        profile.label.least, profile.label.most));
  if (quartiles.size() < 2 || 100 * step < quartiles.back() - quartiles.front()) return {};
  return fmt::format(
      "labels are rounded to steps of up to {:g}, as they run from {:g} to {:g}{}; if an extreme "
      "one stands for a gap, give it with --missing",
      step, profile.label.least, profile.label.most,
      sums.weighted && !is_bare ? " and their weights differ widely, so clip the heaviest" : "");
}

std::optional<kernel::Term> Scale::term(double truth, double weight) const {
  const double scaled = weight_of(truth, weight);
  const double value =
      sums.classes > 0 ? truth : std::round((truth - centre) / unit * (scaled / full_weight));
  if (!(scaled <= full_weight && std::abs(value) <= greatest_target)) return std::nullopt;
  return kernel::Term{static_cast<std::int32_t>(scaled), static_cast<std::int32_t>(value)};
}

}  // namespace tessera::tree
