#include "jobs/sweep_result.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "core/json.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

constexpr std::size_t max_printed_settings = 20, max_brief_columns = 5;

template <class T>
const T* value_named(const std::vector<std::pair<std::string, T>>& all, const std::string& name) {
  const auto found = std::ranges::find(all, name, &std::pair<std::string, T>::first);
  return found == all.end() ? nullptr : &found->second;
}

std::optional<SweepResult::Spread> spread_over(const std::vector<SweepResult::Run>& runs,
                                               const std::string& name) {
  std::vector<double> values;
  for (const SweepResult::Run& run : runs) {
    const Document* value = value_named(run.metrics, name);
    if (value == nullptr || !value->json().is_number()) return std::nullopt;
    values.push_back(value->json());
  }
  if (std::ranges::min(values) == std::ranges::max(values)) return {{values[0], 0}};
  const auto count = static_cast<double>(values.size());
  SweepResult::Spread spread;
  for (const double value : values) spread.mean += value;
  spread.mean /= count;
  for (const double value : values)
    spread.deviation += (value - spread.mean) * (value - spread.mean);
  spread.deviation = std::sqrt(spread.deviation / (count - 1));
  return spread;
}

std::string rounded_mean(double value) {
  return std::abs(value) < 10 && (std::abs(value) >= 1e-3 || value == 0)
             ? fmt::format("{:.4f}", value)
             : fmt::format("{:.5g}", value);
}

// A single run's number may be a proved bound, so it is never rounded.
std::string cell_of(const SweepResult::Setting& setting, const std::string& name, bool rounds) {
  if (!setting.error.empty() || setting.runs.empty()) return {};
  if (const SweepResult::Spread* spread = setting.spread_of(name);
      spread != nullptr && (rounds || setting.runs.size() > 1))
    return rounds ? rounded_mean(spread->mean) : fmt::format("{}", spread->mean);
  std::set<std::string> texts;
  for (const SweepResult::Run& run : setting.runs) {
    if (const Document* value = value_named(run.metrics, name)) texts.insert(plain_text(*value));
  }
  return texts.size() > 1 ? "varies" : texts.empty() ? "" : *texts.begin();
}

std::string flags_of(const SweepResult::Setting& setting) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : setting.options) parts.push_back(name + "=" + plain_text(value));
  return parts.empty() ? "the job as it is" : join(parts, ", ");
}

void print_table(const Page::Table& table, std::size_t rows, Lines& lines) {
  std::vector<std::size_t> widths;
  for (std::size_t i = 0; i < table.header.size(); ++i) {
    widths.push_back(table.header[i].size());
    for (std::size_t row = 0; row < rows; ++row)
      widths[i] = std::max(widths[i], table.rows[row][i].size());
  }
  const auto line = [&](const std::vector<std::string>& cells) {
    std::string text;
    for (std::size_t i = 1; i < cells.size(); ++i)
      text += fmt::format("{:>{}}", cells[i], widths[i] + (i > 1 ? 2 : 0));
    return text;
  };
  lines.say(table.header[0], line(table.header));
  for (std::size_t row = 0; row < rows; ++row)
    lines.item(table.rows[row][0], line(table.rows[row]));
}

}  // namespace

std::string plain_text(const Document& value) {
  if (value.json().is_number_float()) return fmt::format("{}", value.as<double>());
  return value.json().is_string() ? value.as<std::string>() : value.dump();
}

void SweepResult::Run::fields(Archive& a) {
  a.optional("fold", fold).optional("seed", seed).optional("digest", digest);
  a.optional("error", error).optional("metrics", metrics)("seconds", seconds);
}

void SweepResult::Setting::fields(Archive& a) {
  a("options", options)("rank", rank);
  if (a.has("mean")) score = Spread{};
  if (score) score->fields(a);
  a.optional("error", error)("metrics", metrics)("runs", runs);
}

const SweepResult::Spread* SweepResult::Setting::spread_of(const std::string& name) const {
  return value_named(metrics, name);
}

void SweepResult::fields(Archive& a) {
  a("digest", digest).optional("metric", metric);
  if (!metric.empty()) a("higher_is_better", maximises);
  a.optional("folds", folds);
  a.at("runs")("all", runs)("finished", finished_runs)("failed", failed_runs);
  a("trials", settings);
  if (a.reads()) {
    const auto first = std::ranges::find(settings, std::optional<std::size_t>(1), &Setting::rank);
    if (first != settings.end()) best = first - settings.begin();
  } else if (best) {
    Archive own = a.at("best");
    own.derived("trial", *best)("options", settings[*best].options);
    settings[*best].score.value().fields(own);
  } else {
    a.derived("best", Document());
  }
  a.optional("table", table_file).optional("plot", plot_file).optional("refit", refit);
}

void SweepResult::summarise() {
  std::vector<Setting*> scored;
  for (Setting& setting : settings) {
    setting.metrics.clear();
    const auto failed =
        std::ranges::find_if(setting.runs, [](const Run& run) { return !run.error.empty(); });
    if (failed != setting.runs.end()) setting.error = failed->error;
    if (!setting.error.empty() || setting.runs.size() * settings.size() < runs) continue;
    for (const auto& [name, value] : setting.runs[0].metrics) {
      if (const auto spread = spread_over(setting.runs, name))
        setting.metrics.emplace_back(name, *spread);
    }
    if (const Spread* spread = setting.spread_of(metric)) {
      setting.score = *spread;
      scored.push_back(&setting);
    }
  }
  std::ranges::stable_sort(scored, {}, [&](const Setting* setting) {
    return (maximises ? -1 : 1) * setting->score.value_or(Spread{}).mean;
  });
  for (std::size_t i = 0; i < scored.size(); ++i) scored[i]->rank = i + 1;
  if (!scored.empty()) best = scored[0] - settings.data();
}

