// A model's scores on each set of rows, and what a result says of its data.
#pragma once

#include "core/document.hpp"
#include "core/lines.hpp"
#include "datasets/partition.hpp"
#include "datasets/target.hpp"
#include "learn/metric.hpp"

namespace tessera {

enum class Set : std::uint8_t { training, holdout, tuning, test, validation, out_of_bag };
inline constexpr std::array set_names{"training", "holdout",    "tuning",
                                      "test",     "validation", "out_of_bag"};

template <class T>
struct PerSet : std::array<T, set_names.size()> {
  T& operator[](Set set) { return this->at(static_cast<std::size_t>(set)); }
  const T& operator[](Set set) const { return this->at(static_cast<std::size_t>(set)); }
};
using SetValues = PerSet<std::optional<double>>;

inline const char* name_of(Set set) { return set_names.at(static_cast<std::size_t>(set)); }

// The set that stands for a result: of those with a value, the one that is furthest from training.
Set headline_set(const SetValues& values);

// Returns words such as " (majority class 62.50%)", or nothing.
std::string baseline_text(std::optional<double> baseline);

// Lists the keys SET_suffix of the sets that have a value.
void set_fields(Archive& a, const std::string& suffix, SetValues& values);

// The number of rows with each label that training never saw.
using UnseenLabels = std::map<std::string, std::uint64_t>;
void describe_unseen(const UnseenLabels& labels, Lines& lines);

class Metrics;

struct Scores {
  struct Threshold {
    void fields(Archive& a) { a("positive", positive)("value", value); }
    std::string positive;
    double value = 0;
  };

  void fields(Archive& a);
  // All keys but `rows` and `diagnostics`.
  void score_fields(Archive& a);
  void describe(Lines& lines) const;

  // The baseline is the accuracy of always predicting the commonest class. Regression has none.
  void set(Set set, double score, std::uint64_t row_count, double baseline);
  // Takes all that was measured on a set. Its score stays if the learner has given one already.
  void take(Set set, Metrics& metrics);
  // Notes the target's threshold, if it has one, and then forgets the scores that were had without.
  void note_decision(const datasets::Target& target);
  [[nodiscard]] std::optional<double> headline() const { return values[headline_set(values)]; }
  [[nodiscard]] std::optional<double> headline_baseline() const {
    return baselines[headline_set(baselines)];
  }

  Metric metric = Metric::accuracy;
  SetValues values{}, baselines{}, losses{};
  PerSet<std::optional<std::uint64_t>> rows{};
  UnseenLabels unseen_labels = {};
  PerSet<Measures> measures{};                  // Only sets that were not learnt from have them.
  std::optional<Diagnostics> diagnostics = {};  // They are of the headline set.
  std::optional<Threshold> threshold = {};
};

// The columns and the rows that were not used.
struct Omissions {
  void fields(Archive& a);
  void describe(Lines& lines) const;

  std::vector<std::string> identifiers = {};
  std::optional<datasets::LeftOut> left_out = {}, test_left_out = {};
};

// The part that the results of all supervised learners share.
struct TrainResult {
  void fields(Archive& a);
  // Adds the scores and the omissions.
  void describe_scores(Lines& lines) const;
  // Returns "3 classes" or "regression".
  [[nodiscard]] std::string task() const;

  std::optional<std::string> digest;  // There is none until the job has finished.
  Scores scores;
  Omissions omissions;
  std::optional<std::vector<std::string>> classes;
};

}  // namespace tessera
