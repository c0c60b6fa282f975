// Least-squares models of where a job's time goes.
#pragma once

#include <array>

#include "core/document.hpp"

namespace tessera {

// The runs of one size on one number of ranks.
struct Setting {
  double work = 1;
  int ranks = 1;
  std::size_t parts = 0;  // See Work::parts.
};

// One phase's seconds as a sum, with no negative weight, of up to three terms. The terms are those
// that best predict each setting from the others.
class PhaseModel {
 public:
  static constexpr std::array term_names{"constant", "work / ranks", "work", "log2 ranks",
                                         "(ranks - 1)"};

  PhaseModel(const std::vector<Setting>& settings, const std::vector<double>& seconds,
             bool depends_on_work);

  [[nodiscard]] double operator()(const Setting& setting) const;
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }

 private:
  std::vector<double> weights_;
};

// The total time as a constant plus a multiple of each of some phases' times.
struct Regression {
  void fields(Archive& a) {
    a("constant", constant)("r2", r2)("multiples", multiples)("variance_shares", variance_shares);
  }

  double constant = 0, r2 = 0;
  // A phase's share is its covariance with the total, over the total's variance.
  std::map<std::string, double> multiples = {}, variance_shares = {};
};

// `phases` has each named phase's seconds in every run. They join in order of their shares, if they
// explain more and there are runs to spare.
Regression fit_regression(const std::vector<std::string>& names,
                          const std::vector<std::vector<double>>& phases,
                          const std::vector<double>& totals);

}  // namespace tessera
