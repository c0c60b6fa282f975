#include "learn/tree/builder.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <queue>

#include "core/random.hpp"
#include "store/damage.hpp"

namespace tessera::tree {
namespace {

constexpr std::size_t fixed_words = 16;  // of a node in a checkpoint
constexpr Sum next_bin_unit = 1 << 16;   // in the word that has the last bin

}  // namespace

TreeBuilder::TreeBuilder(const Settings& settings, const Scale& scale, const Binning& binning,
                         int picks)
    : settings_(settings),
      scale_(scale),
      binning_(binning),
      picks_(picks),
      columns_(picks > 0 ? binning.features().size() : 0) {
  std::iota(columns_.begin(), columns_.end(), 0);
}

void TreeBuilder::begin_trees(int first_tree, const std::vector<Sum>& root_sums) {
  const int width = scale_.sums.width();
  nodes_.clear();
  first_live_ = 0;
  for (roots_ = 0; roots_ < std::ssize(root_sums) / width; ++roots_) {
    const Sum* sums = &root_sums[std::size_t{1} * roots_ * width];
    nodes_.push_back({-1,
                      -1,
                      0,
                      settings_.streaming || growth().may_split(0, sums),
                      {sums, sums + width},
                      {},
                      {}});
    place_in_tree(roots_, first_tree);
  }
}

kernel::Growth TreeBuilder::growth() const {
  return {{scale_.sums, settings_.criterion_for(scale_.sums.classes == 0), settings_.min_leaf,
           scale_.l2, std::max(settings_.min_hessian / scale_.weight_unit, 1.0)},
          settings_.max_depth,
          settings_.given.min_gain,
          scale_.unit,
          scale_.weight_unit,
          scale_.full_weight,
          scale_.mean_weight,
          scale_.variance};
}

std::uint32_t TreeBuilder::root_key(int tree) const {
  return Random{settings_.seed}(Purpose::columns, 0, tree).v[0];
}

void TreeBuilder::place_in_tree(int number, int first_tree) {
  BuildNode& node = nodes_[number];
  if (node.parent < 0) {
    node.root = number;
    node.key = root_key(first_tree + number);
    return;
  }
  const BuildNode& parent = nodes_[node.parent];
  node.root = parent.root;
  node.key = settings_.kind == Kind::forest ? kernel::forest_key(parent.key, number - parent.left)
                                            : parent.key;
  node.bounds = bounds_of_side(number - parent.left, parent.split.feature, parent.bounds,
                               parent.sums.data(), parent.left_sums.data());
}

kernel::ValueBounds TreeBuilder::bounds_of_side(int side, int feature, kernel::ValueBounds bounds,
                                                const Sum* sums, const Sum* left_sums) const {
  const kernel::Monotonicity parents{bounds, binning_.features()[feature].direction};
  if (parents.direction == 0) return bounds;
  return kernel::SplitSides(growth().criteria, kernel::Stored{left_sums}, sums)
      .bounds(side, parents);
}

void TreeBuilder::graft(int root, const TreeBuilder& from, int its_root) {
  const std::uint32_t key = nodes_[root].key;
  nodes_[root] = from.nodes_[its_root];
  nodes_[root].root = root;
  nodes_[root].key = key;
  std::vector<std::pair<int, int>> copies{{root, its_root}};
  for (std::size_t i = 0; i < copies.size(); ++i) {
    const auto [own, theirs] = copies[i];
    const int left = from.nodes_[theirs].left;
    if (left < 0) continue;
    nodes_[own].left = static_cast<int>(nodes_.size());
    for (const int child : {left, left + 1}) {
      store::expect(from.nodes_[child].parent == theirs);
      copies.emplace_back(nodes_.size(), child);
      nodes_.emplace_back(from.nodes_[child]).parent = own;
      place_in_tree(copies.back().first, 0);
    }
  }
}

// Each draw is the next part of one shuffle.
void TreeBuilder::append_picks(int number, std::vector<int>& to) {
  const BuildNode& node = nodes_[number];
  const auto all = static_cast<std::uint32_t>(columns_.size());
  const std::uint32_t end = std::min<std::uint32_t>((node.draws + 1) * picks_, all);
  const auto exchange = [&](std::uint32_t i) {
    std::swap(columns_[i], columns_[kernel::exchanged_with(node.key, i, all)]);
  };
  for (std::uint32_t i = 0; i < end; ++i) exchange(i);
  to.insert(to.end(), columns_.begin() + end - picks_, columns_.begin() + end);
  for (std::uint32_t i = end; i-- > 0;) exchange(i);
}

std::size_t TreeBuilder::searched_nodes() const {
  return std::ranges::count(nodes_, false, &BuildNode::open);
}

// A node that is still open counts as a leaf. Once none of the chosen splits has such a child, this
// is the tree that splitting the best leaf again and again gives.
std::vector<bool> TreeBuilder::splits() const {
  std::vector<bool> chosen(nodes_.size());
  if (settings_.max_leaves == 0) {
    for (std::size_t i = 0; i < nodes_.size(); ++i) chosen[i] = nodes_[i].split.feature >= 0;
    return chosen;
  }
  for (int root = 0; root < roots_; ++root) {
    // Ties go to the leaf that was made first.
    std::priority_queue<std::tuple<double, int, int>> best;
    int made = 0;
    const auto offer = [&](int number) {
      if (nodes_[number].split.feature >= 0)
        best.emplace(nodes_[number].split.gain, --made, number);
    };
    offer(root);
    for (std::int64_t leaves = 1; leaves < settings_.max_leaves && !best.empty(); ++leaves) {
      const int number = std::get<2>(best.top());
      best.pop();
      chosen[number] = true;
      for (int side = 0; side < 2 && nodes_[number].left >= 0; ++side)
        offer(nodes_[number].left + side);
    }
  }
  return chosen;
}

void TreeBuilder::add_children(int number, const kernel::Growth& growth) {
  nodes_[number].left = static_cast<int>(nodes_.size());
  for (int side = 0; side < 2; ++side) {
    const BuildNode& parent = nodes_[number];
    BuildNode child{number, -1, parent.depth + 1, true, parent.left_sums, {}, {}};
    for (std::size_t k = 0; k < child.sums.size(); ++k)
      child.sums[k] = settings_.streaming ? 0
                      : side == 0         ? child.sums[k]
                                          : parent.sums[k] - child.sums[k];
    child.open = settings_.streaming || growth.may_split(child.depth, child.sums.data());
    nodes_.push_back(std::move(child));
    place_in_tree(static_cast<int>(nodes_.size()) - 1, 0);
  }
}

std::vector<int> TreeBuilder::branch() {
  const bool is_limited = settings_.max_leaves > 0;
  const std::vector<bool> best = is_limited ? splits() : std::vector<bool>();
  const auto is_chosen = [&](int number) {
    return is_limited ? best[number] : nodes_[number].split.feature >= 0;
  };
  const kernel::Growth rules = growth();
  std::vector<int> open;
  for (int number = first_live_, end = static_cast<int>(nodes_.size()); number < end; ++number) {
    if (is_chosen(number) && nodes_[number].left < 0) add_children(number, rules);
  }
  for (int number = first_live_; number < static_cast<int>(nodes_.size()); ++number) {
    if (nodes_[number].open &&
        (settings_.streaming || number < roots_ || is_chosen(nodes_[number].parent)))
      open.push_back(number);
  }
  if (!is_limited && !settings_.streaming && !open.empty()) first_live_ = open[0];
  return open;
}

// With sketches, a node's sums are not known before its search.
double TreeBuilder::chance_gain(int number) const {
  const BuildNode& node = nodes_[number];
  const bool lacks_sums = settings_.streaming && node.parent >= 0 && !node.is_reopened;
  return growth().chance_gain(
      nodes_[lacks_sums ? node.parent : number].sums.data(), [&](double variance) {
        for (int at = node.parent; at >= 0; at = nodes_[at].parent)
          variance -= nodes_[at].split.gain * scale_.weight(nodes_[node.root].sums.data()) /
                      scale_.weight(nodes_[at].sums.data());
        return variance;
      });
}

void TreeBuilder::record(int number, kernel::Split split, const Sum* left_sums,
                         const Sum* counted) {
  BuildNode& node = nodes_[number];
  const std::size_t width = node.sums.size();
  if (counted != nullptr) {
    // The nodes above a leaf of an earlier batch have not yet seen this one.
    for (int at = number; at >= 0; at = node.is_reopened ? nodes_[at].parent : -1) {
      for (std::size_t k = 0; k < width; ++k) nodes_[at].sums[k] += counted[k];
    }
  }
  node.open = node.is_reopened = false;
  node.split = {};
  // A forest's node draws again until some column can split it.
  if (split.feature < 0 && settings_.kind == Kind::forest &&
      (node.draws + 1LL) * picks_ < std::ssize(columns_)) {
    node.open = true;
    ++node.draws;
  }
  const kernel::Growth rules = growth();
  if (split.feature < 0 || (counted != nullptr && !rules.may_split(node.depth, counted))) return;
  split.gain = rules.scaled_gain(split.gain, scale_.weight(nodes_[node.root].sums.data()));
  if (split.gain < settings_.given.min_gain) return;
  node.split = split;
  node.left_sums.assign(left_sums, left_sums + width);
}

void TreeBuilder::reopen(int classes_before) {
  for (BuildNode& node : nodes_) {
    node.sums.insert(node.sums.begin() + classes_before, scale_.sums.classes - classes_before, 0);
    if (node.left >= 0) continue;
    node.open = node.is_reopened = true;
    node.split = {};
  }
}

void TreeBuilder::save(store::Writer& shard) const {
  const std::size_t width = nodes_[0].sums.size();
  shard.add_table("nodes", fixed_words + 2 * width, store::Element::uint64);
  for (const BuildNode& node : nodes_) {
    const kernel::Split& split = node.split;
    std::vector<Sum> row{node.parent,
                         node.left,
                         node.depth,
                         node.is_reopened ? 2
                         : node.open      ? 1 + 2 * node.draws
                                          : 0,
                         split.feature,
                         split.last_bin + Sum{split.next_bin} * next_bin_unit,
                         std::bit_cast<Sum>(split.gain),
                         std::bit_cast<Sum>(split.threshold)};
    row.insert(row.end(), std::begin(split.goes_left.words), std::end(split.goes_left.words));
    row.insert(row.end(), node.sums.begin(), node.sums.end());
    row.insert(row.end(), node.left_sums.begin(), node.left_sums.end());
    row.resize(fixed_words + 2 * width);
    shard.append("nodes", std::vector<std::uint64_t>(row.begin(), row.end()));
  }
}

void TreeBuilder::load(const store::Reader& shard) {
  const std::size_t width = scale_.sums.width();
  roots_ = first_live_ = 0;
  const store::TableShape shape = shard.shape("nodes");
  store::expect(shape.rows > 0 && shape.columns == fixed_words + 2 * width);
  const std::vector<std::uint64_t> words = shard.rows("nodes", 0, shape.rows);
  nodes_.clear();
  for (const std::uint64_t* row = words.data(); row < words.data() + words.size();
       row += fixed_words + 2 * width) {
    const auto small = [&](int i) { return static_cast<int>(row[i]); };
    const std::uint64_t* sums = row + fixed_words;
    BuildNode& node =
        nodes_.emplace_back(BuildNode{small(0),
                                      small(1),
                                      small(2),
                                      row[3] != 0,
                                      {sums, sums + width},
                                      {std::bit_cast<double>(row[6]),
                                       small(4),
                                       static_cast<std::int16_t>(small(5) % next_bin_unit),
                                       static_cast<std::int16_t>(small(5) / next_bin_unit),
                                       {},
                                       std::bit_cast<double>(row[7])},
                                      {sums + width, sums + 2 * width},
                                      row[3] == 2});
    const int number = static_cast<int>(nodes_.size()) - 1;
    store::expect(node.parent < number &&
                  node.depth == (node.parent < 0 ? 0 : nodes_[node.parent].depth + 1));
    store::expect(node.parent < 0 ? number == roots_
                                  : nodes_[node.parent].left == number ||
                                        nodes_[node.parent].left == number - 1);
    store::expect(node.left < 0 ||
                  (node.left > number && node.left + std::uint64_t{1} < shape.rows &&
                   node.split.feature >= 0));
    store::expect(node.split.feature < std::ssize(binning_.features()) &&
                  node.split.last_bin >= 0 && node.split.last_bin <= kernel::max_bins &&
                  node.split.next_bin >= 0);
    node.draws = node.is_reopened ? 0 : small(3) / 2;
    roots_ += node.parent < 0 ? 1 : 0;
    place_in_tree(number, 0);
    for (int i = 0; i < 8; ++i)
      node.split.goes_left.words[i] = static_cast<std::uint32_t>(row[8 + i]);
  }
}

}  // namespace tessera::tree
