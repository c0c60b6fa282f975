#include "jobs/study.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/text.hpp"

namespace tessera {

Study::Study(const Scaling& scaling, bool is_weak, const std::vector<Run>& runs)
    : phases_(scaling.phases), grows_(scaling.grows), is_weak_(is_weak) {
  phases_.insert(phases_.begin(), "start");
  phases_.emplace_back("other");
  const double unit = scaling.work(runs[0].result).amount;
  for (const Run& run : runs) {
    const Work work = scaling.work(run.result);
    auto measured = run.result.as<Measured>();
    measured.factor = run.factor;
    if (points_.empty() || points_.back().size != run.size || points_.back().ranks != run.ranks) {
      const RunSummary& summary = measured;
      points_.push_back(
          {{run.ranks, run.size, work.amount / unit, summary, measured.digest}, work.parts});
    }
    points_.back().repeats.push_back(measured);
  }
  for (Point& point : points_) {
    point.runs = point.repeats.size();
    point.seconds["total"] = spread(point, "total");
    for (const std::string& phase : phases_) point.seconds[phase] = spread(point, phase);
    const Point& first = *std::ranges::find(points_, point.size, &Point::size);
    point.speed_up = (point.work / point.total()) / (first.work / first.total());
    point.efficiency = point.speed_up * first.ranks / point.ranks;
  }
}

double Study::seconds(const Measured& run, const std::string& phase) const {
  if (phase != "other") return run.seconds.contains(phase) ? run.seconds.at(phase) : 0;
  double rest = run.seconds.at("total");
  for (const std::string& named : std::span(phases_).first(phases_.size() - 1))
    rest -= seconds(run, named);
  return std::max(rest, 0.0);
}

StudyPoint::Spread Study::spread(const Point& point, const std::string& phase) const {
  std::vector<double> all;
  all.reserve(point.repeats.size());
  for (const Measured& run : point.repeats) all.push_back(seconds(run, phase));
  std::ranges::sort(all);
  return {(all[(all.size() - 1) / 2] + all[all.size() / 2]) / 2, all.front(), all.back()};
}

void Study::compare_digests(StudyResult& result) const {
  std::map<int, std::set<std::string>> digests;
  std::size_t runs = 0;
  for (const Point& point : points_) {
    runs += point.runs;
    for (const Measured& run : point.repeats) digests[run.factor].insert(run.digest);
  }
  result.compares_digests = runs > digests.size();
  result.digests_agree =
      std::ranges::all_of(digests, [](const auto& one) { return one.second.size() == 1; });
  if (result.digests_agree && digests.size() == 1) result.digest = points_[0].digest;
}

std::optional<Regression> Study::regress() const {
  std::vector<std::vector<double>> phases(phases_.size());
  std::vector<double> totals;
  for (const Point& point : points_) {
    for (const Measured& run : point.repeats) {
      totals.push_back(seconds(run, "total"));
      for (std::size_t i = 0; i < phases.size(); ++i) phases[i].push_back(seconds(run, phases_[i]));
    }
  }
  if (totals.size() < 3) return std::nullopt;
  return fit_regression(phases_, phases, totals);
}

std::vector<PhaseModel> Study::models(std::size_t left_out) const {
  std::vector<PhaseModel> found;
  for (const std::string& phase : phases_) {
    std::vector<Setting> settings;
    std::vector<double> times;
    for (std::size_t i = 0; i < points_.size(); ++i) {
      if (i == left_out) continue;
      settings.push_back(points_[i].setting());
      times.push_back(points_[i].seconds.at(phase).median);
    }
    found.emplace_back(settings, times, phase != "start");
  }
  return found;
}

void Study::fit_model(const std::vector<int>& predicted_ranks, StudyResult& result) const {
  std::set<int> counts;
  for (const Point& point : points_) counts.insert(point.ranks);
  if (counts.size() < 3) return;
  const auto predict = [](const std::vector<PhaseModel>& all, const Setting& setting) {
    std::vector<double> times;
    times.reserve(all.size());
    for (const PhaseModel& phase : all) times.push_back(phase(setting));
    return times;
  };
  const auto sum = [](const std::vector<double>& values) {
    return std::reduce(values.begin(), values.end());
  };
  const std::vector<PhaseModel> all = models(points_.size());
  StudyResult::Model& model = result.model.emplace();
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (std::size_t term = 0; term < PhaseModel::term_names.size(); ++term)
      model.weights[phases_[i]][PhaseModel::term_names.at(term)] = all[i].weights()[term];
  }
  for (std::size_t i = 0; i < points_.size(); ++i)
    model.errors.push_back(
        std::abs(sum(predict(models(i), points_[i].setting())) / points_[i].total() - 1));
  model.mean_error = sum(model.errors) / static_cast<double>(model.errors.size());
  model.worst_error = std::ranges::max(model.errors);

