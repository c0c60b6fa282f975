#include "learn/tree/local_forest.hpp"

#include <utility>

namespace tessera::tree {
namespace {

// A tree travels as each node's row, weights and listed categories.
std::string packed_tree(const Tree& tree) {
  std::string bytes;
  const auto append = [&](std::span<const double> values) {
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  };
  bytes.reserve(tree.size() * (node_columns + tree[0].weights.size()) * sizeof(double));
  for (const TreeNode& node : tree) {
    append(row_of(node));
    append(node.weights);
    append(node.listed);
  }
  return bytes;
}

Tree unpacked_tree(const std::string& bytes, std::size_t weights) {
  std::vector<double> values(bytes.size() / sizeof(double));
  std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
  Tree tree;
  tree.reserve(values.size() / (node_columns + weights));
  for (const double* next = values.data(); next < values.data() + values.size();) {
    const double* listed = next + node_columns + weights;
    tree.push_back(node_of(next, {listed - weights, listed}, listed));
    next = listed + tree.back().listed.size();
  }
  return tree;
}

}  // namespace

void share_trees(Cluster& cluster, TrainedTrees& ensemble) {
  for (Tree& tree : ensemble.trees) {
    const std::string bytes = cluster.broadcast(cluster.is_root() ? packed_tree(tree) : "");
    if (!cluster.is_root()) tree = unpacked_tree(bytes, ensemble.outputs());
  }
}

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
                         int at_once, UnfinishedTrees& unfinished, Seconds& seconds)
    : cluster_(context.cluster()),
      context_(alone_, context, nullptr),
      settings_(settings),
      shape_(shape),
      backend_(backend),
      unfinished_(unfinished),
      seconds_(seconds),
      at_once_(at_once),
      rows_(context.device(), backend, input.binning(), input.form(), input.table().rows(),
            context.memory() / 4 * 3, settings.given.scratch, at_once),
      gradients_(context_, settings, input.scale(), input.binning(), shape,
                 gathered(own, input.numbers()), numbers_, at_once),
      builder_(settings, gradients_.scale(), input.binning(), input.picks()),
      whole_(DeviceGrower::make(context_, builder_, rows_, at_once, seconds)) {}

RowStore& LocalForest::gathered(RowStore& own, const RowNumbers& own_numbers) {
  std::array chunks{std::uint64_t{own.chunks()}};
  cluster_.all_reduce(host_view(chunks), Reduction::max);
  for (std::size_t chunk = 0; chunk < chunks[0]; ++chunk) {
    const bool has_one = chunk < own.chunks();
    std::string numbers;
    for (std::uint64_t row = has_one ? own.rows_before(chunk) : 0,
                       end = has_one ? own.rows_before(chunk + 1) : 0;
         row < end; ++row) {
      const auto number = static_cast<std::uint32_t>(own_numbers[row]);
      numbers.append(reinterpret_cast<const char*>(&number), sizeof number);
    }
    const std::vector<std::string> all_numbers = cluster_.all_gather(numbers);
    const std::vector<std::string> all_rows =
        cluster_.all_gather(has_one ? own.copy_of(chunk) : "");
    for (int rank = 0; rank < cluster_.size(); ++rank) {
      std::vector<std::uint32_t> theirs(all_numbers[rank].size() / sizeof(std::uint32_t));
      std::ranges::copy(all_numbers[rank], reinterpret_cast<char*>(theirs.data()));
      if (rank == cluster_.rank())
        own_runs_.emplace_back(numbers_.size(), numbers_.size() + theirs.size());
      for (const std::uint32_t number : theirs) numbers_.add(number);
      rows_.add_copy(all_rows[rank], theirs.size());
    }
  }
  rows_.finish();
  return rows_;
}

ItemRange LocalForest::share_from(int first_tree) const {
  const std::int64_t ranks = cluster_.size();
  const std::int64_t all = std::min<std::int64_t>(ranks * at_once_, settings_.rounds - first_tree);
  const auto first_of = [&](int rank) {
    return static_cast<int>((all * rank + ranks - 1) / ranks);
  };
  return {first_tree + first_of(cluster_.rank()), first_tree + first_of(cluster_.rank() + 1)};
}

