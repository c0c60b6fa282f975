#include "prove/base.hpp"

#include <climits>
#include <utility>
#include "kernels/sivia/region.hpp"
#include "prove/paving.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

std::uint32_t key_of(std::span<const std::uint64_t> box, int status) {
  return hash_of(box, static_cast<kernels::BoxStatus>(status)) >> 32U;
}

kernels::RegionWords words_after(std::span<const std::uint64_t> box) {
  return {box.data() + box.size()};
}

template <class Vector>
void append_box(Vector& to, std::span<const std::uint64_t> box) {
  to.insert(to.end(), box.begin(), box.end());
}

std::string base_table(int status) { return std::string("base-") + status_names.at(status); }

}  // namespace

BasePaving::BasePaving(std::size_t variables, Weighing weighing, int deepest, std::size_t memory)
    : variables_(variables),
      width_(kernels::region_width(static_cast<int>(variables), weighing != Weighing::depth)),
      weighing_(weighing),
      deepest_(deepest),
      memory_(memory / 8),
      closed_(kernels::leaf_statuses, &memory_),
      closed_keys_(kernels::leaf_statuses, &memory_),
      regions_(&memory_),
      orders_(&memory_) {}

// The regions lie far apart, so each is fetched into the cache well before its turn.
template <class Visit>
void BasePaving::visit_regions(Keys keys, int below_level, const Visit& visit) const {
  constexpr std::size_t ahead = 16;
  std::array<std::size_t, 4096> found{};
  for (std::size_t region = orders_.size(); region > 0;) {
    std::size_t count = 0;
    for (; region > 0 && count < found.size(); --region) {
      const std::uint64_t order = orders_[region - 1];
      found[count] = region - 1;
      count += keys.holds(order % Keys::all) && order < Keys::all * below_level ? 1 : 0;
    }
    for (std::size_t k = 0; k < count; ++k) {
      const std::uint64_t* later = &regions_[found[std::min(k + ahead, count - 1)] * width_];
      __builtin_prefetch(later);
      __builtin_prefetch(later + width_ - 1);
      visit(found[k]);
    }
  }
}

void BasePaving::add(const kernels::Leaves& leaves) {
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    append_box(closed_.at(status), leaves.at(status));
    for (std::size_t at = 0; at < leaves.at(status).size(); at += variables_)
      closed_keys_.at(status).push_back(key_of(leaves.at(status).subspan(at, variables_), status));
  }
  // A paving that has come this far is likely to fill up, and growing would copy it several times.
  if (regions_.size() > base_words / 8) regions_.reserve(base_words * 3 / 2);
  append_box(regions_, leaves[kernels::kept_regions]);
  while (orders_.size() * width_ < regions_.size()) {
    const auto box = box_at(orders_.size());
    orders_.push_back(Keys::all * words_after(box).level() +
                      key_of(box, static_cast<int>(kernels::BoxStatus::boundary)));
  }
}

void BasePaving::clear() {
  for (Words& words : closed_) words.clear();
  for (Words& words : closed_keys_) words.clear();
  regions_.clear();
  orders_.clear();
}

// It does what a frontier does with a box that it splits.
void BasePaving::split(std::span<const std::uint64_t> box, int deepest, bool shows, Start& start,
                       kernels::Cells& pending) const {
  const kernels::RegionWords region = words_after(box);
  start.split.add_region(box, weighing_);
  const int peels =
      region.peel_count() == 0 ? 0 : std::min(region.peel_count(), deepest - depth_of(box));
  std::array<std::uint64_t, kernels::max_variables + 1> row{};
  const std::span part(row.data(), variables_);
  row.at(variables_) = region.held();
  const auto fill = [&](const auto& code_of) {
    for (std::size_t i = 0; i < variables_; ++i)
      part[i] = code_of(static_cast<std::int64_t>(box[i]), static_cast<int>(i));
  };
  for (int k = 0; k < peels; ++k) {
    fill([&](std::int64_t code, int side) { return region.peels().removed(code, side, k); });
    start.peeled.add_outer(part);
    if (shows) append_box(start.shown[static_cast<int>(kernels::BoxStatus::outer)], part);
  }
  fill([&](std::int64_t code, int side) { return region.peels().kept(code, side, peels); });
  if (peels > 0) {
    start.peeled.add_spared(2 * peels - 1);
  } else {
    const std::uint64_t quarter = kernels::half_width(box[region.side()]) / 2;
    part[region.side()] -= quarter;
    append_box(pending, std::span(row).first(variables_ + 1));
    part[region.side()] += 2 * quarter;
  }
  append_box(pending, std::span(row).first(variables_ + 1));
}

