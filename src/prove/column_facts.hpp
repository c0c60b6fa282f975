// What a table or a model tells of the values that its columns take.
#pragma once

#include "core/parameters.hpp"
#include "datasets/table.hpp"

namespace tessera::prove {

struct ColumnFacts {
  void fields(Archive& a) {
    a("range", range).optional("integer", is_integer).optional("categories", categories);
  }

  std::optional<std::array<double, 2>> range = {};
  bool is_integer = false;
  std::vector<std::string> categories = {};  // as they are spelt, if they are known
};

using Facts = std::vector<ColumnFacts>;

// A table that one rank reads by itself, in the columns of a model.
datasets::Table unlabelled_table(Cluster& alone, const std::string& path,
                                 const datasets::Schema& schema, const InputContext& inputs);
// Reads the whole table on this rank.
Facts facts_in(const datasets::Table& table);

// Every column is a feature, whatever it looks like.
datasets::Table whole_table(Cluster& alone, const std::string& path, const InputContext& inputs);

}  // namespace tessera::prove
