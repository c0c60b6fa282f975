// What a Hopfield network stores, from a table and in a file.
#pragma once

#include "datasets/table.hpp"
#include "kernels/hopfield/network.hpp"
#include "learn/memory.hpp"
#include "learn/training_data.hpp"
#include "store/file.hpp"

namespace tessera::hopfield {

namespace kernel = kernels::hopfield;

inline constexpr store::Format memory_format{"hopfield network", 1};

// Squares of larger values would leave single precision.
inline constexpr double largest_real = 1e15;

enum class Rule : std::uint8_t { hebb, storkey, pseudo_inverse, modern };
inline constexpr std::array rule_names{"hebb", "storkey", "pseudo-inverse", "modern"};
inline const char* name_of(Rule rule) { return rule_names.at(static_cast<std::size_t>(rule)); }

// A network without its arrays.
struct Outline {
  void fields(Archive& a) {
    a.word("rule", rule, rule_names)("patterns", patterns)("low", low)("high", high)(
        "threshold", threshold)("variance", variance);
  }

  datasets::Schema schema;
  Rule rule = Rule::hebb;
  std::uint64_t patterns = 0;
  double low = 0, high = 0;         // the least and the greatest value, which stand for -1 and +1
  std::optional<double> threshold;  // from --binarize
  double variance = 0;              // of real patterns, summed over the columns

  [[nodiscard]] int neurons() const { return static_cast<int>(schema.features.size()); }
  [[nodiscard]] bool is_modern() const { return rule == Rule::modern; }
  [[nodiscard]] bool has_matrix() const { return rule != Rule::hebb && !is_modern(); }
  [[nodiscard]] bool is_set(double value) const {
    return value > threshold.value_or(low / 2 + high / 2);
  }
  // The memory that a rank needs for recall.
  [[nodiscard]] double bytes() const;
  [[nodiscard]] double cpu_seconds_per_probe() const;
  [[nodiscard]] kernel::ModernNetwork::Settings usual_settings() const;
};

struct Patterns {
  Outline outline;
  std::vector<kernels::BitWord> bits;  // in rows of words_for(neurons)
  std::vector<float> reals;            // A modern network has these in place of bits.
  std::vector<double> labels;
  kernel::Weights weights;

  [[nodiscard]] std::string digest() const;
};

// Both are collective, and throw InputError. Each rank reads a share of the rows and gets them all.
Outline scan_patterns(const TrainingData& data, Rule rule, std::optional<double> threshold);
Patterns read_patterns(Cluster& cluster, const datasets::Table& table, Outline outline);

void write_patterns(store::Writer& file, const Patterns& patterns);
Outline read_outline(const store::Reader& file);
Patterns read_patterns(const store::Reader& file);
std::unique_ptr<Memory> open_memory(const std::filesystem::path& path);

}  // namespace tessera::hopfield