bool LocalForest::will_grow(int tree, int first) const {
  const auto each_round = std::int64_t{cluster_.size()} * at_once_;
  const ItemRange share = share_from(static_cast<int>(tree - (tree - first) % each_round));
  return tree < settings_.rounds && share.first <= tree && tree < share.end;
}

void LocalForest::begin(int first_tree) {
  const ItemRange share = share_from(first_tree);
  first_tree_ = share.first;
  trees_ = share.size();
  next_chunk_ = scored_chunks_ = 0;
  has_begun_trees_ = false;
}

void LocalForest::grow_a_little() {
  if (!grown_.empty()) {
    const Timed timed(seconds_["harvest"]);
    return gradients_.score(scored_chunks_++, scored_);
  }
  if (has_begun_trees_ && grower_->done()) {
    const Timed timed(seconds_["harvest"]);
    CollectedTrees grown = collect_trees(builder_, shape_);
    grown.routes = grower_->routes();
    return take(std::move(grown));
  }
  if (has_begun_trees_) return grower_->is_counting() ? grower_->count_chunk() : grower_->settle();
  if (next_chunk_ == rows_.chunks() && whole_ && unfinished_.is_empty()) {
    grower_.reset();
    return take(whole_->grow(gradients_, first_tree_, gradients_.close_drawing(trees_), shape_));
  }
  const Timed timed(seconds_["weigh"]);
  if (next_chunk_ < rows_.chunks()) return gradients_.draw(next_chunk_++, first_tree_, trees_);
  builder_.begin_trees(first_tree_, gradients_.close_drawing(trees_));
  unfinished_.hand_over(builder_, first_tree_);
  has_begun_trees_ = true;
  if (grower_) return grower_->restart();
  grower_ = std::make_unique<Grower>(context_, builder_, backend_, rows_,
                                     std::bind_front(&GradientStore::fetch, &gradients_), seconds_);
}

void LocalForest::take(CollectedTrees grown) {
  scored_ = gradients_.on_device(grown, first_tree_, true);
  grown_ = std::move(grown.trees);
}

// Leaf values are multiples of a grain, so their sums are exact in any order.
void LocalForest::share_scores(GradientStore& own) {
  gradients_.close_scoring();
  std::vector<double> scores = context_.device().download(gradients_.scores());
  context_.device().zero(gradients_.scores());
  cluster_.all_reduce(host_view(scores), Reduction::sum);
  std::vector<double> sums = context_.device().download(own.scores());
  const std::size_t each = scores.size() / numbers_.size();
  double* next = sums.data();
  for (const auto& [first, end] : own_runs_) {
    for (std::size_t at = first * each; at < end * each; ++at) *next++ += scores[at];
  }
  context_.device().copy(own.scores(), host_view(sums));
}

void LocalForest::collect(TrainedTrees& ensemble, GradientStore& own_rows) {
  const Timed timed(seconds_["harvest"]);
  share_scores(own_rows);
  std::vector<Tree> own = std::exchange(grown_, {});
  std::vector<int> collected(cluster_.size());
  collected[cluster_.rank()] = trees_;
  cluster_.all_reduce(host_view(collected), Reduction::sum);
  std::array<std::string, 1> bytes;
  for (int rank = 0; rank < cluster_.size(); ++rank) {
    for (int tree = 0; tree < collected[rank]; ++tree) {
      Tree& kept = ensemble.trees.emplace_back();
      if (rank == cluster_.rank() && cluster_.is_root()) {
        kept = std::move(own[tree]);
      } else if (rank == cluster_.rank()) {
        bytes[0] = packed_tree(own[tree]);
        cluster_.exchange(std::array{0}, bytes, {}, {});
      } else if (cluster_.is_root()) {
        cluster_.exchange({}, {}, std::array{rank}, bytes);
        kept = unpacked_tree(bytes[0], ensemble.outputs());
      }
    }
  }
}

}  // namespace tessera::tree
