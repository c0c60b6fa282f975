// Synthetic tables of any size. A row depends only on the options and its number.
#pragma once

#include "core/parameters.hpp"
#include "datasets/messages.hpp"
#include "datasets/write.hpp"

namespace tessera::datasets {

struct GeneratorParameters {
  enum class Kind : std::uint8_t { noisy_xor, classification, regression, messages, patterns };

  void declare(Declarer& d);

  std::optional<Kind> kind = {};
  std::uint64_t rows = 5000;
  std::optional<std::int64_t> features = {}, symbols = {}, order = {};
  std::uint32_t classes = 2;
  std::optional<double> noise = {};
  std::uint64_t seed = 1;
};

class Generator {
 public:
  // Throws InputError.
  explicit Generator(const GeneratorParameters& given);

  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] Precision precision() const;
  [[nodiscard]] Batch rows(std::uint64_t first, std::size_t count, int threads) const;

 private:
  using Kind = GeneratorParameters::Kind;

  // Each fills a row's features and returns its label.
  double noisy_xor(std::uint64_t row, double* features) const;
  double clustered(std::uint64_t row, double* features) const;
  double smooth(std::uint64_t row, double* features) const;
  // These have no label.
  double message(std::uint64_t row, double* features) const;
  double pattern(std::uint64_t row, double* features) const;

  Kind kind_;
  std::uint64_t seed_;
  std::uint32_t width_, classes_;
  double noise_;
  std::optional<RandomMessages> messages_;
  Schema schema_;
};

}  // namespace tessera::datasets