  // Predictions are for the largest size.
  const Point& first = *std::ranges::find(points_, points_.back().size, &Point::size);
  for (const int ranks : predicted_ranks) {
    if (counts.contains(ranks)) continue;
    const double more = static_cast<double>(ranks) / first.ranks;
    const double growth = is_weak_ ? more : 1;
    const bool parts_grow = points_.back().parts != first.parts;
    const Setting setting{
        first.work * growth, ranks,
        static_cast<std::size_t>(static_cast<double>(first.parts) * (parts_grow ? growth : 1))};
    const std::vector<double> times = predict(all, setting);
    const double speed_up = growth * first.total() / sum(times);
    const auto longest = std::ranges::max_element(times);
    result.predictions.push_back({ranks, first.size, sum(times), speed_up, speed_up / more,
                                  phases_[longest - times.begin()], *longest / sum(times)});
  }
}

StudyResult Study::result(const std::vector<int>& predicted_ranks) const {
  StudyResult result;
  result.is_weak = is_weak_;

  result.phases = phases_;
  const int first = points_[0].repeats[0].factor;
  if (points_.back().repeats[0].factor != first) result.grows = grows_;
  for (const Point& point : points_) {
    result.points.push_back(static_cast<const StudyPoint&>(point));
    if (!(std::abs(std::log(point.work * first / point.repeats[0].factor)) < 0.25))
      result.has_work_as_asked = false;
  }
  compare_digests(result);
  result.regression = regress();
  fit_model(predicted_ranks, result);
  return result;
}

std::string Study::csv() const {
  std::string text =
      "ranks,size,work,seconds,speed_up,efficiency," + join(phases_, ",") + ",bytes_sent,digest\n";
  for (const Point& point : points_) {
    for (const Measured& run : point.repeats) {
      const double relative_speed = point.total() / seconds(run, "total");
      text += fmt::format("{},{},{:.6g},{:.6g},{:.4g},{:.4g},", run.ranks, point.size, point.work,
                          seconds(run, "total"), point.speed_up * relative_speed,
                          point.efficiency * relative_speed);
      for (const std::string& phase : phases_) text += fmt::format("{:.6g},", seconds(run, phase));
      text += fmt::format("{},\"{}\"\n", run.bytes_sent, run.digest);
    }
  }
  return text;
}

// The chart shows only the largest size.
Chart Study::chart(std::string title) const {
  const auto series = [&](std::string name, const auto& value) {
    Chart::Series found{std::move(name), {}};
    for (const Point& point : points_) {
      if (point.size == points_.back().size)
        found.points.push_back({static_cast<double>(point.ranks), value(point)});
    }
    return found;
  };
  Chart chart{
      std::move(title),
      "ranks",
      {{"seconds",
        {series("median", [](const Point& point) { return point.total(); }),
         series("least", [](const Point& point) { return point.seconds.at("total").least; }),
         series("most", [](const Point& point) { return point.seconds.at("total").most; })}},
       {"speed-up",
        {series("measured", [](const Point& point) { return point.speed_up; }),
         series("ideal", [](const Point& point) { return point.speed_up / point.efficiency; })}},
       {"efficiency, %", {series("", [](const Point& point) { return 100 * point.efficiency; })}}}};
  for (std::size_t i = 0; i < phases_.size(); ++i) {
    if (i % 4 == 0) chart.panels.push_back({"seconds", {}});
    chart.panels.back().series.push_back(series(
        phases_[i], [&](const Point& point) { return point.seconds.at(phases_[i]).median; }));
  }
  return chart;
}

}  // namespace tessera
