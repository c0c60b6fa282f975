// The part of a model's columns that a proof is about.
#pragma once

#include "ir/distribution.hpp"
#include "ir/model.hpp"
#include "prove/column_facts.hpp"

namespace tessera::prove {

struct ColumnChoice {
  // `validity` has a table of its own, and its measures are for real numbers, so it is not
  // `is_full`.
  void declare(Declarer& d, bool is_full);

  // Whether it has more than --domain.
  [[nodiscard]] bool is_for_a_model() const {
    return !range_table.empty() ||
           fixed.size() + allowed.size() + integers.size() + reals.size() + missing.size() > 0;
  }

  std::string domain, range_table;
  std::vector<std::string> fixed, allowed, integers, reals, missing;
  InputContext inputs;
  Facts stored_facts;  // They stand for the table where a paving gives its problem again.
};

// A model, and the path by which messages name it.
struct NamedModel {
  std::string path;
  std::shared_ptr<Model> model;
};

// Those of --range-of, or else what the models know of these columns.
Facts facts_about(const std::vector<const Model*>& models, const datasets::Schema& schema,
                  const ColumnChoice& choice);
// Of a table that gave the ranges, these keep only what the domain shows anyway.
Facts facts_shown_by(const Domain& columns);

enum class Ranging : std::uint8_t {
  continuous,  // Every column is a real number in a finite range, or is fixed.
  bounded,
  may_be_unbounded,
};

// Starts from the facts, and applies the choice. The schema gains any categories that only the
// facts have. A distribution takes the place of the facts' ranges. Throws InputError.
Domain choose_columns(datasets::Schema& schema, const Facts& facts, const ColumnChoice& choice,
                      Ranging ranging, const Component* distribution = nullptr);
// Throws InputError unless all have finite ranges.
void require_ranges(const Domain& columns);

// The column that a user means, by its name or its number from 1. Throws InputError.
std::size_t column_named(const datasets::Schema& schema, const std::string& typed,
                         const std::string& flag);

// 0, 1, ...: the places of a model's columns in a domain of just those.
std::vector<int> in_order(std::size_t count);

}  // namespace tessera::prove
