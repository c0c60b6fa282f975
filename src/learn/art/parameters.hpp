// The parameters of `train art` and `train artmap`, and the settings that they come to.
#pragma once

#include "kernels/art/categories.hpp"
#include "learn/parameters.hpp"

namespace tessera::art {

namespace kernel = kernels::art;

struct Vigilances {
  static Vigilances parse(const std::string& list);
  [[nodiscard]] std::string text() const;
  bool operator==(const Vigilances&) const = default;
  std::vector<double> values;
};

// One range for all columns of numbers, or one for each.
struct ColumnRanges {
  static ColumnRanges parse(const std::string& list);
  [[nodiscard]] std::string text() const { return typed; }
  std::vector<std::array<double, 2>> ends;
  std::string typed;
};

struct Parameters : TrainParameters {
  explicit Parameters(bool is_supervised)
      : supervised(is_supervised), vigilances{{supervised ? 0 : 0.75}} {}

  void declare(Declarer& d);
  void check() const;
  void enlarge(int factor);
  [[nodiscard]] bool is_list() const { return vigilances.values.size() > 1; }

  bool supervised;
  Vigilances vigilances;
  bool is_art1 = false, relabels = true;
  std::optional<bool> complements;
  double learning_rate = 1;
  std::optional<double> choice;
  std::int64_t epochs = 1;
  std::optional<ColumnRanges> domain;
  int max_categories = 20000;
  bool is_listed = false;  // Its vigilance is one of a list, so a runaway is a result and no error.
};

template <bool Supervised>
struct ParametersOf : Parameters {
  ParametersOf() : Parameters(Supervised) {}
};

struct Network;

// What is left at its default comes from the model of --from, if there is one.
struct Settings {
  // Throws InputError.
  explicit Settings(const Parameters& parameters);

  [[nodiscard]] kernel::Parameters parameters() const { return {vigilance, alpha, rate}; }

  const Parameters& given;
  bool supervised = given.supervised, relabels = supervised && given.relabels;
  bool binary = given.is_art1, complements = given.complements.value_or(!binary);
  double vigilance = given.vigilances.values[0];
  double alpha = given.choice.value_or(binary ? 1 : kernel::Parameters{}.alpha);
  unsigned rate;
  std::int64_t epochs = given.epochs;
  int max_categories = std::min(given.max_categories, 1 << 24);
  std::vector<std::array<double, 2>> domain = given.domain.value_or(ColumnRanges{}).ends;
  std::size_t batch_rows = given.batch_rows.value_or(10000);
  std::shared_ptr<const Network> earlier;
};

}  // namespace tessera::art