BasePaving::Start BasePaving::take(const Selection& selection, kernels::Cells& pending) {
  Start start{{}, Tally(deepest_), Tally(), Tally(deepest_)};
  // It goes backward, so the last region is never one that is still to come.
  visit_regions(selection.keys, selection.level, [&](std::size_t region) {
    split(box_at(region), selection.depth, true, start, pending);
    orders_[region] = orders_.back();
    orders_.pop_back();
    if (region < orders_.size())
      std::copy_n(&regions_[orders_.size() * width_], width_, &regions_[region * width_]);
    regions_.resize(orders_.size() * width_);
  });
  add(start.leaves());
  start.shown = {};
  return start;
}

BasePaving::Start BasePaving::start(const Selection& selection, kernels::Cells& pending) const {
  Start start{{}, Tally(deepest_), Tally(deepest_), Tally(deepest_)};
  const bool shows = selection.deepest_shown >= 0;
  visit_regions(selection.keys, INT_MAX, [&](std::size_t region) {
    const auto box = box_at(region);
    if (orders_[region] < Keys::all * selection.level && depth_of(box) < selection.depth)
      return split(box, selection.depth, shows, start, pending);
    start.left.add_region(box, weighing_);
    if (shows && depth_of(box) <= selection.deepest_shown)
      append_box(start.shown[static_cast<int>(kernels::BoxStatus::boundary)], box);
  });
  for (int status = 0; shows && status < kernels::leaf_statuses; ++status) {
    const Words& keys = closed_keys_.at(status);
    for (std::size_t leaf = 0; leaf < keys.size(); ++leaf) {
      const std::span box(&closed_.at(status)[leaf * variables_], variables_);
      if (selection.keys.holds(keys[leaf]) && depth_of(box) <= selection.deepest_shown)
        append_box(start.shown.at(status), box);
    }
  }
  return start;
}

Tally BasePaving::regions_in(Keys keys) const {
  kernels::Cells none;
  return start({keys}, none).left;
}

int BasePaving::lowest_level() const {
  return orders_.empty() ? INT_MAX : static_cast<int>(std::ranges::min(orders_) / Keys::all);
}

void BasePaving::save(store::Writer& shard) const {
  if (regions_.empty() && std::ranges::all_of(closed_, &Words::empty)) return;
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    shard.add_table(base_table(status), variables_, store::Element::uint64);
    shard.append(base_table(status), closed_.at(status));
  }
  shard.add_table("regions", width_, store::Element::uint64);
  shard.append("regions", regions_);
}

void BasePaving::load(const store::Reader& shard) {
  if (!shard.has("regions")) return;
  constexpr std::uint64_t block = 1 << 14;
  for (int kind = 0; kind < kernels::kept_kinds; ++kind) {
    const bool is_regions = kind == kernels::kept_regions;
    const std::string table = is_regions ? "regions" : base_table(kind);
    const store::TableShape shape = shard.shape(table);
    store::expect(shape.columns == (is_regions ? width_ : variables_));
    for (std::uint64_t first = 0; first < shape.rows; first += block) {
      kernels::Cells rows = shard.rows(table, first, std::min(block, shape.rows - first));
      for (std::size_t at = 0; at < rows.size(); at += shape.columns)
        store::expect(can_hold({&rows[at], variables_}, is_regions),
                      "it holds a box that is none of this job's");
      kernels::Leaves leaves;
      leaves.at(kind) = rows;
      add(leaves);
    }
  }
}

bool BasePaving::can_hold(std::span<const std::uint64_t> box, bool is_region) const {
  const auto is_code = [](std::uint64_t code) {
    return code > 0 && code < 2 * kernels::whole_side;
  };
  if (!std::ranges::all_of(box, is_code) || depth_of(box) > deepest_) return false;
  return !is_region ||
         (depth_of(box) < deepest_ && std::cmp_less(words_after(box).side(), variables_) &&
          words_after(box).peel_count() <= kernels::max_peels);
}

}  // namespace tessera::prove
