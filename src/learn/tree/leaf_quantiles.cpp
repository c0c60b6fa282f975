#include "learn/tree/leaf_quantiles.hpp"

#include <bit>
#include <numeric>

#include "kernels/device/tasks.hpp"
#include "kernels/tree/quantile_rule.hpp"

namespace tessera::tree {
namespace {

// An inner node gets the mean of its children's values, by their weights.
void average_upwards(Tree& tree) {
  for (std::size_t at = tree.size(); at-- > 0;) {
    if (tree[at].is_leaf()) continue;
    const TreeNode &left = tree[tree[at].left], &right = tree[tree[at].left + 1];
    const double share = left.weight() / (left.weight() + right.weight());
    tree[at].value = share * left.value + (1 - share) * right.value;
  }
}

}  // namespace

void LeafQuantiles::begin(Tree tree, const kernel::Route* routes) {
  // Teams that add to few sums would often meet, so those have several copies.
  constexpr std::size_t few_nodes = 1 << 12, stripes_on_gpu = 8;
  tree_ = std::move(tree);
  routes_ = routes;
  digit_ = 0;
  stripes_ = static_cast<int>(std::clamp<std::size_t>(
      few_nodes / tree_.size(), 1, device_.gpu ? stripes_on_gpu : device_.threads));
  prefixes_.assign(tree_.size(), 0);
  wanted_.assign(tree_.size(), 0);
  const std::size_t cells = stripes_ * tree_.size() * kernel::digit_values;
  weights_ = room_in(room_, device_, std::bit_ceil(cells)).slice(0, cells);
  room_in(device_prefixes_, device_, std::bit_ceil(tree_.size()));
  begin_pass();
}

void LeafQuantiles::begin_pass() {
  device_.zero(weights_);
  upload_to(device_prefixes_, device_, prefixes_);
}

bool LeafQuantiles::done() const { return digit_ == kernel::key_digits; }

void LeafQuantiles::count(std::size_t chunk) {
  constexpr int block = kernel::CountDigits::block;
  if (digit_ == 0) gradients_.key_residuals(chunk, routes_);
  const kernel::Rows rows = gradients_.keyed_rows(chunk);
  run_tasks(device_, kernels::Teams::for_tasks(device_, block), (rows.count + block - 1LL) / block,
            kernel::CountDigits{rows.terms, rows.nodes, rows.count, digit_, device_prefixes_.data(),
                                weights_.data, stripes_, weights_.size / stripes_});
}

void LeafQuantiles::settle() {
  std::vector<Sum> weights = device_.download(weights_);
  const std::size_t size = weights.size() / stripes_;
  for (std::size_t first = size; first < weights.size(); first += size) {
    for (std::size_t i = 0; i < size; ++i) weights[i] += weights[first + i];
  }
  weights.resize(size);
  context_.cluster().all_reduce(host_view(weights), Reduction::sum);
  for (std::size_t node = 0; node < tree_.size(); ++node) {
    const Sum* own = &weights[node * kernel::digit_values];
    if (digit_ == 0) {
      const Sum all = std::reduce(own, own + kernel::digit_values);
      const double part = std::ceil(builder_.settings().quantile * static_cast<double>(all));
      wanted_[node] = std::min(static_cast<Sum>(part), all);
    }
    int digit = 0;
    while (own[digit] < wanted_[node]) wanted_[node] -= own[digit++];
    prefixes_[node] = prefixes_[node] * kernel::digit_values + digit;
  }
  ++digit_;
  if (!done()) begin_pass();
}

// The splits obeyed the constraints by their gradients, and the quantiles may not.
void LeafQuantiles::keep_monotone() {
  average_upwards(tree_);
  std::vector<kernel::ValueBounds> bounds(tree_.size());
  for (std::size_t at = 0; at < tree_.size(); ++at) {
    TreeNode& node = tree_[at];
    node.value = bounds[at].clamp(node.value);
    for (int side = 0; side < 2 && !node.is_leaf(); ++side)
      bounds[node.left + side] =
          bounds[at].of_side(side, builder_.binning().features()[node.feature].direction,
                             tree_[node.left].value, tree_[node.left + 1].value);
  }
}

Tree LeafQuantiles::finish(const TrainedTrees& ensemble) {
  for (std::size_t at = 0; at < tree_.size(); ++at)
    tree_[at].value =
        wanted_[at] > 0 ? kernel::residual_of_key(prefixes_[at]) * gradients_.label_span() : 0;
  keep_monotone();
  average_upwards(tree_);
  for (TreeNode& node : tree_) shrink(node, builder_.settings(), ensemble);
  return std::move(tree_);
}

}  // namespace tessera::tree
