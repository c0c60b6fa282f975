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
    TreeBuilder builder = empty_;
    const Sum* sums = &root_sums[root * width];
    builder.begin_trees(first_tree + static_cast<int>(root), {sums, sums + width});
    std::vector<std::size_t> numbers{root};  // of the builder's nodes, on the device
    for (int node = 0; node < std::ssize(numbers); ++node) {
      const int split = split_of_[numbers[node]];
      if (split < 0) continue;
      builder.split_now(node, made.splits[split].split, &made.lefts[split * width]);
      numbers.insert(numbers.end(), {roots + 2L * split, roots + 2L * split + 1});
    }
    CollectedTrees own = collect_trees(builder, ensemble);
    all.trees[root] = std::move(own.trees[0]);
    for (std::size_t node = 0; node < numbers.size(); ++node)
      std::copy_n(&own.values[node * each], each, &all.values[numbers[node] * each]);
  });
  seconds_["harvest"] += taken.lap();
  return all;
}

}  // namespace tessera::tree
