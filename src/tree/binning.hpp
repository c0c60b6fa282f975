// How each column's values fall into bins.
#pragma once

#include "tree/category_bins.hpp"
#include "tree/edges.hpp"
#include "tree/settings.hpp"

namespace tessera::tree {

class Binning {
 public:
  Binning() = default;
  // With `settings.streaming`, columns of numbers get no edges.
  Binning(const datasets::Schema& schema, const datasets::Profile& profile,
          std::vector<CategoryBins> categories, const Settings& settings, int threads);

  [[nodiscard]] const std::vector<kernel::Feature>& features() const { return features_; }
  [[nodiscard]] std::size_t bins() const { return bins_; }
  // Of a histogram that has room for any `picks` of the features; with none, the features.
  [[nodiscard]] std::vector<kernel::Feature> places(int picks) const;

  [[nodiscard]] const CategoryBins& categories(std::size_t feature) const {
    return categories_[feature];
  }
  [[nodiscard]] int bin_of(std::size_t feature, double value) const;

  // A threshold midway between the values of two bins, when those between them are empty. `next`
  // may be past the last bin, where only missing cells go right.
  [[nodiscard]] double threshold_between(std::size_t feature, int last, int next) const;
  // The bin whose edge is nearest to that. An ensemble splits there, as it also routes rows that
  // the node did not count, and knows only their bins.
  [[nodiscard]] int bin_between(std::size_t feature, int last, int next) const;
  // Whether floats cannot tell a threshold from the next value above it.
  [[nodiscard]] bool blurs(std::size_t feature, double threshold) const;

  // As kernel::bin_of takes them, for rows whose categories have been replaced by their bins.
  template <class T>
  [[nodiscard]] std::vector<T> search_trees() const;

 private:
  std::vector<kernel::Feature> features_;
  std::vector<std::vector<Edge>> edges_;
  std::vector<CategoryBins> categories_;
  std::size_t bins_ = 0;
};

}  // namespace tessera::tree
