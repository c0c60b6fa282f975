#include "learn/tree/binning.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <set>

#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learn/thresholds.hpp"
#include "learn/tree/conditions.hpp"

namespace tessera::tree {

Binning::Binning(const datasets::Schema& schema, const datasets::Profile& profile,
                 std::vector<CategoryBins> categories, const Settings& settings,
                 const datasets::Readers& readers)
    : edges_(profile.features.size()), categories_(std::move(categories)) {
  const auto is_categorical = [&](std::size_t i) {
    return schema.features[i].kind != datasets::Column::Kind::number;
  };
  std::atomic<bool> is_sampled = settings.streaming || settings.is_first_revision;
  parallel_for(readers.threads, edges_.size(), [&](std::size_t i) {
    if (is_categorical(i) || settings.streaming ||
        datasets::sample_holder(i, readers.cluster) != readers.cluster.rank())
      return;
    const datasets::ColumnProfile& column = profile.features[i];
    if (!settings.is_first_revision) {
      edges_[i] = choose_edges(column, profile.rows - column.missing, settings.bins - 1);
      std::uint64_t seen = column.missing;
      for (const auto& entry : column.counts) seen += entry.second;
      if (seen < profile.rows) is_sampled = true;
      return;
    }
    // Its checkpoint has splits by these bins' numbers.
    for (const double value : quantile_edges(column, settings.bins - 1))
      edges_[i].push_back({value, value, value});
  });
  if (readers.cluster.size() > 1) share_edges(readers.cluster);
  std::array any_is_sampled{is_sampled ? 1 : 0};
  readers.cluster.all_reduce(host_view(any_is_sampled), Reduction::max);
  knows_gaps_ = any_is_sampled[0] == 0;
  for (std::size_t i = 0; i < edges_.size(); ++i) {
    const std::size_t bins = is_categorical(i)    ? categories_[i].count + 1
                             : settings.streaming ? settings.bins
                                                  : edges_[i].size() + 1;
    const double rows = categories_[i].mean_rows;
    features_.push_back({static_cast<std::uint32_t>(bins_), static_cast<std::uint8_t>(bins), 0,
                         is_categorical(i),
                         static_cast<std::uint8_t>(rows > 0 ? 1 + std::ilogb(rows * rows) : 0)});
    features_.back().zero = static_cast<std::uint8_t>(bin_of(i, 0));
    bins_ += bins + 1;
    categories_[i].is_complete = is_categorical(i) && !settings.given.reads_pipe() &&
                                 categories_[i].values.size() == profile.features[i].counts.size();
  }
  require(bins_ >> 31U == 0, "the columns have more than 2^31 bins in all; lower --bins");
}

// Each column travels as a byte with the number of its edges, and then those.
void Binning::share_edges(Cluster& cluster) {
  std::string own;
  for (std::size_t i = 0; i < edges_.size(); ++i) {
    if (datasets::sample_holder(i, cluster) != cluster.rank()) continue;
    own += static_cast<char>(edges_[i].size());
    own.append(reinterpret_cast<const char*>(edges_[i].data()), edges_[i].size() * sizeof(Edge));
  }
  const std::vector<std::string> all = cluster.all_gather(own);
  std::vector<std::string_view> rests(all.begin(), all.end());
  for (std::size_t i = 0; i < edges_.size(); ++i) {
    std::string_view& rest = rests[datasets::sample_holder(i, cluster)];
    edges_[i].resize(static_cast<unsigned char>(rest[0]));
    rest.remove_prefix(1 + rest.copy(reinterpret_cast<char*>(edges_[i].data()),
                                     edges_[i].size() * sizeof(Edge), 1));
  }
}

void Binning::constrain(const std::vector<int>& directions) {
  for (std::size_t i = 0; i < features_.size(); ++i) {
    features_[i].direction = static_cast<std::int8_t>(directions[i]);
    is_constrained_ = is_constrained_ || directions[i] != 0;
  }
}

void Binning::leave_out_rare(const datasets::Profile& profile, std::int64_t min_leaf) {
  bins_ = 0;
  for (std::size_t i = 0; i < features_.size(); ++i) {
    // A histogram must have some place.
    const bool is_kept = std::cmp_greater_equal(profile.features[i].not_zero, min_leaf) ||
                         (placed_.empty() && i + 1 == features_.size());
    places_of_.push_back(is_kept ? static_cast<int>(placed_.size()) : -1);
    features_[i].first = static_cast<std::uint32_t>(bins_);
    if (!is_kept) continue;
    placed_.push_back(static_cast<int>(i));
    bins_ += features_[i].bins + 1;
  }
}

std::vector<kernel::Feature> Binning::places(int picks) const {
  if (!placed_.empty()) {
    std::vector<kernel::Feature> kept(placed_.size());
    std::ranges::transform(placed_, kept.begin(), [&](int feature) { return features_[feature]; });
    return kept;
  }
  if (picks == 0) return features_;
  const std::uint8_t most = std::ranges::max(features_, {}, &kernel::Feature::bins).bins;
  std::vector<kernel::Feature> found(picks);
  for (std::uint32_t i = 0; i < found.size(); ++i) found[i] = {i * (most + 1), most, 0, false};
  return found;
}

int Binning::bin_of(std::size_t feature, double value) const {
  if (std::isnan(value)) return features_[feature].bins;
  if (!features_[feature].categorical)
    return static_cast<int>(std::ranges::lower_bound(edges_[feature], value, {}, &Edge::at) -
                            edges_[feature].begin());
  const CategoryBins& own = categories_[feature];
  const auto found = std::ranges::lower_bound(own.values, value);
  return found != own.values.end() && *found == value ? own.bins[found - own.values.begin()]
                                                      : own.count;
}

double Binning::threshold_between(std::size_t feature, int last, int next) const {
  const std::vector<Edge>& edges = edges_[feature];
  if (last >= std::ssize(edges)) return HUGE_VAL;
  if (next <= last + 1 || next > std::ssize(edges)) return edges[last].at;
  return std::clamp(midway(edges[last].below, edges[next - 1].above), edges[last].at,
                    edges[next - 1].at);
}

std::vector<Edge> Binning::edges_by_bin() const {
  std::vector<Edge> all(bins_);
  for (std::size_t i = 0; i < edges_.size(); ++i)
    std::ranges::copy(edges_[i], &all[features_[i].first]);
  return all;
}

void Binning::mark_blurred_columns(TreeEnsemble& ensemble, int threads) const {
  std::vector<std::set<int>> blurred(ensemble.trees.size());
  parallel_for(threads, blurred.size(), [&](std::size_t i) {
    for (const TreeNode& node : ensemble.trees[i]) {
      if (node.is_leaf()) continue;
      const std::vector<Edge>& edges = edges_[node.feature];
      const auto next = std::ranges::upper_bound(edges, node.threshold, {}, &Edge::above);
      if (next != edges.end() && is_blurred(node.threshold, next->above))
        blurred[i].insert(node.feature);
    }
  });
  for (const std::set<int>& features : blurred) {
    for (const int feature : features) ensemble.schema.features[feature].needs_double = true;
  }
}

// No training value lies between the two that an edge parts. A threshold that is not there lies in
// a bin in which its node has no rows.
double Binning::short_threshold(const TreeNode& node) const {
  if (node.is_leaf()) return 0;
  const std::vector<Edge>& edges = edges_[node.feature];
  const auto next = std::ranges::upper_bound(edges, node.threshold, {}, &Edge::above);
  if (next == edges.end()) return node.threshold;
  if (next->below <= node.threshold)
    return knows_gaps_ ? shortest_between(node.threshold, next->below, next->above)
                       : node.threshold;
  return next == edges.begin() || next[-1].at == node.threshold
             ? node.threshold
             : shortest_between(node.threshold, next[-1].at, next->at);
}

void Binning::prepare_rules(TrainedTrees& model) const {
  model.short_thresholds.clear();
  for (const TreeNode& node : model.nodes()) {
    model.short_thresholds.push_back(short_threshold(node));
    if (!node.is_leaf() &&
        model.schema.features[node.feature].kind == datasets::Column::Kind::code &&
        categories_[node.feature].is_complete)
      model.codes.try_emplace(node.feature, categories_[node.feature].values);
  }
}

template <class T>
std::vector<T> Binning::search_trees() const {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  std::vector<T> trees(256 * features_.size(), infinity);
  for (std::size_t feature = 0; feature < features_.size(); ++feature) {
    T* tree = &trees[256 * feature];
    tree[0] = features_[feature].bins;
    for (unsigned rank = 1; rank < features_[feature].bins; ++rank) {
      const double edge = features_[feature].categorical ? rank - 1 : edges_[feature][rank - 1].at;
      tree[(256 + rank) >> (std::countr_zero(rank) + 1)] = rounded_down<T>(edge);
    }
  }
  return trees;
}

template std::vector<float> Binning::search_trees() const;
template std::vector<double> Binning::search_trees() const;

}  // namespace tessera::tree
