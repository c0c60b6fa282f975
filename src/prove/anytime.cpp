#include "prove/anytime.hpp"

#include <algorithm>
#include <cmath>

namespace tessera::prove {
namespace {

// These bound the size of a checkpoint's manifest.
constexpr std::size_t max_slices = 256, max_moments = 256;

// Returns the item, other than the first and the last, whose neighbours are closest by `distance`.
template <class Item, class Distance>
auto most_crowded(std::vector<Item>& items, const Distance& distance) {
  auto found = items.begin() + 1;
  for (auto item = found; item + 1 != items.end(); ++item) {
    if (distance(item[-1], item[1]) < distance(found[-1], found[1])) found = item;
  }
  return found;
}

}  // namespace

void Anytime::fields(Archive& a) {
  a.at("bounds").tuple(bounds_.lo, bounds_.hi);
  a("history", history_)("best", best_)("current", current_)("rest", rest_);
}

// The history keeps its moments evenly spread over both time and the gap's logarithm.
void Anytime::tighten(Enclosed share, double seconds) {
  bounds_ = intersect(bounds_, share);
  history_.push_back({seconds, bounds_});
  if (history_.size() <= max_moments) return;
  const auto bits = [](const Moment& one) {
    return -std::log2(one.share.hi - one.share.lo + 1e-300);
  };
  history_.erase(most_crowded(history_, [&](const Moment& before, const Moment& after) {
    return (after.seconds - before.seconds) / seconds +
           (bits(after) - bits(before)) / (bits(history_.back()) + 1);
  }));
}

Enclosed Anytime::sum_of(const std::vector<Slice>& slices) {
  Enclosed sum{0, 0};
  for (const Slice& slice : slices) sum = sum + slice.share;
  return sum;
}

void Anytime::begin_sweep(const Tally& regions, const Domain& domain) {
  current_.clear();
  rest_ = regions;
  if (best_.empty()) best_ = {{Keys::all, regions.share_of_set(domain)}};
}

Enclosed Anytime::add_slice(std::uint64_t end, Enclosed share, const Tally& regions,
                            const Domain& domain) {
  current_.push_back({end, share});
  if (current_.size() > max_slices) {
    const auto joined = most_crowded(
        current_, [](const Slice& before, const Slice& after) { return after.end - before.end; });
    joined[1].share = joined[1].share + joined->share;
    current_.erase(joined);
  }
  rest_ -= regions;
  const auto offer = [&](const std::vector<Slice>& others) {
    std::vector<Slice> all = current_;
    all.insert(all.end(), others.begin(), others.end());
    if (sum_of(all).hi - sum_of(all).lo < sum_of(best_).hi - sum_of(best_).lo)
      best_ = std::move(all);
  };
  if (const auto same = std::ranges::find(best_, end, &Slice::end); same != best_.end())
    offer({same + 1, best_.end()});
  if (end < Keys::all) offer({{Keys::all, rest_.share_of_set(domain)}});
  return sum_of(best_);
}

std::uint64_t Anytime::aligned_end(Keys wanted, std::uint64_t limit) const {
  const std::uint64_t slack = (wanted.end - wanted.first) / 2;
  std::uint64_t found = 0;
  for (const Slice& slice : best_) {
    if (slice.end > wanted.first && slice.end <= limit &&
        (slice.end <= wanted.end || (found == 0 && slice.end <= wanted.end + slack)))
      found = slice.end;
  }
  return found == 0 || wanted.end == limit ? wanted.end : found;
}

Chart Anytime::chart() const {
  if (history_.empty()) return {};
  const double last = history_.back().seconds;
  const auto [unit, unit_name] = last > 7200  ? std::pair(3600.0, "hours")
                                 : last > 300 ? std::pair(60.0, "minutes")
                                              : std::pair(1.0, "seconds");
  Chart::Series gap, lower{"lower bound", {}}, upper{"upper bound", {}};
  for (const Moment& moment : history_) {
    const double time = moment.seconds / unit, width = moment.share.hi - moment.share.lo;
    if (width > 0) gap.points.push_back({time, std::log10(width)});
    // The first bounds would dwarf all the others.
    if (moment.seconds < last / 20) continue;
    lower.points.push_back({time, moment.share.lo});
    upper.points.push_back({time, moment.share.hi});
  }
  return {"The gap between the bounds",
          std::string(unit_name) + " of search",
          {{"gap, as a fraction of the domain", {gap}, true}, {"set's fraction", {lower, upper}}}};
}

}  // namespace tessera::prove
