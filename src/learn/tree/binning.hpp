// How each column's values fall into bins.
#pragma once

#include "datasets/target.hpp"
#include "kernels/tree/growth_rule.hpp"
#include "learn/tree/parameters.hpp"

namespace tessera::tree {

using kernel::Edge;

// At most `count` edges, in order. With few enough values each has a bin. Otherwise seven eighths
// of the edges divide the rows evenly, and the others halve the widest bins, so that a few distant
// values do not share a bin with ordinary ones. `rows` are all that have a value.
std::vector<Edge> choose_edges(const datasets::ColumnProfile& column, std::uint64_t rows,
                               std::size_t count);

// A threshold that parts the values of `T` as this one does.
template <class T>
T rounded_down(double threshold) {
  const auto near = static_cast<T>(threshold);
  return near > threshold ? std::nextafter(near, -std::numeric_limits<T>::infinity()) : near;
}

// Whether a value above the threshold would be at or below it, if both were floats.
inline bool is_blurred(double threshold, double above) {
  return above > threshold && static_cast<float>(above) <= static_cast<float>(threshold);
}

// The bins of a column's categories. Up to 254 have one each. More share them with others that have
// like labels, so that a split can still tell apart those that matter. The categories that are not
// listed have the bin after all these.
struct CategoryBins {
  std::vector<double> values;  // in order
  std::vector<std::uint8_t> bins;
  int count = 0;
  double mean_rows = 0;      // of a category, if they share bins
  bool is_complete = false;  // whether all that training will see are listed
};

// Collective. Returns each feature's bins, which are empty for a column of numbers. It reads the
// training rows once if some column has too many categories.
std::vector<CategoryBins> bin_categories(const datasets::Readers& readers,
                                         const datasets::Table& table,
                                         const datasets::Partition& partition,
                                         const datasets::Profile& profile,
                                         const datasets::Target& target);

class Binning {
 public:
  Binning() = default;
  // Collective. Each rank finds the edges of the columns whose samples it holds. With
  // `settings.streaming`, columns of numbers get no edges.
  Binning(const datasets::Schema& schema, const datasets::Profile& profile,
          std::vector<CategoryBins> categories, const Settings& settings,
          const datasets::Readers& readers);

  // Gives each feature the direction of its monotone constraint.
  void constrain(const std::vector<int>& directions);
  [[nodiscard]] bool is_constrained() const { return is_constrained_; }

  // For sparse rows whose nodes all search all columns. A column with fewer cells than `min_leaf`
  // that are not 0 can split no node, and so loses its place in histograms.
  void leave_out_rare(const datasets::Profile& profile, std::int64_t min_leaf);
  // After that, these give the features that have places, and each feature's place or -1.
  [[nodiscard]] const std::vector<int>& placed() const { return placed_; }
  [[nodiscard]] const std::vector<int>& places_of_features() const { return places_of_; }

  [[nodiscard]] const std::vector<kernel::Feature>& features() const { return features_; }
  [[nodiscard]] std::size_t bins() const { return bins_; }
  // The layout of a histogram that has room for any `picks` of the features, or with 0 for all.
  [[nodiscard]] std::vector<kernel::Feature> places(int picks) const;

  [[nodiscard]] const CategoryBins& categories(std::size_t feature) const {
    return categories_[feature];
  }
  [[nodiscard]] int bin_of(std::size_t feature, double value) const;

  // A threshold midway between the values of two bins, when those between them are empty. `next`
  // may be past the last bin, where only missing cells go right.
  [[nodiscard]] double threshold_between(std::size_t feature, int last, int next) const;
  [[nodiscard]] const Edge* edges_of(std::size_t feature) const { return edges_[feature].data(); }
  // All features' edges, each from the number of its first bin on.
  [[nodiscard]] std::vector<Edge> edges_by_bin() const;
  // Sets `needs_double` for a column where floats cannot tell a threshold from the next value.
  void mark_blurred_columns(TreeEnsemble& ensemble, int threads) const;
  // Tells the first tree's rules what they need of the training values.
  void prepare_rules(TrainedTrees& model) const;

  // The edges as kernel::bin_of takes them, for rows that have bins in place of categories.
  template <class T>
  [[nodiscard]] std::vector<T> search_trees() const;

 private:
  void share_edges(Cluster& cluster);
  [[nodiscard]] double short_threshold(const TreeNode& node) const;

  std::vector<kernel::Feature> features_;
  std::vector<std::vector<Edge>> edges_;
  std::vector<CategoryBins> categories_;
  std::vector<int> placed_, places_of_;
  std::size_t bins_ = 0;
  bool is_constrained_ = false;
  bool knows_gaps_ = false;  // whether the edges come from all rows, and not from a sample
};

}  // namespace tessera::tree
