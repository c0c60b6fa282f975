// What `train tsetlin` reports, of one machine or of several seeds.
#pragma once

#include "jobs/kind.hpp"
#include "learn/tsetlin/parameters.hpp"

namespace tessera::tsetlin {

struct SeedResult {
  void fields(Archive& a) {
    scores.score_fields(a("seed", seed)("digest", digest)("specificity", specificity));
  }

  std::uint64_t seed = 0;
  std::string digest;
  double specificity = 0;
  Scores scores;
};

struct Result : TrainResult {
  // The scores of the seeds that have finished.
  struct Spread {
    double mean = 0, deviation = 0, least = 0, most = 0;
    std::optional<double> baseline = {};
  };

  void fields(Archive& a);
  [[nodiscard]] Lines describe() const;
  [[nodiscard]] Work work() const;
  [[nodiscard]] Spread spread() const;

  Settings settings;
  std::size_t columns = 0, epochs = 0;
  std::size_t kept_epoch = 0;  // It is 0 unless early stopping has gone back to an earlier one.
  int bits = 0;
  std::size_t terms = 0;  // of the vocabulary, which are among the bits
  bool is_multi_label = false;
  double specificity = 0;
  std::optional<Image> image;
  std::optional<History> history;  // A model's file has it in a record of its own.
  std::optional<std::vector<SeedResult>> seeds;
  Set scored_on = Set::training;
};

}  // namespace tessera::tsetlin
