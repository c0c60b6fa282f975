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
    for (const std::string whole : {"total", "running"})
      point.seconds[whole] = spread(point, whole);
    for (const Measured& run : point.repeats) {
      point.waits += static_cast<double>(run.traffic ? run.traffic->waits : 0) /
                     static_cast<double>(point.runs);
      point.bytes += static_cast<double>(run.max_bytes_sent) / static_cast<double>(point.runs);
    }
    for (const std::string& phase : phases_) point.seconds[phase] = spread(point, phase);
    const Point& first = *std::ranges::find(points_, point.size, &Point::size);
    point.speed_up = (point.work / point.time()) / (first.work / first.time());
    point.efficiency = point.speed_up * first.ranks / point.ranks;
  }
}

double Study::seconds(const Measured& run, const std::string& phase) const {
  if (phase == "running") return seconds(run, "total") - seconds(run, "start");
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
      totals.push_back(seconds(run, "running"));
      for (std::size_t i = 0; i < phases.size(); ++i)
        phases[i].push_back(i == 0 ? 0 : seconds(run, phases_[i]));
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
    found.emplace_back(settings, times, phase == "start");
  }
  return found;
}

// Predictions are for the largest size. A rank's traffic follows a power of the ranks, as it did
// between the two largest runs, and grows no faster than the work does.
Setting Study::setting_on(int ranks) const {
  const Point& last = points_.back();
  const Point& first = *std::ranges::find(points_, last.size, &Point::size);
  const auto same = std::ranges::find_if(
      points_, [&](const Point& one) { return one.size == last.size && one.ranks == ranks; });
  if (same != points_.end()) return same->setting();
  const Point& before = &first == &last ? last : points_[points_.size() - 2];
  const auto carried = [&](double Point::*count) {
    const double power =
        std::log(last.*count / (before.*count)) / std::log(1.0 * last.ranks / before.ranks);
    return ranks == 1 ? 0
                      : last.*count * std::pow(1.0 * ranks / last.ranks,
                                               std::isfinite(power)
                                                   ? std::clamp(power, -1.0, is_weak_ ? 1.0 : 0.0)
                                                   : 0);
  };
  const double growth = is_weak_ ? 1.0 * ranks / first.ranks : 1;
  const double parts = static_cast<double>(first.parts) * (last.parts != first.parts ? growth : 1);
  return {first.work * growth, ranks, static_cast<std::size_t>(parts), carried(&Point::waits),
          carried(&Point::bytes)};
}

StudyResult::Prediction Study::predict(const std::vector<PhaseModel>& all, int ranks,
                                       const StudyResult& result) const {
  const Point& first = *std::ranges::find(points_, points_.back().size, &Point::size);
  Setting setting = setting_on(ranks);
  setting.hosts = result.spans_hosts ? result.outlook.nodes_for(ranks) : 1;
  StudyResult::Prediction one{ranks, result.outlook.nodes_for(ranks), first.size};
  one.start = all[0](setting);
  one.seconds = one.network = result.spans_hosts ? 0 : result.outlook.network_seconds(setting);
  one.bottleneck = "the network";
  double longest = one.network;
  for (std::size_t i = 1; i < all.size(); ++i) {
    const double time = all[i](setting);
    one.seconds += time;
    if (time > longest) one.bottleneck = phases_[i];
    longest = std::max(longest, time);
  }
  one.bottleneck_share = longest / one.seconds;
  one.speed_up = setting.work / first.work * first.time() / one.seconds;
  one.efficiency = one.speed_up * first.ranks / ranks;
  return one;
}

void Study::fit_model(StudyResult& result) const {
  std::set<int> counts;
  for (const Point& point : points_) counts.insert(point.ranks);
  if (counts.size() < 3) return;
  const std::vector<PhaseModel> all = models(points_.size());
  StudyResult::Model& model = result.model.emplace(StudyResult::Model{});
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (std::size_t term = 0; term < PhaseModel::term_names.size(); ++term)
      model.weights[phases_[i]][PhaseModel::term_names.at(term)] = all[i].weights()[term];
  }
  for (std::size_t i = 0; i < points_.size(); ++i) {
    double time = 0;
    const std::vector<PhaseModel> without = models(i);
    for (const PhaseModel& phase : std::span(without).subspan(1))
      time += phase(points_[i].setting());
    model.errors.push_back(std::abs(time / points_[i].time() - 1));
  }
  model.mean_error = std::reduce(model.errors.begin(), model.errors.end()) /
                     static_cast<double>(model.errors.size());
  model.worst_error = std::ranges::max(model.errors);

  const Outlook& outlook = result.outlook;
  for (const int ranks : outlook.ranks) {
    if (!counts.contains(ranks) || (!result.spans_hosts && outlook.nodes_for(ranks) > 1))
      result.predictions.push_back(predict(all, ranks, result));
  }
  // The advice stays below any run that was too slow, and within the parts that there are to share.
  int most = std::max(*counts.rbegin(), outlook.ranks.empty() ? 0 : outlook.ranks.back());
  for (const Point& point : points_) {
    if (point.size == points_.back().size && point.efficiency < outlook.efficiency)
      most = std::min(most, point.ranks - 1);
  }
  result.advice = predict(all, outlook.ranks_per_node, result);
  for (int nodes = 2; nodes <= most / outlook.ranks_per_node; nodes += nodes / 64 + 1) {
    const int ranks = nodes * outlook.ranks_per_node;
    const std::size_t parts = setting_on(ranks).parts;
    if (parts > 0 && std::cmp_less_equal(parts, ranks - outlook.ranks_per_node)) break;
    const StudyResult::Prediction one = predict(all, ranks, result);
    if (one.efficiency >= outlook.efficiency && one.speed_up > result.advice->speed_up)
      result.advice = one;
  }
}

StudyResult Study::result(const Outlook& outlook) const {
  StudyResult result;
  result.is_weak = is_weak_;
  result.outlook = outlook;
  result.has_waits = points_.back().first_run.traffic.has_value() && points_.back().waits > 0;
  result.spans_hosts =
      std::ranges::any_of(points_, [](const Point& point) { return point.first_run.hosts > 1; });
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
  fit_model(result);
  return result;
}

std::string Study::csv() const {
  std::string text =
      "ranks,size,work,seconds,speed_up,efficiency," + join(phases_, ",") + ",bytes_sent,digest\n";
  for (const Point& point : points_) {
    for (const Measured& run : point.repeats) {
      const double relative_speed = point.time() / seconds(run, "running");
      text += fmt::format("{},{},{:.6g},{:.6g},{:.4g},{:.4g},", run.ranks, point.size, point.work,
                          seconds(run, "running"), point.speed_up * relative_speed,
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
        {series("median", [](const Point& point) { return point.time(); }),
         series("least", [](const Point& point) { return point.running().least; }),
         series("most", [](const Point& point) { return point.running().most; })}},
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
