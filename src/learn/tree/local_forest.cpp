#include "learn/tree/local_forest.hpp"

#include <utility>

namespace tessera::tree {
namespace {

// A tree is its number of nodes, and then each node's row, weights and listed categories.
void append_tree(const Tree& tree, std::vector<double>& to) {
  to.push_back(static_cast<double>(tree.size()));
  for (const TreeNode& node : tree) {
    const auto row = row_of(node);
    to.insert(to.end(), row.begin(), row.end());
    to.insert(to.end(), node.weights.begin(), node.weights.end());
    to.insert(to.end(), node.listed.begin(), node.listed.end());
  }
}

Tree take_tree(const double*& next, int weights) {
  Tree tree(static_cast<std::size_t>(*next++));
  for (TreeNode& node : tree) {
    const double* listed = next + node_columns + weights;
    node = node_of(next, {listed - weights, listed}, listed);
    next = listed + node.listed.size();
  }
  return tree;
}

}  // namespace

bool LocalForest::suits(Context& context, const Settings& settings, const Input& input,
                        const TrainedTrees& shape, int at_once) {
  // Shallow trees have few nodes, which the ranks can share at little cost.
  constexpr int shallow = 12;
  const int ranks = context.cluster().size();
  if (!shape.is_forest() || ranks == 1 ||
      (settings.rounds < ranks && settings.max_depth <= shallow))
    return false;
  const auto rows = static_cast<double>(input.table().rows()) * (1 + 1.0 / ranks);
  const double row_bytes = 16 + (input.form() == RowStore::Form::sparse
                                     ? 4.0 * static_cast<double>(input.table().cells()) /
                                           static_cast<double>(input.table().rows())
                                     : static_cast<double>(input.binning().features().size()));
  const double quarter = static_cast<double>(context.memory()) / 4;
  std::array fits{
      rows < 0x1p32 &&
              rows * std::max(row_bytes, GradientStore::bytes_for_a_row(shape, at_once)) <= quarter
          ? 1
          : 0};
  context.cluster().all_reduce(host_view(fits), Reduction::min);
  return fits[0] == 1;
}

LocalForest::LocalForest(Context& context, const Settings& settings, const Input& input,
                         kernel::Backend& backend, RowStore& own, const TrainedTrees& shape,
                         int at_once, Seconds& seconds)
    : cluster_(context.cluster()),
      context_(alone_, context),
      settings_(settings),
      backend_(backend),
      seconds_(seconds),
      at_once_(at_once),
      rows_(context.device(), backend, input.binning(), input.form(), input.table().rows(),
            context.memory() / 4 * 3, settings.given.scratch, at_once),
      gradients_(context_, settings, input.scale(), input.binning(), shape,
                 gathered(own, input.numbers()), numbers_, at_once),
      builder_(settings, gradients_.scale(), input.binning(), input.picks()) {}

RowStore& LocalForest::gathered(RowStore& own, const RowNumbers& own_numbers) {
  std::array chunks{std::uint64_t{own.chunks()}};
  cluster_.all_reduce(host_view(chunks), Reduction::max);
  for (std::size_t chunk = 0; chunk < chunks[0]; ++chunk) {
    const bool has_one = chunk < own.chunks();
    std::string numbers;
    if (has_one) {
      const std::uint64_t first = own.rows_before(chunk), end = own.rows_before(chunk + 1);
      numbers.assign(reinterpret_cast<const char*>(own_numbers.low_words.data() + first),
                     (end - first) * sizeof(std::uint32_t));
    }
    const std::vector<std::string> all_numbers = cluster_.all_gather(numbers);
    const std::vector<std::string> all_rows =
        cluster_.all_gather(has_one ? own.copy_of(chunk) : "");
    for (int rank = 0; rank < cluster_.size(); ++rank) {
      std::vector<std::uint32_t> theirs(all_numbers[rank].size() / sizeof(std::uint32_t));
      std::ranges::copy(all_numbers[rank], reinterpret_cast<char*>(theirs.data()));
      for (const std::uint32_t number : theirs) numbers_.add(number);
      rows_.add_copy(all_rows[rank], theirs.size());
    }
  }
  rows_.finish();
  return rows_;
}

void LocalForest::begin(int first_tree) {
  const std::int64_t ranks = cluster_.size();
  const std::int64_t all = std::min<std::int64_t>(ranks * at_once_, settings_.rounds - first_tree);
  const auto first_of = [&](int rank) {
    return static_cast<int>((all * rank + ranks - 1) / ranks);
  };
  first_tree_ = first_tree + first_of(cluster_.rank());
  trees_ = first_of(cluster_.rank() + 1) - first_of(cluster_.rank());
  next_chunk_ = 0;
  has_begun_trees_ = has_drawn_ = false;
}

void LocalForest::grow_a_little() {
  if (has_drawn_) return grower_->is_counting() ? grower_->count_chunk() : grower_->settle();
  const Timed timed(seconds_["weigh"]);
  if (next_chunk_ < rows_.chunks()) return gradients_.draw(next_chunk_++, first_tree_, trees_);
  const std::vector<Sum> sums = gradients_.close_drawing(trees_);
  if (!std::exchange(has_begun_trees_, true)) builder_.begin_trees(first_tree_, sums);
  has_drawn_ = true;
  if (grower_) return grower_->restart();
  grower_ = std::make_unique<Grower>(context_, builder_, backend_, rows_,
                                     std::bind_front(&GradientStore::fetch, &gradients_), seconds_);
}

void LocalForest::collect(std::vector<Tree>& to) {
  const Timed timed(seconds_["harvest"]);
  std::vector<double> values;
  if (trees_ > 0) {
    const Grown grown = builder_.grown();
    for (int root = 0; root < trees_; ++root)
      append_tree(cut_back(grown.nodes, grown.split, root), values);
  }
  for (const std::string& bytes : cluster_.all_gather(
           {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)})) {
    values.resize(bytes.size() / sizeof(double));
    std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
    for (const double* next = values.data(); next < values.data() + values.size();)
      to.push_back(take_tree(next, std::max(builder_.scale().sums.classes, 1)));
  }
  trees_ = 0;
  has_begun_trees_ = false;
}

void LocalForest::save(store::Writer& shard) const {
  if (!has_begun_trees_) return;
  shard.add_table("first_tree", 1, store::Element::uint64);
  shard.append("first_tree", std::array{static_cast<std::uint64_t>(first_tree_)});
  builder_.save(shard);
}

void LocalForest::load(const store::Reader& shard) {
  // Ranks that grew trees together have them in the root's shard.
  if (!shard.has("nodes") ||
      (shard.has("first_tree") ? !std::cmp_equal(shard.rows("first_tree", 0, 1)[0], first_tree_)
                               : !cluster_.is_root()))
    return;
  builder_.load(shard, first_tree_);
  has_begun_trees_ = builder_.roots() == trees_;
}

}  // namespace tessera::tree
