// What the runs of a scaling study come to: a table, models of the time, a sheet and a chart.
#pragma once

#include "core/figure.hpp"
#include "jobs/cost_model.hpp"
#include "jobs/kind.hpp"

namespace tessera {

class Study {
 public:
  struct Run {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    int ranks = 1;
    int size = 1;    // the series that it belongs to
    int factor = 1;  // by which the job was enlarged: the size, and more in a weak study
    Json result;
  };

  // `runs` are in order of size and then of ranks, and there is at least one.
  Study(const Scaling& scaling, bool is_weak, const std::vector<Run>& runs);

  // Its status is `failed` if runs of one job differ, unless `may_differ`.
  [[nodiscard]] Report report(const std::vector<int>& predicted_ranks, bool may_differ) const;
  // A row for each run.
  [[nodiscard]] std::string csv() const;
  [[nodiscard]] Chart chart(std::string title) const;

 private:
  // The repeats of one size on one number of ranks.
  struct Point {
    std::vector<Run> runs;
    Setting setting;
    double speed_up = 1, efficiency = 1;

    [[nodiscard]] int size() const { return runs[0].size; }
  };

  [[nodiscard]] double seconds(const Run& run, const std::string& phase) const;
  // In order.
  [[nodiscard]] std::vector<double> seconds(const Point& point, const std::string& phase) const;
  [[nodiscard]] std::vector<PhaseModel> models(std::size_t left_out) const;
  void tell_table(Report& report) const;
  void tell_growth(Report& report) const;
  void tell_digests(bool may_differ, Report& report) const;
  void tell_regression(Report& report) const;
  void tell_models(const std::vector<int>& predicted_ranks, Report& report) const;

  std::vector<std::string> phases_;  // the last is "other"
  std::string grows_;
  bool is_weak_;
  std::vector<Point> points_;
};

}  // namespace tessera
