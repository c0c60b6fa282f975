// A Tsetlin machine apart from its automata, and how both are stored.
#pragma once

#include "datasets/binarizer.hpp"
#include "datasets/target.hpp"
#include "store/file.hpp"
#include "tsetlin/history.hpp"
#include "tsetlin/settings.hpp"

namespace tessera::tsetlin {

inline constexpr store::Format model_format{"tsetlin machine", 1};

struct Machine {
  datasets::Schema schema;
  datasets::Binarizer binarizer;
  datasets::Target target;
  Settings settings;
  History history;
  Search search;

  [[nodiscard]] int classes() const { return std::max(static_cast<int>(target.classes.size()), 1); }
  [[nodiscard]] std::string metric() const;
  [[nodiscard]] kernel::Shape shape() const {
    return {static_cast<int>(binarizer.bits().size()), settings.clauses, settings.states,
            !target.is_regression()};
  }

  // Regression spreads the labels' range over the votes from 0 to the threshold.
  [[nodiscard]] std::int32_t votes_for(double label) const;
  [[nodiscard]] double value_of(std::int32_t votes) const;
  // A class's number, or the value, for a row's `pack_winner`.
  [[nodiscard]] double answer_of(std::int64_t winner) const;

  // `classes` are the digests of its classes, in order. Columns' names have no part in it.
  [[nodiscard]] std::string digest(const std::string& classes) const;
};

std::string digest_of(const kernel::ClassState& state);

void write_machine(store::Writer& file, const Machine& machine);
// Throws InputError if the file's parts do not fit together.
Machine read_machine(const store::Reader& file, const std::string& path);

// The automata of any number of classes, one after another, in a model or a checkpoint's shard.
// `prefix` starts the tables' names.
void add_state_tables(store::Writer& file, const std::string& prefix, const kernel::Shape& shape);
void append_state(store::Writer& file, const std::string& prefix, const kernel::ClassState& state);
kernel::Clauses read_clauses(const store::Reader& file, const std::string& prefix,
                             const kernel::Shape& shape, std::size_t index);
kernel::ClassState read_state(const store::Reader& file, const std::string& prefix,
                              const kernel::Shape& shape, std::size_t index);

}  // namespace tessera::tsetlin
