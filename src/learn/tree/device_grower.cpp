#include "learn/tree/device_grower.hpp"

#include "core/parallel.hpp"

namespace tessera::tree {

std::unique_ptr<DeviceGrower> DeviceGrower::make(Context& context, const TreeBuilder& empty,
                                                 const RowStore& rows, int trees,
                                                 Seconds& seconds) {
  constexpr double max_row_steps = 0x1p32, max_counted_cells = 2e11;  // in about 0.2 s
  const Settings& settings = empty.settings();
  if (!context.device().gpu || context.cluster().size() > 1 || settings.max_leaves > 0 ||
      rows.is_sparse() || rows.chunks() != 1 || rows.spilled_bytes() > 0)
    return nullptr;
  const auto count = static_cast<double>(rows.rows_before(1));
  const kernel::Sums sums = empty.scale().sums;
  const std::vector<kernel::Feature> places = empty.binning().places(empty.picks());
  const double steps = count * trees * std::min(settings.max_depth, 30);
  const double nodes =
      trees * kernel::WholeTrees::most_nodes(count, settings.min_leaf, settings.max_depth);
  const double slot_bytes = (places.back().first + 257.0) * sums.width() * sizeof(Sum);
  const double eighth = static_cast<double>(context.memory()) / 8;
  if (steps > max_row_steps || steps * static_cast<double>(places.size()) > max_counted_cells ||
      nodes > 0x1p30 || nodes * kernel::WholeTrees::bytes_for_a_node(sums) > 2 * eighth ||
      8 * slot_bytes > eighth)
    return nullptr;
  return std::make_unique<DeviceGrower>(context, empty, seconds);
}

DeviceGrower::DeviceGrower(const Context& context, const TreeBuilder& empty, Seconds& seconds)
    : device_(context.device()), empty_(empty), seconds_(seconds) {
  constexpr std::size_t max_histogram_bytes = std::size_t{4} << 30U;
  const Settings& settings = empty.settings();
  const Binning& binning = empty.binning();
  if constexpr (kernels::has_cuda) {
    engine_ = kernel::make_whole_trees(
        device_,
        {empty.scale().sums, binning.features(), binning.places(empty.picks()),
         binning.edges_by_bin(), empty.picks(), settings.kind == Kind::forest, settings.max_depth,
         settings.given.category_penalty, std::min(context.memory() / 8, max_histogram_bytes)});
  }
}

// The tree's nodes come level by level, as `cut_back` has them.
void DeviceGrower::take_over(const kernel::MadeSplits& made, std::size_t root,
                             std::span<const Sum> root_sums, const TrainedTrees& ensemble,
                             CollectedTrees& all) const {
  const std::size_t width = root_sums.size(), roots = all.trees.size();
  std::vector<std::size_t> numbers{root};  // on the device
  std::vector<int> splits;
  for (std::size_t node = 0; node < numbers.size(); ++node) {
    if (const int split = splits.emplace_back(split_of_[numbers[node]]); split >= 0)
      numbers.insert(numbers.end(), {roots + 2L * split, roots + 2L * split + 1});
  }
  const kernel::Growth growth = empty_.growth();
  std::vector<Sum> sums(root_sums.begin(), root_sums.end());
  sums.resize(numbers.size() * width);
  std::vector<kernel::ValueBounds> bounds(numbers.size());
  std::vector<double> values;
  Tree& tree = all.trees[root];
  tree.reserve(numbers.size());
  for (std::size_t i = 0, left = 1; i < numbers.size(); ++i) {
    if (constexpr std::size_t ahead = 8; i + ahead < splits.size() && splits[i + ahead] >= 0) {
      __builtin_prefetch(&made.splits[splits[i + ahead]]);
      __builtin_prefetch(&made.lefts[splits[i + ahead] * width]);
    }
    TreeNode& node = tree.emplace_back(empty_.leaf_with(&sums[i * width], bounds[i]));
    shrink(node, empty_.settings(), ensemble);
    if (splits[i] < 0) {
      values.clear();
      ensemble.append_values(node, values);
      std::ranges::copy(values, &all.values[numbers[i] * values.size()]);
      continue;
    }
    kernel::Split split = made.splits[splits[i]].split;
    split.gain = growth.scaled_gain(split.gain, growth.weight(root_sums.data()));
    empty_.set_split(node, split, static_cast<int>(left));
    for (std::size_t k = 0; k < width; ++k) {
      sums[left * width + k] = made.lefts[splits[i] * width + k];
      sums[(left + 1) * width + k] = sums[i * width + k] - sums[left * width + k];
    }
    for (int side = 0; side < 2; ++side)
      bounds[left + side] = empty_.bounds_of_side(side, split.feature, bounds[i], &sums[i * width],
                                                  &sums[left * width]);
    left += 2;
  }
}

CollectedTrees DeviceGrower::grow(GradientStore& gradients, int first_tree,
                                  const std::vector<Sum>& root_sums, const TrainedTrees& ensemble) {
  Stopwatch taken;
  const std::size_t width = empty_.scale().sums.width(), roots = root_sums.size() / width;
  std::vector<std::uint32_t> keys(roots);
  for (int root = 0; root < std::ssize(keys); ++root)
    keys[root] = empty_.root_key(first_tree + root);
  const kernel::MadeSplits made =
      engine_->grow(gradients.fetch(0), empty_.growth(), root_sums, keys);
  seconds_["compress"] += taken.lap();

  split_of_.assign(roots + 2 * made.splits.size(), -1);
  for (int i = 0; i < std::ssize(made.splits); ++i) split_of_[made.splits[i].node] = i;
  const std::size_t each = ensemble.values_each();
  CollectedTrees all{std::vector<Tree>(roots), std::vector<double>(split_of_.size() * each),
                     made.routes};
  parallel_for(device_.threads, roots, [&](std::size_t root) {
    take_over(made, root, {&root_sums[root * width], width}, ensemble, all);
  });
  seconds_["harvest"] += taken.lap();
  return all;
}

}  // namespace tessera::tree
