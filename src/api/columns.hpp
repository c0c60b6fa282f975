// The part of a model's columns that a proof is about.
#pragma once

#include "model/model.hpp"

namespace tessera {

// --fix, and --range-of if the command has no table of its own.
std::vector<Option> column_choices(bool with_range_of);

using Ranges = std::vector<std::array<double, 2>>;

// Collective. Each column's least and greatest value.
Ranges ranges_of(const datasets::Readers& readers, const datasets::Table& table);

// From `ranges`, which may be empty, then --domain and --fix. Throws InputError.
Domain choose_columns(const datasets::Schema& schema, const Ranges& ranges, const Options& options);

// The same columns as another model has them, which may number their categories otherwise. Throws
// InputError, naming both, if its columns are not the same.
Domain columns_for(const Model& model, const std::string& path, const Domain& columns,
                   const datasets::Schema& schema, const std::string& other_path);

}  // namespace tessera
