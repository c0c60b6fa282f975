// What is learnt from the labels: one of some classes, or a number.
#pragma once

#include <map>

#include "datasets/profile.hpp"

namespace tessera::datasets {

enum class Task : std::uint8_t { classification, regression };

// A model of two classes predicts the positive one where its score is at least the threshold.
struct Decision {
  void fields(Archive& a) { a("positive", positive)("threshold", threshold); }

  int positive = 1;
  double threshold = 0;
};

struct Target {
  std::vector<std::string> classes;  // in order of value, or of their bytes; none in regression
  double least = 0, most = 0;        // only in regression
  std::optional<Decision> decision = {};  // Without it, the class with the highest score wins.
  // A multi-label row has any number of classes, and its label lists them with this between.
  std::string separator = {};
  // A model that gives votes has calibrated probabilities if it has this; see `calibrate`.
  std::optional<double> temperature = {};

  [[nodiscard]] bool is_multi_label() const { return !separator.empty(); }
  [[nodiscard]] bool is_regression() const { return classes.empty(); }
  [[nodiscard]] Task task() const {
    return is_regression() ? Task::regression : Task::classification;
  }
  void fields(Archive& a);
  // Throws InputError, naming the option.
  [[nodiscard]] int class_named(const std::string& typed, const std::string& option) const;
};

// Without a `task`, the labels decide. Throws InputError if there is nothing to learn.
Target fit_target(const Table& table, const Profile& profile, std::optional<Task> task,
                  std::vector<std::string>& notices);

// A table's labels as a target has them, with an account of those that it lacks.
class Truth {
 public:
  static constexpr double unseen = -1;

  Truth(const Target& target, const Table& table);

  // The number of a label's class, or `unseen`; in regression, the label. NaN if it is missing.
  double operator()(double label, std::uint64_t place);

  // For training that goes on from a model, and meets an unseen label.
  [[nodiscard]] InputError no_such_class(double label, std::uint64_t place) const;

  // The rows that had each unseen label.
  [[nodiscard]] std::map<std::string, std::uint64_t> unseen_labels() const;
  [[nodiscard]] std::vector<std::string> notices() const;

 private:
  struct Label {
    double number;
    std::string name;
    std::uint64_t rows = 0;
    std::uint64_t first_place = 0;
  };

  const Target& target_;
  const Table& table_;
  const Column& column_;
  std::map<std::string, double> numbers_;
  std::map<double, Label> met_;
};

}  // namespace tessera::datasets
