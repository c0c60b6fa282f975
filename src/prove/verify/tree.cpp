#include "prove/verify/tree.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "store/damage.hpp"

namespace tessera::prove::verify {

void TreeState::fields(Archive& a) {
  a("levels", levels)("width", width)("depth", depth)("evaluated", evaluated)("leaves", leaves);
  a("undecided", undecided)("hashes", hashes)("work", work);
}

std::uint64_t TreeState::open() const {
  return std::transform_reduce(levels.begin(), levels.end(), std::uint64_t{0}, std::plus(),
                               [](const Level& level) { return level.open; });
}

void Tree::plant(Words own, std::size_t width, std::uint64_t count) {
  state_.levels = {{count}};
  state_.width = width;
  state_.depth = state_.undecided = 0;
  levels_.clear();
  levels_.push_back(std::move(own));
}

// Ids are spread evenly, so a share of their range has about that share of a level's rows.
Words Tree::begin_round(std::uint64_t size, bool fills) {
  std::vector<TreeState::Level>& levels = state_.levels;
  while (levels.back().open == 0) levels.pop_back();
  while (fills && levels.size() > 1 && levels.back().open < size / 2) {
    const std::size_t upper = levels.size() - 2;
    levels[upper] = {levels[upper].open + levels.back().open, 0};
    levels.pop_back();
    Words& rows = levels_[upper];
    Words moved = std::move(levels_[upper + 1]);
    if (rows.size() < moved.size()) std::swap(rows, moved);
    rows.insert(rows.end(), moved.begin(), moved.end());
    // Earlier rounds have taken the low ids of the upper level, so all are drawn again.
    for (std::size_t at = 0; at < rows.size(); at += state_.width) {
      rows[at + BoxWord::depth] = upper;
      rows[at + BoxWord::id] = mixed(rows[at + BoxWord::id], upper);
    }
  }
  state_.depth = levels.size() - 1;
  TreeState::Level& level = levels.back();
  level.last_id = level.open <= size
                      ? UINT64_MAX
                      : level.last_id + (UINT64_MAX - level.last_id) / level.open * size;
  levels.emplace_back();
  levels_.resize(levels.size());
  return take_round();
}

Words Tree::take_round() {
  store::expect(state_.depth + 1 < levels_.size());
  Words& level = levels_[state_.depth];
  const std::uint64_t last_id = state_.levels[state_.depth].last_id;
  if (last_id == UINT64_MAX) return std::exchange(level, {});
  const auto width = static_cast<std::ptrdiff_t>(state_.width);
  Words taken;
  taken.reserve(level.size());
  auto end = level.end();
  for (auto row = level.begin(); row < end;) {
    if (row[BoxWord::id] > last_id) {
      row += width;
      continue;
    }
    taken.insert(taken.end(), row, row + width);
    end -= width;
    if (row < end) std::copy_n(end, width, row);
  }
  level.erase(end, level.end());
  return taken;
}

void Tree::add(const Words& children) {
  Words& next = levels_[state_.depth + 1];
  next.insert(next.end(), children.begin(), children.end());
}

Words Tree::save(Words rows) const {
  for (const Words& level : levels_) rows.insert(rows.end(), level.begin(), level.end());
  return rows;
}

Words Tree::restore(Cluster& cluster, const Words& rows, std::uint64_t probes) {
  store::expect(state_.width >= BoxWord::ends && rows.size() % state_.width == 0);
  levels_.assign(state_.levels.size(), {});
  Words counts(levels_.size() + 1), found;
  const Boxes all = view(rows);
  for (std::size_t place = 0; place < all.size(); ++place) {
    const std::uint64_t depth = all[place][BoxWord::depth];
    const bool is_probe = depth == probe_depth;
    store::expect((is_probe || depth < levels_.size()) && !std::isnan(all[place].miss()));
    ++counts[is_probe ? levels_.size() : depth];
    all.copy(place, is_probe ? found : levels_[depth]);
  }
  cluster.all_reduce(host_view(counts), Reduction::sum);
  store::expect(counts.back() == probes, "it lacks some of its boxes");
  for (std::size_t depth = 0; depth < levels_.size(); ++depth)
    store::expect(counts[depth] == state_.levels[depth].open, "it lacks some of its boxes");
  return found;
}

}  // namespace tessera::prove::verify
