// A scaling study's result as JSON and as text.
#include <fmt/core.h>

#include <cmath>

#include "core/text.hpp"
#include "jobs/study.hpp"

namespace tessera {
namespace {

void describe_regression(const StudyResult& study, Lines& lines) {
  if (!study.regression) return lines.say("regression", "needs three runs");
  const Regression& fit = *study.regression;
  std::string formula = fmt::format("total = {:.3g}", fit.constant);
  std::vector<std::string> shares;
  for (const std::string& phase : study.phases) {
    if (const auto term = fit.multiples.find(phase); term != fit.multiples.end())
      formula +=
          fmt::format(" {} {:.3g} {}", term->second < 0 ? '-' : '+', std::abs(term->second), phase);
    if (const double share = fit.variance_shares.at(phase); std::abs(share) >= 0.005)
      shares.push_back(fmt::format("{} {:.0f}%", phase, 100 * share));
  }
  lines.say("regression", fmt::format("{}; R² = {:.3f}", formula, fit.r2));
  lines.say("", "shares of the total's variance: " + join(shares, ", "));
}

void describe_model(const StudyResult& study, Lines& lines) {
  if (!study.model) return lines.say("model", "needs three rank counts");
  for (const std::string& phase : study.phases) {
    std::vector<std::string> terms;
    for (const std::string name : PhaseModel::term_names) {
      const double weight = study.model->weights.at(phase).at(name);
      if (weight > 1e-9)
        terms.push_back(fmt::format("{:.3g}{}", weight, name == "constant" ? "" : " " + name));
    }
    lines.say(phase == study.phases[0] ? "model" : "",
              phase + " = " + (terms.empty() ? "0" : join(terms, " + ")));
  }
  lines.say("error", fmt::format("{:.0f}% on average and {:.0f}% at worst, for each row's seconds "
                                 "from a model made without it",
                                 100 * study.model->mean_error, 100 * study.model->worst_error));
}

void describe_predictions(const StudyResult& study, Lines& lines) {
  if (!study.advice) return;
  const Outlook& outlook = study.outlook;
  lines.say("assumed",
            fmt::format("{} on each node, and {}", counted(outlook.ranks_per_node, "rank"),
                        study.spans_hosts
                            ? "the network that the runs used"
                            : fmt::format("a network of {} and {}/s; see --latency and --bandwidth",
                                          format_duration(outlook.latency),
                                          format_size(outlook.bandwidth))));
  if (!study.has_waits)
    lines.say("warning",
              "these runs did not count their waits, so no latency is added; make them again in "
              "another --folder");
  if (study.model && study.model->worst_error > 0.25)
    lines.say("warning",
              "the model misses some of the runs by much, and its predictions may be further off; "
              "time a longer job, with more --repeats");
  const auto outcome = [](const StudyResult::Prediction& one) {
    return fmt::format("{:.3g} s after the start-up, efficiency {:.3g}%; {} takes {:.0f}% of it",
                       one.seconds, 100 * one.efficiency, one.bottleneck,
                       100 * one.bottleneck_share);
  };
  for (const StudyResult::Prediction& one : study.predictions)
    lines.say("predicted",
              fmt::format("{} ranks at size {}, not run: {}", one.ranks, one.size, outcome(one)));
  const StudyResult::Prediction& best = *study.advice;
  lines.say("ask for", fmt::format("{}{}: {}", counted(best.nodes, "node"),
                                   best.efficiency < outlook.efficiency
                                       ? fmt::format(", as even that is below {:.0f}%",
                                                     100 * outlook.efficiency)
                                       : "",
                                   outcome(best)));
}

}  // namespace

void StudyPoint::fields(Archive& a) {
  a("ranks", ranks)("size", size)("work", work)("runs", runs)("speed_up", speed_up)("efficiency",
                                                                                    efficiency);
  a.at("bytes_sent")("total", first_run.bytes_sent)("most", first_run.max_bytes_sent);
  a("digest", digest)("seconds", seconds);
}

void StudyResult::fields(Archive& a) {
  a.word("scaling", is_weak, std::array{"strong", "weak"})
      .derived("device", points.at(0).first_run.device);
  a("points", points)("work_as_asked", has_work_as_asked)("digests_agree", digests_agree)("digest",
                                                                                          digest);
  a.optional("regression", regression).optional("model", model);
  if (model) a("assumed", outlook)("predictions", predictions)("advice", advice);
}

Lines StudyResult::table() const {
  const char* row = "{:>4} {:>7} {:>8} {:>6} {:>8} {:>10} {:>10} {}";
  std::string names;
  for (const std::string& phase : phases) names += fmt::format("{:>10}", phase);
  Lines lines;
  lines.say("ranks", fmt::format(fmt::runtime(row), "size", "work", "seconds", "spread", "speed-up",
                                 "efficiency", "sent", names));
  for (const StudyPoint& point : points) {
    const StudyPoint::Spread& total = point.running();
    std::string times;
    for (const std::string& phase : phases)
      times += fmt::format("{:10.3f}", point.seconds.at(phase).median);
    lines.say(
        std::to_string(point.ranks),
        fmt::format(
            fmt::runtime(row), point.size, fmt::format("{:.3g}", point.work),
            fmt::format("{:.3f}", total.median),
            point.runs > 1 ? fmt::format("{:.0f}%", 100 * (total.most - total.least) / total.median)
                           : "-",
            fmt::format("{:.2f}", point.speed_up), fmt::format("{:.0f}%", 100 * point.efficiency),
            format_size(static_cast<double>(point.first_run.bytes_sent)), times));
  }
  return lines;
}

Lines StudyResult::findings() const {
  Lines lines;
  if (!grows.empty()) lines.say("work", "what grows is " + grows);
  if (!has_work_as_asked)
    lines.say(
        "warning",
        "the work did not grow as asked. Speed-up and efficiency compare work a second, which "
        "favours larger runs, and weak predictions are for work that does follow the ranks");
  lines.say("digest", !compares_digests ? "not compared, as no two runs did the same work"
                      : digest          ? *digest + " in all runs"
                      : digests_agree   ? "one for all runs of each amount of work"
                                      : "THEY DIFFER between runs of one job; the sheet has each");
  describe_regression(*this, lines);
  describe_model(*this, lines);
  describe_predictions(*this, lines);
  return lines;
}

}  // namespace tessera
