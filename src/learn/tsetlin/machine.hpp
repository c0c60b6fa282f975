// A Tsetlin machine apart from its automata, and how both are stored.
#pragma once

#include "ir/model.hpp"
#include "learn/sparse_rows.hpp"
#include "learn/tsetlin/parameters.hpp"
#include "learn/tsetlin/state_tables.hpp"

namespace tessera::tsetlin {

inline constexpr store::Format model_format{"tsetlin machine", 3};

struct Machine {
  datasets::Schema schema;
  Binarizer binarizer;    // without bits if there is an image
  Vocabulary vocabulary;  // Its bits follow those.
  Image image;
  datasets::Target target;
  Settings settings;
  History history;
  Search search;
  std::optional<double> sample_temperature = {};  // as calibration.hpp finds it

  [[nodiscard]] int classes() const { return std::max(static_cast<int>(target.classes.size()), 1); }
  [[nodiscard]] int banks() const { return settings.coalesced ? 1 : classes(); }
  [[nodiscard]] kernel::Shape shape() const;
  [[nodiscard]] kernel::Rule rule() const {
    return settings.rule(classes(), target.is_multi_label());
  }
  // Returns a machine that has only these of its bits, whose numbers rise. It is not for an image.
  [[nodiscard]] Machine keeping(std::span<const std::uint32_t> bits) const;

  // The first writes the shape's `row_words` for each row, and the second is not for images.
  void encode(const kernels::Device& device, const datasets::Batch& batch, kernel::Word* rows,
              Surprises& surprises) const;
  [[nodiscard]] SparseRows encode(const datasets::Batch& batch, Surprises& surprises) const;

  // Regression spreads the labels' range over the votes from 0 to the threshold.
  [[nodiscard]] std::int32_t votes_for(double label) const;
  // A class's number, or the value, for a row's `pack_winner`.
  [[nodiscard]] double answer_of(std::int64_t winner) const;

  // `votes` has those of each class for some rows, class by class.
  void append_predictions(std::span<const std::int32_t> votes, bool with_scores,
                          BatchPredictions& to) const;

  // `classes` are the digests of its classes, in order. Columns' names and the temperature have no
  // part in it.
  [[nodiscard]] std::string digest(const std::string& classes) const;
};

// Returns the features of each patch of an encoded row, or without convolution those of the row.
std::vector<kernel::Word> patch_features(const kernel::Shape& shape, const kernel::Word* row);

std::string digest_of(const kernel::ClassState& state);

void write_machine(store::Writer& file, const Machine& machine);
// Throws InputError if the file's parts do not fit together.
Machine read_machine(const store::Reader& file, const std::string& path);

}  // namespace tessera::tsetlin
