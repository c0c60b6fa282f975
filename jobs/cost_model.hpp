// Least-squares models of where a job's time goes.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace tessera {

// The runs of one size on one number of ranks.
struct Setting {
  double work = 1;
  int ranks = 1;
  std::size_t parts = 0;  // as in Scaling::Work
};

// One phase's seconds as a sum, with no negative weight, of up to three terms. The terms are those
// that best predict each setting from the others.
class PhaseModel {
 public:
  static constexpr std::array term_names{"", "work / ranks", "work", "log2 ranks", "(ranks - 1)"};

  PhaseModel(const std::vector<Setting>& settings, const std::vector<double>& seconds,
             bool depends_on_work);

  [[nodiscard]] double operator()(const Setting& setting) const;
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }

 private:
  std::vector<double> weights_;
};

// The total as a constant and a multiple of each of some phases, which join in order of their
// shares if they explain more and there are runs to spare.
struct Regression {
  // `phases` has each phase's seconds in every run.
  Regression(const std::vector<std::vector<double>>& phases, const std::vector<double>& totals);

  double constant = 0, r2 = 0;
  std::vector<std::pair<std::size_t, double>> terms;  // a phase's number, and its multiple
  std::vector<double>
      shares;  // of each phase: its covariance with the total, over the total's variance
};

}  // namespace tessera
