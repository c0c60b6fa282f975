// How each column's values fall into bins.
#pragma once

#include "datasets/profile.hpp"
#include "tree/settings.hpp"

namespace tessera::tree {

class Binning {
 public:
  Binning() = default;
  // With `settings.streaming`, columns of numbers get no edges.
  Binning(const datasets::Schema& schema, const datasets::Profile& profile,
          const Settings& settings, int threads);

  [[nodiscard]] const std::vector<kernel::Feature>& features() const { return features_; }
  [[nodiscard]] std::size_t bins() const { return bins_; }
  // Of a histogram that has room for any `picks` of the features; with none, the features.
  [[nodiscard]] std::vector<kernel::Feature> places(int picks) const;

  // Of numbers, the greatest value in each bin but the last. Of categories, the one in each bin;
  // the last bin is for all others.
  [[nodiscard]] const std::vector<double>& values(std::size_t feature) const {
    return values_[feature];
  }
  [[nodiscard]] int bin_of(std::size_t feature, double value) const;

  // As kernel::bin_of takes them, for rows whose categories have been replaced by their bins.
  template <class T>
  [[nodiscard]] std::vector<T> search_trees() const;

 private:
  std::vector<kernel::Feature> features_;
  std::vector<std::vector<double>> values_;
  std::size_t bins_ = 0;
};

// Of columns that seem only to tell rows apart, and of categories that got no bin.
std::vector<std::string> column_notices(const datasets::Table& table,
                                        const datasets::Profile& profile);

}  // namespace tessera::tree
