// Which fanal stands for which cell: a column is a cluster, and each of its symbols a fanal.
#pragma once

#include <map>
#include <unordered_map>

#include "datasets/table.hpp"
#include "kernels/clique/network.hpp"

namespace tessera::clique {

namespace kernel = kernels::clique;

class Alphabet {
 public:
  static constexpr int none = -1;

  // The symbols are its columns' categories.
  explicit Alphabet(datasets::Schema schema);

  // Collective. Adds the table's symbols. All are sorted by value, or else by their bytes.
  [[nodiscard]] datasets::Schema widened_by(Cluster& cluster, const datasets::Table& table) const;

  [[nodiscard]] const datasets::Schema& schema() const { return schema_; }
  // Each cluster's first fanal, and the end.
  [[nodiscard]] const std::vector<int>& starts() const { return starts_; }
  [[nodiscard]] int fanals() const { return starts_.back(); }
  [[nodiscard]] int cluster_of(int fanal) const;
  [[nodiscard]] const std::string& symbol_of(int fanal) const;
  // Hashes a message's symbols, so that the hash holds in a wider alphabet too.
  [[nodiscard]] std::uint64_t hash_of(std::span<const int> fanals) const;
  // Finds a symbol by its spelling, or failing that by its value, as programs write 7 as 7.0.
  [[nodiscard]] int fanal_of(std::size_t cluster, const std::string& symbol) const;

 private:
  datasets::Schema schema_;
  std::vector<int> starts_{0};
  std::vector<std::unordered_map<std::string, int>> by_spelling_;
  std::vector<std::map<double, int>> by_value_;
};

// Encodes a table's rows as fanals.
class Speller {
 public:
  Speller(const Alphabet& alphabet, const datasets::Table& table, bool decimal_comma = false);

  // Alphabet::none if the cell is missing, or its symbol has no fanal.
  [[nodiscard]] int fanal_of(std::size_t column, double cell) const;
  void append(const datasets::Batch& batch, std::size_t row, std::vector<int>& fanals) const;

 private:
  const Alphabet& alphabet_;
  const std::vector<datasets::Column>& columns_;
  std::vector<std::vector<int>> of_categories_;
};

}  // namespace tessera::clique
