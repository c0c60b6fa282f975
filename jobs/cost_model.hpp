// Least-squares models of where a job's time goes.
#pragma once

#include <array>

#include "core/document.hpp"

namespace tessera {

// The runs of one size on one number of ranks.
struct Setting {
  double work = 1;
  int ranks = 1;
  std::size_t parts = 0;        // See Work::parts.
  double waits = 0, bytes = 0;  // of the busiest rank; see Traffic
  int hosts = 1;
};

// One phase's seconds as a sum of terms, with no negative weight. A few runs fit several choices of
// terms about equally well, so it is the mean of those that best predict each setting from the
// others.
class PhaseModel {
 public:
  // The slowest rank lags by a part of its work, and the more ranks there are, the slower it is.
  static constexpr std::array term_names{
      "constant",         "work / ranks", "work",       "work / ranks log2 ranks",
      "waits log2 hosts", "MiB sent",     "log2 ranks", "(ranks - 1)"};

  // The start-up has only the first and the last two terms, and no other phase has those two.
  PhaseModel(const std::vector<Setting>& settings, const std::vector<double>& seconds,
             bool is_start);

  [[nodiscard]] double operator()(const Setting& setting) const;
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }

 private:
  std::vector<double> weights_;
};

// The machine that predictions are for, and the efficiency that its user wants.
struct Outlook {
  void fields(Archive& a) {
    a("ranks_per_node", ranks_per_node)("latency", latency)("bandwidth", bandwidth)("efficiency",
                                                                                    efficiency);
  }

  [[nodiscard]] int nodes_for(int count) const { return (count - 1) / ranks_per_node + 1; }
  // A wait is taken as an allreduce, up and down a binary tree of nodes. A node's ranks sum their
  // arrays before they send them, so it sends as much as its busiest rank.
  [[nodiscard]] double network_seconds(const Setting& setting) const;

  std::vector<int> ranks;
  int ranks_per_node = 1;
  double latency = 2e-6, bandwidth = 10.0 * (1 << 30);
  double efficiency = 0.7;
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
