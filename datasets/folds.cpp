#include "datasets/folds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/require.hpp"
#include "core/text.hpp"

namespace tessera::datasets {
namespace {

constexpr int blocks_of_a_single_split = 5;
constexpr std::size_t max_balanced_classes = 20;

// Rows with equal values keep their order.
void sort_by(std::vector<std::uint64_t>& rows, std::span<const double> values) {
  std::ranges::stable_sort(rows, {}, [&](std::uint64_t row) { return values[row]; });
}

// The runs of sorted rows that have one value.
std::vector<std::span<const std::uint64_t>> equal_runs(std::span<const std::uint64_t> rows,
                                                       std::span<const double> values) {
  std::vector<std::span<const std::uint64_t>> runs;
  for (std::size_t first = 0, end = 0; first < rows.size(); first = end) {
    while (end < rows.size() && values[rows[end]] == values[rows[first]]) ++end;
    runs.push_back(rows.subspan(first, end - first));
  }
  return runs;
}

template <class T>
std::vector<T> shuffled(const std::vector<T>& items, std::uint64_t seed) {
  const Permutation order({seed}, Purpose::partition, 1, items.size());
  std::vector<T> mixed(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) mixed[i] = items[order(i)];
  return mixed;
}

}  // namespace

Folds::Folds(const Plan& plan, std::span<const double> labels, std::span<const double> keys)
    : plan_(plan),
      block_count_(plan.count == 1 ? blocks_of_a_single_split
                                   : plan.count + (plan.kind == Kind::by_time ? 1 : 0)),
      blocks_(labels.size(), -1) {
  const Partition partition(plan.seed, labels.size(), {plan.holdout});
  Rows rows;
  for (std::uint64_t row = 0; row < labels.size(); ++row) {
    if (!std::isnan(labels[row]) && partition(row) == Part::training) rows.push_back(row);
  }
  require(std::ssize(rows) >= block_count_,
          fmt::format("{} with a label cannot fill {}", counted(rows.size(), "row"),
                      counted(block_count_, "fold")));
  switch (plan.kind) {
    case Kind::stratified: stratify(std::move(rows), labels); break;
    case Kind::by_group: keep_groups_whole(std::move(rows), labels, keys); break;
    case Kind::by_time: cut_in_order(std::move(rows), keys); break;
  }
  if (plan.needs_both_classes) require_both_classes(labels);
}

void Folds::require_both_classes(std::span<const double> labels) const {
  std::map<double, std::set<int>> blocks_with;
  for (std::size_t row = 0; row < labels.size() && blocks_with.size() <= 2; ++row) {
    if (blocks_[row] < 0) continue;
    std::set<int>& own = blocks_with[labels[row]];
    if (blocks_[row] >= block_count_ - plan_.count) own.insert(blocks_[row]);
  }
  for (const auto& [label, blocks] : blocks_with)
    require(blocks_with.size() != 2 || std::ssize(blocks) == plan_.count,
            fmt::format("one class has rows in only {} of the {}, so the others cannot rank the "
                        "settings; lower --folds, or give --metric log-loss",
                        blocks.size(), counted(plan_.count, "fold")));
}

void Folds::line_up(const std::vector<std::span<const std::uint64_t>>& runs) {
  for (const std::span<const std::uint64_t> run : runs) {
    lined_up_.insert(lined_up_.end(), run.begin(), run.end());
    ends_.push_back(lined_up_.size());
  }
}

// Dealing the rows out in the order of their labels balances classes and amounts alike.
void Folds::stratify(Rows rows, std::span<const double> labels) {
  rows = shuffled(rows, plan_.seed);
  sort_by(rows, labels);
  for (std::size_t i = 0; i < rows.size(); ++i)
    blocks_[rows[i]] = static_cast<std::int16_t>(i % block_count_);
}

// The largest groups go first, each to the fold that has the least share of its classes so far.
void Folds::keep_groups_whole(Rows rows, std::span<const double> labels,
                              std::span<const double> groups) {
  std::map<double, double> totals;
  for (std::size_t i = 0; i < rows.size() && totals.size() <= max_balanced_classes; ++i)
    ++totals[labels[rows[i]]];
  const bool has_classes = totals.size() <= max_balanced_classes;
  if (!has_classes) totals = {{0, static_cast<double>(rows.size())}};

  sort_by(rows, groups);
  auto members = shuffled(equal_runs(rows, groups), plan_.seed);
  require(std::ssize(members) >= block_count_,
          fmt::format("--group has {}, which cannot fill {}; lower --folds",
                      counted(members.size(), "value"), counted(block_count_, "fold")));
  line_up(shuffled(members, plan_.seed + 1));
  std::ranges::stable_sort(members, std::greater(), &std::span<const std::uint64_t>::size);
  std::vector<std::map<double, double>> shares(block_count_);
  std::vector<std::size_t> sizes(block_count_);
  for (const std::span<const std::uint64_t> group : members) {
    std::map<double, double> own;
    for (const std::uint64_t row : group) ++own[has_classes ? labels[row] : 0];
    for (auto& [label, share] : own) share /= totals[label];
    std::vector<std::pair<double, std::size_t>> costs;
    for (int block = 0; block < block_count_; ++block) {
      double overlap = 0;
      for (const auto& [label, share] : own) overlap += share * shares[block][label];
      costs.emplace_back(overlap, sizes[block]);
    }
    const auto block = static_cast<std::int16_t>(std::ranges::min_element(costs) - costs.begin());
    for (const auto& [label, share] : own) shares[block][label] += share;
    sizes[block] += group.size();
    for (const std::uint64_t row : group) blocks_[row] = block;
  }
}

// The blocks are of about equal size, and rows of one time stay together.
void Folds::cut_in_order(Rows rows, std::span<const double> times) {
  sort_by(rows, times);
  const auto moments = equal_runs(rows, times);
  require(std::ssize(moments) >= block_count_,
          fmt::format("--order-by has {}, and these folds need {}; lower --folds",
                      counted(moments.size(), "value"), block_count_));
  line_up({moments.rbegin(), moments.rend()});
  std::int64_t block = -1;
  for (std::int64_t i = 0; i < std::ssize(moments); ++i) {
    const std::int64_t middle = moments[i].data() - rows.data() + std::ssize(moments[i]) / 2;
    const std::int64_t fitting = middle * block_count_ / std::ssize(rows);
    const bool is_due = fitting > block || std::ssize(moments) - i < block_count_ - block;
    if (is_due) ++block;
    for (const std::uint64_t row : moments[i]) blocks_[row] = static_cast<std::int16_t>(block);
  }
}

FoldParts Folds::parts(int fold) const {
  const int own = fold < 0 ? block_count_ : block_count_ - plan_.count + fold;
  auto made = std::make_shared<Fold>(std::vector<Part>(blocks_.size()));
  std::ranges::transform(blocks_, made->parts.begin(), [&](int block) {
    const bool is_unused = block < 0 || (plan_.kind == Kind::by_time && block > own);
    return is_unused ? Part::unused : block == own ? Part::holdout : Part::training;
  });
  made->has_own_order = plan_.holdout > 0;
  if (lined_up_.empty()) return made;
  made->places.resize(blocks_.size());
  const auto all = static_cast<double>(std::ranges::count(made->parts, Part::training));
  std::uint64_t first = 0, before = 0;
  for (const std::uint64_t end : ends_) {
    const bool trains = made->parts[lined_up_[first]] == Part::training;
    for (const auto place = static_cast<float>(static_cast<double>(before) / all); first < end;
         ++first) {
      made->places[lined_up_[first]] = place;
      before += trains ? 1 : 0;
    }
  }
  return made;
}

}  // namespace tessera::datasets
