#include "jobs/study.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/text.hpp"

namespace tessera {
namespace {

double median(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

}  // namespace

Study::Study(const Scaling& scaling, bool is_weak, const std::vector<Run>& runs)
    : phases_(scaling.phases), grows_(scaling.grows), is_weak_(is_weak) {
  phases_.insert(phases_.begin(), "start");
  phases_.emplace_back("other");
  const double unit = scaling.work(runs[0].result).amount;
  for (const Run& run : runs) {
    const Scaling::Work work = scaling.work(run.result);
    if (points_.empty() || points_.back().size() != run.size ||
        points_.back().setting.ranks != run.ranks)
      points_.push_back({{}, {work.amount / unit, run.ranks, work.parts}});
    points_.back().runs.push_back(run);
  }
  const auto rate = [&](const Point& point) {
    return point.setting.work / median(seconds(point, "total"));
  };
  for (Point& point : points_) {
    const Point& first = *std::ranges::find(points_, point.size(), &Point::size);
    point.speed_up = rate(point) / rate(first);
    point.efficiency = point.speed_up * first.setting.ranks / point.setting.ranks;
  }
}

double Study::seconds(const Run& run, const std::string& phase) const {
  const Json& all = run.result.at("seconds");
  if (phase != "other") return all.value(phase, 0.0);
  double rest = all.at("total");
  for (const std::string& named : phases_) rest -= all.value(named, 0.0);
  return std::max(rest, 0.0);
}

std::vector<double> Study::seconds(const Point& point, const std::string& phase) const {
  std::vector<double> all;
  all.reserve(point.runs.size());
  for (const Run& run : point.runs) all.push_back(seconds(run, phase));
  std::ranges::sort(all);
  return all;
}

void Study::tell_table(Report& report) const {
  const char* row = "{:>4} {:>7} {:>8} {:>6} {:>8} {:>10} {:>10} {}";
  std::string names;
  for (const std::string& phase : phases_) names += fmt::format("{:>10}", phase);
  report.say("ranks", fmt::format(fmt::runtime(row), "size", "work", "seconds", "spread",
                                  "speed-up", "efficiency", "sent", names));
  for (const Point& point : points_) {
    const std::vector<double> totals = seconds(point, "total");
    const Json& sent = point.runs[0].result.at("bytes_sent");
    Json values{{"ranks", point.setting.ranks}, {"size", point.size()},
                {"work", point.setting.work},   {"runs", point.runs.size()},
                {"speed_up", point.speed_up},   {"efficiency", point.efficiency},
                {"bytes_sent", sent},           {"digest", point.runs[0].result.at("digest")}};
    const auto add = [&](const std::string& phase) {
      const std::vector<double> all = seconds(point, phase);
      values["seconds"][phase] = {
          {"median", median(all)}, {"least", all.front()}, {"most", all.back()}};
      return median(all);
    };
    std::string times;
    for (const std::string& phase : phases_) times += fmt::format("{:10.3f}", add(phase));
    report.say(
        std::to_string(point.setting.ranks),
        fmt::format(
            fmt::runtime(row), point.size(), fmt::format("{:.3g}", point.setting.work),
            fmt::format("{:.3f}", add("total")),
            totals.size() > 1
                ? fmt::format("{:.0f}%", 100 * (totals.back() - totals.front()) / median(totals))
                : "-",
            fmt::format("{:.2f}", point.speed_up), fmt::format("{:.0f}%", 100 * point.efficiency),
            format_size(sent.at("total")), times));
    report.values["points"].push_back(values);
  }
}

void Study::tell_growth(Report& report) const {
  const int first = points_[0].runs[0].factor;
  if (points_.back().runs[0].factor != first) report.say("work", "what grows is " + grows_);
  const bool as_asked = std::ranges::all_of(points_, [&](const Point& point) {
    return std::abs(std::log(point.setting.work * first / point.runs[0].factor)) < 0.25;
  });
  report.values["work_as_asked"] = as_asked;
  if (!as_asked)
    report.say("warning",
               "the work did not grow as asked. Speed-up and efficiency compare work a second, "
               "which favours larger "
               "runs, and weak predictions are for work that does follow the ranks");
}

void Study::tell_digests(bool may_differ, Report& report) const {
  std::map<int, std::set<std::string>> digests;
  std::size_t runs = 0;
  for (const Point& point : points_) {
    runs += point.runs.size();
    for (const Run& run : point.runs) digests[run.factor].insert(run.result.at("digest").dump());
  }
  const bool agree =
      std::ranges::all_of(digests, [](const auto& one) { return one.second.size() == 1; });
  const bool is_one = agree && digests.size() == 1;
  report.values["digests_agree"] = agree;
  report.values["digest"] = is_one ? points_[0].runs[0].result.at("digest") : Json();
  report.say("digest", runs == digests.size() ? "not compared, as no two runs did the same work"
                       : is_one     ? report.values["digest"].get<std::string>() + " in all runs"
                       : agree      ? "one for all runs of each amount of work"
                       : may_differ ? "they differ, as this job's may"
                                    : "THEY DIFFER between runs of one job; the sheet has each");
  if (!agree && !may_differ) report.status = Status::failed;
}

void Study::tell_regression(Report& report) const {
  std::vector<std::vector<double>> phases(phases_.size());
  std::vector<double> totals;
  for (const Point& point : points_) {
    for (const Run& run : point.runs) {
      totals.push_back(seconds(run, "total"));
      for (std::size_t i = 0; i < phases.size(); ++i) phases[i].push_back(seconds(run, phases_[i]));
    }
  }
  if (totals.size() < 3) return report.say("regression", "needs three runs");
  const Regression regression(phases, totals);
  Json values{
      {"constant", regression.constant}, {"r2", regression.r2}, {"multiples", Json::object()}};
  std::string formula = fmt::format("total = {:.3g}", regression.constant);
  for (const auto& [phase, multiple] : regression.terms) {
    values["multiples"][phases_[phase]] = multiple;
    formula +=
        fmt::format(" {} {:.3g} {}", multiple < 0 ? '-' : '+', std::abs(multiple), phases_[phase]);
  }
  std::vector<std::string> shares;
  for (std::size_t i = 0; i < phases.size(); ++i) {
    values["variance_shares"][phases_[i]] = regression.shares[i];
    if (std::abs(regression.shares[i]) >= 0.005)
      shares.push_back(fmt::format("{} {:.0f}%", phases_[i], 100 * regression.shares[i]));
  }
  report.values["regression"] = values;
  report.say("regression", fmt::format("{}; R² = {:.3f}", formula, regression.r2));
  report.say("", "shares of the total's variance: " + join(shares, ", "));
}

std::vector<PhaseModel> Study::models(std::size_t left_out) const {
  std::vector<PhaseModel> found;
  for (const std::string& phase : phases_) {
    std::vector<Setting> settings;
    std::vector<double> times;
    for (std::size_t i = 0; i < points_.size(); ++i) {
      if (i == left_out) continue;
      settings.push_back(points_[i].setting);
      times.push_back(median(seconds(points_[i], phase)));
    }
    found.emplace_back(settings, times, phase != "start");
  }
  return found;
}

void Study::tell_models(const std::vector<int>& predicted_ranks, Report& report) const {
  std::set<int> counts;
  for (const Point& point : points_) counts.insert(point.setting.ranks);
  if (counts.size() < 3) return report.say("model", "needs three rank counts");
  const auto predict = [](const std::vector<PhaseModel>& all, const Setting& setting) {
    std::vector<double> times;
    times.reserve(all.size());
    for (const PhaseModel& model : all) times.push_back(model(setting));
    return times;
  };
  const auto sum = [](const std::vector<double>& values) {
    return std::reduce(values.begin(), values.end());
  };
  const std::vector<PhaseModel> all = models(points_.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::vector<std::string> terms;
    for (std::size_t term = 0; term < PhaseModel::term_names.size(); ++term) {
      const std::string name = PhaseModel::term_names.at(term);
      report.values["model"]["phases"][phases_[i]][name.empty() ? "constant" : name] =
          all[i].weights()[term];
      if (all[i].weights()[term] > 0)
        terms.push_back(
            fmt::format("{:.3g}{}{}", all[i].weights()[term], name.empty() ? "" : " ", name));
    }
    report.say(i == 0 ? "model" : "",
               phases_[i] + " = " + (terms.empty() ? "0" : join(terms, " + ")));
  }
  std::vector<double> errors;
  errors.reserve(points_.size());
  for (std::size_t i = 0; i < points_.size(); ++i)
    errors.push_back(std::abs(
        sum(predict(models(i), points_[i].setting)) / median(seconds(points_[i], "total")) - 1));
  const double mean = sum(errors) / static_cast<double>(errors.size());
  report.values["model"]["error"] = {
      {"mean", mean}, {"worst", std::ranges::max(errors)}, {"points", errors}};
  report.say("error", fmt::format("{:.0f}% on average and {:.0f}% at worst, for each row's seconds "
                                  "from a model made without it",
                                  100 * mean, 100 * std::ranges::max(errors)));

  // For the largest size.
  const Point& first = *std::ranges::find(points_, points_.back().size(), &Point::size);
  report.values["predictions"] = Json::array();
  for (const int ranks : predicted_ranks) {
    if (counts.contains(ranks)) continue;
    const double more = static_cast<double>(ranks) / first.setting.ranks;
    const double growth = is_weak_ ? more : 1;
    const bool parts_grow = points_.back().setting.parts != first.setting.parts;
    const Setting setting{first.setting.work * growth, ranks,
                          static_cast<std::size_t>(static_cast<double>(first.setting.parts) *
                                                   (parts_grow ? growth : 1))};
    const std::vector<double> times = predict(all, setting);
    const double speed_up = growth * median(seconds(first, "total")) / sum(times);
    const auto longest = std::ranges::max_element(times);
    const std::string& bottleneck = phases_[longest - times.begin()];
    report.values["predictions"].push_back({{"ranks", ranks},
                                            {"size", first.size()},
                                            {"seconds", sum(times)},
                                            {"speed_up", speed_up},
                                            {"efficiency", speed_up / more},
                                            {"bottleneck", bottleneck}});
    report.say(
        "predicted",
        fmt::format(
            "{} ranks at size {}, not run: {:.3g} s, efficiency {:.3g}%; {} takes {:.0f}% of it",
            ranks, first.size(), sum(times), 100 * speed_up / more, bottleneck,
            100 * *longest / sum(times)));
  }
}

Report Study::report(const std::vector<int>& predicted_ranks, bool may_differ) const {
  Report report{{{"scaling", is_weak_ ? "weak" : "strong"},
                 {"device", points_[0].runs[0].result.at("device")}},
                {}};
  tell_table(report);
  tell_growth(report);
  tell_digests(may_differ, report);
  tell_regression(report);
  tell_models(predicted_ranks, report);
  return report;
}

std::string Study::csv() const {
  std::string text =
      "ranks,size,work,seconds,speed_up,efficiency," + join(phases_, ",") + ",bytes_sent,digest\n";
  for (const Point& point : points_) {
    for (const Run& run : point.runs) {
      const double luck = median(seconds(point, "total")) / seconds(run, "total");
      text +=
          fmt::format("{},{},{:.6g},{:.6g},{:.4g},{:.4g},", run.ranks, run.size, point.setting.work,
                      seconds(run, "total"), point.speed_up * luck, point.efficiency * luck);
      for (const std::string& phase : phases_) text += fmt::format("{:.6g},", seconds(run, phase));
      text += fmt::format("{},{}\n", run.result.at("bytes_sent").at("total").dump(),
                          run.result.at("digest").dump());
    }
  }
  return text;
}

// Of the largest size.
Chart Study::chart(std::string title) const {
  const auto series = [&](std::string name, const auto& value) {
    Chart::Series found{std::move(name), {}};
    for (const Point& point : points_) {
      if (point.size() == points_.back().size())
        found.points.push_back({static_cast<double>(point.setting.ranks), value(point)});
    }
    return found;
  };
  Chart chart{
      std::move(title),
      "ranks",
      {{"seconds",
        {series("median", [&](const Point& point) { return median(seconds(point, "total")); }),
         series("least", [&](const Point& point) { return seconds(point, "total").front(); }),
         series("most", [&](const Point& point) { return seconds(point, "total").back(); })}},
       {"speed-up",
        {series("measured", [](const Point& point) { return point.speed_up; }),
         series("ideal", [](const Point& point) { return point.speed_up / point.efficiency; })}},
       {"efficiency, %", {series("", [](const Point& point) { return 100 * point.efficiency; })}}}};
  for (std::size_t i = 0; i < phases_.size(); ++i) {
    if (i % 4 == 0) chart.panels.push_back({"seconds", {}});
    chart.panels.back().series.push_back(
        series(phases_[i], [&](const Point& point) { return median(seconds(point, phases_[i])); }));
  }
  return chart;
}

}  // namespace tessera
