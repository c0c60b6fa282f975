// Interval constants within sums. Ibex takes an equality to hold where it does for some value of
// them, as in f = 1 + [-0.1, 0.1], so a formula keeps track of the ends that they add up to.
#include <algorithm>

#include "ir/formula.hpp"

namespace tessera {

Formula::Id Formula::interval(Enclosed lower, Enclosed upper, std::array<Id, 2> ends) {
  const Id id = constant({lower.lo, upper.hi});
  if (lower.lo < upper.hi) bands_[id] = {-1, lower, upper, {id}, ends};
  return id;
}

std::optional<Formula::Band> Formula::band_of(Id id) const {
  const auto found = bands_.find(id);
  return found == bands_.end() ? std::nullopt : std::optional(found->second);
}

bool Formula::take_as_tolerance(const Band& band) {
  return std::ranges::all_of(band.intervals, [&](Id id) { return tolerances_.insert(id).second; });
}

void Formula::add_bands(Id sum, Op op, Id a, Id b) {
  if (!bands_.contains(a) && !bands_.contains(b)) return;
  const Band x = op == Op::negate ? Band{} : band_of(a).value_or(Band{a});
  const Band y = band_of(b).value_or(Band{b});
  const bool adds = op == Op::add;
  const Id rest = y.rest < 0    ? x.rest
                  : x.rest >= 0 ? apply(op, x.rest, y.rest)
                  : adds        ? y.rest
                                : apply(Op::negate, y.rest);
  bands_[sum] = adds ? Band{rest, x.lower + y.lower, x.upper + y.upper}
                     : Band{rest, x.lower - y.upper, x.upper - y.lower};
  std::vector<Id>& intervals = bands_[sum].intervals = x.intervals;
  for (const Id id : y.intervals) {
    if (std::ranges::count(intervals, id) < 2) intervals.push_back(id);
  }
}

void Formula::scale_band(Id product, Id a, Id factor, bool divides) {
  const auto band = band_of(a);
  const auto value = value_of(factor);
  if (!band || !value || bands_.contains(factor) || has_zero(*value)) return;
  const auto scaled = [&, by = *value](Enclosed end) { return divides ? end / by : end * by; };
  const Id rest = band->rest < 0 ? -1
                  : divides      ? divide(band->rest, factor)
                                 : apply(Op::multiply, band->rest, factor);
  bands_[product] = value->lo > 0 ? Band{rest, scaled(band->lower), scaled(band->upper)}
                                  : Band{rest, scaled(band->upper), scaled(band->lower)};
  bands_[product].intervals = band->intervals;
}

}  // namespace tessera
