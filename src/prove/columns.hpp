// The part of a model's columns that a proof is about.
#pragma once

#include "core/parameters.hpp"
#include "datasets/table.hpp"
#include "ir/domain.hpp"
#include "ir/model.hpp"

namespace tessera::prove {

// Each column's least and greatest value.
using ColumnRanges = std::vector<std::array<double, 2>>;

struct ColumnChoice {
  // `validity` has a table of its own, and so takes no --range-of.
  void declare(Declarer& d, bool takes_range_of);

  std::string domain, range_table;
  std::vector<std::string> fixed;
  InputContext inputs;
  ColumnRanges stored_ranges;  // They stand for the table where a paving gives its problem again.
};

// A model, and the path by which messages name it.
struct NamedModel {
  std::string path;
  std::shared_ptr<Model> model;
};

// Collective.
ColumnRanges ranges_of(const datasets::Readers& readers, const datasets::Table& table);
// Returns those of --range-of, or else what the model knows. Each rank reads the table by itself.
ColumnRanges known_ranges(const Model& model, const ColumnChoice& choice);

// Starts from `ranges`, which may be empty, and applies --domain and --fix. Throws InputError.
Domain choose_columns(const datasets::Schema& schema, const ColumnRanges& ranges,
                      const ColumnChoice& choice);

// The same columns as another model has them, which may number their categories otherwise. Throws
// InputError, naming both, if its columns are not the same.
Domain columns_for(const Model& model, const std::string& path, const Domain& columns,
                   const datasets::Schema& schema, const std::string& other_path);

}  // namespace tessera::prove
