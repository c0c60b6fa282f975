// A Tsetlin machine apart from its automata, and how both are stored.
#pragma once

#include "ir/model.hpp"
#include "learn/tsetlin/parameters.hpp"
#include "store/file.hpp"

namespace tessera::tsetlin {

inline constexpr store::Format model_format{"tsetlin machine", 2};

struct Machine {
  datasets::Schema schema;
  Binarizer binarizer;  // without bits if there is an image
  Image image;
  datasets::Target target;
  Settings settings;
  History history;
  Search search;

  [[nodiscard]] int classes() const { return std::max(static_cast<int>(target.classes.size()), 1); }
  [[nodiscard]] kernel::Shape shape() const {
    return {
        image.is_given() ? image.patches().features() : static_cast<int>(binarizer.bits().size()),
        settings.clauses,
        settings.states,
        !target.is_regression(),
        settings.fuzzy,
        image.patches()};
  }
  // Whether its clauses are true or false of a table's columns.
  [[nodiscard]] bool is_plain() const { return !image.is_given() && settings.fuzzy == 0; }

  // Writes the shape's `row_words` for each row.
  void encode(const datasets::Batch& batch, kernel::Word* rows, Surprises& surprises) const {
    image.is_given() ? image.encode(batch, rows, surprises)
                     : binarizer.encode(batch, rows, surprises);
  }

  // Regression spreads the labels' range over the votes from 0 to the threshold.
  [[nodiscard]] std::int32_t votes_for(double label) const;
  // A class's number, or the value, for a row's `pack_winner`.
  [[nodiscard]] double answer_of(std::int64_t winner) const;

  // `votes` has those of each class for some rows, class by class.
  void append_predictions(std::span<const std::int32_t> votes, bool with_scores,
                          BatchPredictions& to) const;

  // `classes` are the digests of its classes, in order. Columns' names have no part in it.
  [[nodiscard]] std::string digest(const std::string& classes) const;
};

// Returns the features of each patch of an encoded row, or without convolution those of the row.
std::vector<kernel::Word> patch_features(const kernel::Shape& shape, const kernel::Word* row);

std::string digest_of(const kernel::ClassState& state);

void write_machine(store::Writer& file, const Machine& machine);
// Throws InputError if the file's parts do not fit together.
Machine read_machine(const store::Reader& file, const std::string& path);

// The automata of any number of classes, one after another, in a model or a checkpoint's shard.
// `prefix` starts the tables' names.
void add_state_tables(store::Writer& file, const std::string& prefix, const kernel::Shape& shape);
// Throws InputError unless they hold so many classes of that shape.
void require_state_tables(const store::Reader& file, const std::string& prefix,
                          const kernel::Shape& shape, std::size_t classes);
void append_state(store::Writer& file, const std::string& prefix, const kernel::ClassState& state);
kernel::Clauses read_clauses(const store::Reader& file, const std::string& prefix,
                             const kernel::Shape& shape, std::size_t index);
kernel::ClassState read_state(const store::Reader& file, const std::string& prefix,
                              const kernel::Shape& shape, std::size_t index);

}  // namespace tessera::tsetlin
