// What the runs of a scaling study come to: a table, models of the time, a sheet and a chart.
#pragma once

#include "core/figure.hpp"
#include "jobs/cost_model.hpp"
#include "jobs/kind.hpp"

namespace tessera {

// The runs of one size on one number of ranks.
struct StudyPoint {
  struct Spread {
    void fields(Archive& a) { a("median", median)("least", least)("most", most); }
    double median = 0, least = 0, most = 0;
  };

  void fields(Archive& a);
  // The time after the start-up, on which speed-up and efficiency rest.
  [[nodiscard]] const Spread& running() const { return seconds.at("running"); }

  int ranks = 1, size = 1;
  double work = 0;
  RunSummary first_run;
  std::string digest;
  std::size_t runs = 0;
  double speed_up = 1, efficiency = 1;
  std::map<std::string, Spread> seconds = {};
};

struct StudyResult {
  struct Model {
    void fields(Archive& a) {
      a("phases", weights).at("error")("mean", mean_error)("worst", worst_error)("points", errors);
    }
    std::map<std::string, std::map<std::string, double>> weights;  // By phase and by term.
    double mean_error = 0, worst_error = 0;
    std::vector<double> errors;  // Each point is predicted by a model that is fitted without it.
  };
  struct Prediction {
    void fields(Archive& a) {
      a("ranks", ranks)("nodes", nodes)("size", size)("seconds", seconds)("start", start)("network",
                                                                                          network);
      a("speed_up", speed_up)("efficiency", efficiency)("bottleneck", bottleneck);
    }
    int ranks = 0, nodes = 0, size = 0;
    double seconds = 0, start = 0, network = 0;  // The first includes the last, but not the start.
    double speed_up = 0, efficiency = 0;
    std::string bottleneck = {};
    double bottleneck_share = 0;
  };

  void fields(Archive& a);
  [[nodiscard]] Lines table() const;
  [[nodiscard]] Lines findings() const;
  [[nodiscard]] Status status() const { return digests_agree ? Status::done : Status::failed; }

  bool is_weak = false;
  std::vector<std::string> phases;
  std::string grows;  // It is empty if all runs had the same work.
  std::vector<StudyPoint> points;
  bool has_work_as_asked = true, compares_digests = false, digests_agree = true;
  std::optional<std::string> digest;
  std::optional<Regression> regression;
  std::optional<Model> model;
  Outlook outlook;
  bool spans_hosts = false;  // The runs then include a network, and none is added.
  bool has_waits = true;     // Runs of Tessera 0.1.0 did not count them.
  std::vector<Prediction> predictions;
  std::optional<Prediction> advice;  // the most nodes that have the efficiency wanted
};

class Study {
 public:
  struct Run {
    void fields(Archive& a) { a("ranks", ranks)("size", size)("factor", factor)("result", result); }

    int ranks = 1;
    int size = 1;    // The series that it belongs to.
    int factor = 1;  // The job was enlarged by this: the size, and more in a weak study.
    Document result = {};
  };

  // `runs` are in order of size and then of ranks, and there is at least one.
  Study(const Scaling& scaling, bool is_weak, const std::vector<Run>& runs);

  [[nodiscard]] StudyResult result(const Outlook& outlook) const;
  // It has a row for each run.
  [[nodiscard]] std::string csv() const;
  [[nodiscard]] Chart chart(std::string title) const;

 private:
  struct Measured : RunSummary {
    void fields(Archive& a) { RunSummary::fields(a("digest", digest)); }
    std::string digest;
    int factor = 1;
  };
  struct Point : StudyPoint {
    [[nodiscard]] Setting setting() const {
      return {work, ranks, parts, waits, bytes, std::max(first_run.hosts, 1)};
    }
    [[nodiscard]] double time() const { return running().median; }

    std::size_t parts = 0;
    double waits = 0, bytes = 0;
    std::vector<Measured> repeats = {};
  };

  [[nodiscard]] double seconds(const Measured& run, const std::string& phase) const;
  [[nodiscard]] StudyPoint::Spread spread(const Point& point, const std::string& phase) const;
  [[nodiscard]] std::vector<PhaseModel> models(std::size_t left_out) const;
  void compare_digests(StudyResult& result) const;
  [[nodiscard]] std::optional<Regression> regress() const;
  [[nodiscard]] Setting setting_on(int ranks) const;
  [[nodiscard]] StudyResult::Prediction predict(const std::vector<PhaseModel>& all, int ranks,
                                                const StudyResult& result) const;
  void fit_model(StudyResult& result) const;

  std::vector<std::string> phases_;  // The last is "other".
  std::string grows_;
  bool is_weak_;
  std::vector<Point> points_;
};

}  // namespace tessera
