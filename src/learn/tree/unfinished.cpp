#include "learn/tree/unfinished.hpp"

#include <numeric>

#include "jobs/job.hpp"
#include "store/damage.hpp"

namespace tessera::tree {

TreeBuilder UnfinishedTrees::with_roots(std::size_t count) const {
  TreeBuilder made = empty_;
  made.begin_trees(0, std::vector<Sum>(count * made.scale().sums.width()));
  return made;
}

void UnfinishedTrees::load(std::span<const store::Location> shards, int first,
                           const std::function<bool(int)>& is_own) {
  for (const store::Location& place : shards) {
    const store::Reader shard(place, shard_format);
    if (!shard.has("nodes")) continue;
    std::vector<std::uint64_t> numbers;
    if (shard.has("tree_numbers"))
      numbers = shard.rows("tree_numbers", 0, shard.shape("tree_numbers").rows);
    const auto is_wanted = [&](std::uint64_t number) {
      return std::cmp_greater_equal(number, first) && number < INT32_MAX &&
             is_own(static_cast<int>(number));
    };
    if (!numbers.empty() && std::ranges::none_of(numbers, is_wanted)) continue;
    TreeBuilder saved = empty_;
    saved.load(shard);
    // Those of Tessera 0.1.0 have no numbers, and follow one another.
    if (numbers.empty()) {
      numbers.resize(saved.roots());
      std::iota(numbers.begin(), numbers.end(), first);
    }
    store::expect(std::ssize(numbers) == saved.roots());
    for (int root = 0; root < saved.roots(); ++root) {
      if (is_wanted(numbers[root]))
        waiting_.emplace(static_cast<int>(numbers[root]), with_roots(1))
            .first->second.graft(0, saved, root);
    }
  }
}

void UnfinishedTrees::hand_over(TreeBuilder& builder, int first) {
  for (int root = 0; root < builder.roots(); ++root) {
    if (const auto tree = waiting_.extract(first + root)) builder.graft(root, tree.mapped(), 0);
  }
}

void UnfinishedTrees::save(store::Writer& shard, const TreeBuilder* growing, int first) const {
  std::vector<std::uint64_t> numbers(growing == nullptr ? 0 : growing->roots());
  std::iota(numbers.begin(), numbers.end(), first);
  if (waiting_.empty()) {
    if (growing == nullptr) return;
    growing->save(shard);
  } else {
    TreeBuilder all = with_roots(numbers.size() + waiting_.size());
    for (int root = 0; growing != nullptr && root < growing->roots(); ++root)
      all.graft(root, *growing, root);
    for (const auto& [number, tree] : waiting_) {
      all.graft(static_cast<int>(numbers.size()), tree, 0);
      numbers.push_back(number);
    }
    all.save(shard);
  }
  shard.add_table("tree_numbers", 1, store::Element::uint64);
  shard.append("tree_numbers", numbers);
}

std::size_t UnfinishedTrees::searched_nodes() const {
  std::size_t count = 0;
  for (const auto& entry : waiting_) count += entry.second.searched_nodes();
  return count;
}

}  // namespace tessera::tree