std::vector<const SweepResult::Setting*> SweepResult::ranked() const {
  std::vector<const Setting*> order;
  for (const Setting& setting : settings) {
    if (!setting.error.empty() || setting.runs.size() * settings.size() == runs)
      order.push_back(&setting);
  }
  std::ranges::stable_sort(order, {}, [](const Setting* setting) {
    return std::pair(setting->rank.value_or(SIZE_MAX), !setting->error.empty());
  });
  return order;
}

// In brief, the first metrics stand for the rest, but for those that all settings share.
std::vector<std::string> SweepResult::columns(bool is_brief) const {
  const std::vector<const Setting*> all = ranked();
  std::vector<std::string> names;
  if (!metric.empty()) names.push_back(metric);
  std::set<std::string> seen{metric};
  for (const Setting* setting : all) {
    for (const auto& [name, value] : setting->error.empty() ? setting->runs[0].metrics : Values()) {
      const auto differs = [&, own = name](const Setting* other) {
        return other->error.empty() && cell_of(*other, own, false) != cell_of(*setting, own, false);
      };
      if (seen.insert(name).second &&
          (!is_brief || all.size() == 1 || name == "verdict" || std::ranges::any_of(all, differs)))
        names.push_back(name);
    }
  }
  if (is_brief && names.size() > max_brief_columns) names.resize(max_brief_columns);
  return names;
}

Page::Table SweepResult::table(bool is_brief) const {
  const std::vector<std::string> names = columns(is_brief);
  const auto has_spread = [&](const std::string& name) {
    return runs > settings.size() && (!is_brief || name == metric);
  };
  Page::Table made{{best ? "rank" : "trial"}, {}, true};
  for (const auto& [name, value] : settings.at(0).options) made.header.push_back(name);
  for (const std::string& name : names) {
    made.header.push_back(value_named(settings[0].options, name) != nullptr ? "result." + name
                                                                            : name);
    if (has_spread(name)) made.header.push_back(is_brief ? "deviation" : name + "_deviation");
  }
  made.header.emplace_back("seconds");
  if (!is_brief) made.header.emplace_back("error");
  for (const Setting* setting : ranked()) {
    std::vector<std::string>& row = made.rows.emplace_back();
    row.push_back(!best           ? std::to_string(setting - settings.data() + 1)
                  : setting->rank ? std::to_string(*setting->rank)
                                  : "");
    for (const auto& [name, value] : setting->options) row.push_back(plain_text(value));
    for (const std::string& name : names) {
      row.push_back(cell_of(*setting, name, is_brief && (folds > 0 || runs > settings.size())));
      const Spread* spread = setting->spread_of(name);
      if (has_spread(name))
        row.push_back(spread == nullptr ? ""
                      : is_brief        ? rounded_mean(spread->deviation)
                                        : fmt::format("{}", spread->deviation));
    }
    double seconds = 0;
    for (const Run& run : setting->runs) seconds += run.seconds;
    row.push_back(fmt::format("{:.3f}", seconds));
    if (!is_brief) row.push_back(setting->error);
    if (is_brief && !setting->error.empty()) made.rows.pop_back();
  }
  return made;
}

Lines SweepResult::describe() const {
  Lines lines;
  const std::size_t seeds = runs / settings.size() / std::max<std::size_t>(folds, 1);
  lines.say("sweep", fmt::format("{}{}{}{}", counted(settings.size(), "setting"),
                                 folds > 0 ? " x " + counted(folds, "fold") : "",
                                 seeds > 1 ? " x " + counted(seeds, "seed") : "",
                                 digest ? ""
                                        : fmt::format("; {} of {} finished", finished_runs,
                                                      counted(runs, "run"))));
  const Page::Table brief = table(true);
  if (!brief.rows.empty())
    print_table(brief, std::min(brief.rows.size(), max_printed_settings), lines);
  if (brief.rows.size() > max_printed_settings)
    lines.item("...", counted(brief.rows.size() - max_printed_settings, "more setting"));
  std::size_t failures = 0;
  for (const Setting& setting : settings) {
    if (!setting.error.empty() && ++failures <= max_printed_settings)
      lines.say("failed", flags_of(setting) + ": " + setting.error);
  }
  if (failures > max_printed_settings)
    lines.say("failed", counted(failures - max_printed_settings, "more setting"));
  if (best)
    lines.say(digest ? "best" : "best so far",
              fmt::format("{}, by the {} {}{}", flags_of(settings[*best]),
                          maximises ? "highest" : "lowest", runs > settings.size() ? "mean " : "",
                          metric));
  if (!table_file.empty()) lines.say("table", table_file);
  if (!plot_file.empty()) lines.say("plot", plot_file);
  if (digest) lines.say("digest", *digest);
  return lines;
}

Page::Section SweepResult::section() const {
  Page::Section made{"Sweep", {table(true)}};
  if (auto drawn = chart()) made.parts.emplace_back(std::move(*drawn));
  return made;
}

}  // namespace tessera
