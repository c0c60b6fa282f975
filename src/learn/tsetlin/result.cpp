#include "learn/tsetlin/result.hpp"

#include <fmt/core.h>
#include <cmath>
#include "core/text.hpp"

namespace tessera::tsetlin {
namespace {

std::string describe_bits(const Result& result) {
  const std::string bits = counted(result.bits, "bit");
  if (!result.image)
    return fmt::format(
        "{} as {}{}{}", counted(result.columns, "column"), bits,
        result.settings.sparse ? " in sparse rows" : "",
        result.terms > 0 ? fmt::format(", with {} of text", counted(result.terms, "term")) : "");
  const Image& image = *result.image;
  const bool is_whole = image.patch_width == image.width && image.patch_height == image.height;
  return fmt::format(
      "images of {}x{}{} as {}{}", image.width, image.height,
      image.channels > 1 ? fmt::format("x{}", image.channels) : "",
      is_whole ? "" : fmt::format("patches of {}x{}, each ", image.patch_width, image.patch_height),
      bits);
}

void describe_seeds(const Result& result, const std::vector<SeedResult>& seeds, Lines& lines) {
  if (seeds.empty()) return lines.say("seeds", "none is finished");
  const Metric metric = seeds[0].scores.metric;
  const Result::Spread spread = result.spread();
  lines.say(name_of(metric),
            fmt::format("{} on the {} rows, as the mean of {}{}", format_score(metric, spread.mean),
                        name_of(result.scored_on), counted(seeds.size(), "seed"),
                        baseline_text(spread.baseline)));
  result.omissions.describe(lines);
  lines.say(
      "spread",
      fmt::format("standard deviation {}, from {} to {}", format_score(metric, spread.deviation),
                  format_score(metric, spread.least), format_score(metric, spread.most)));
  for (const auto& [name, rows] : result.scores.unseen_labels)
    lines.say("unseen", fmt::format("{}, in {} over all seeds, counted as errors",
                                    quoted_text(name), counted(rows, "row")));
}

}  // namespace

Result::Spread Result::spread() const {
  Spread found{0, 0, HUGE_VAL, -HUGE_VAL};
  const std::vector<SeedResult> all = seeds.value_or(std::vector<SeedResult>());
  const auto count = static_cast<double>(all.size());
  for (const SeedResult& one : all) {
    const double score = one.scores.headline().value_or(0);
    found.mean += score;
    found.least = std::min(found.least, score);
    found.most = std::max(found.most, score);
    if (const auto baseline = one.scores.headline_baseline())
      found.baseline = found.baseline.value_or(0) + *baseline / count;
  }
  found.mean /= count;
  for (const SeedResult& one : all)
    found.deviation += std::pow(one.scores.headline().value_or(0) - found.mean, 2);
  found.deviation = count > 1 ? std::sqrt(found.deviation / (count - 1)) : 0;
  return found;
}

void Result::fields(Archive& a) {
  if (!a.has("seeds") && !seeds) {
    TrainResult::fields(a);
    a("columns", columns)("bits", bits)("epochs", epochs)("specificity", specificity);
    a.optional("kept_epoch", kept_epoch)
        .optional("terms", terms)
        .optional("multi_label", is_multi_label);
    a("settings", settings).optional("image", image).optional("history", history);
    return;
  }
  a("digest", digest)
      .word("scored_on", scored_on, set_names)("unseen_labels", scores.unseen_labels);
  omissions.fields(a);
  a("settings", settings)("seeds", seeds);
  if (!seeds || seeds->empty()) return;
  Spread all = spread();
  a.derived(name_of(seeds->front().scores.metric), all.mean).optional("baseline", all.baseline);
  a.at("spread")("deviation", all.deviation)("least", all.least)("most", all.most);
}

Lines Result::describe() const {
  Lines lines;
  if (seeds) {
    describe_seeds(*this, *seeds, lines);
  } else {
    describe_scores(lines);
    lines.say("data", fmt::format("{}; {}{}", describe_bits(*this), task(),
                                  is_multi_label ? ", and any number of them in a row" : ""));
    lines.say(
        "machine",
        fmt::format("{}{}{}, T = {}, s = {:g}, after {}",
                    counted(settings.clauses, settings.weighted ? "weighted clause" : "clause"),
                    settings.coalesced ? " for all classes"
                    : classes          ? " a class"
                                       : "",
                    settings.fuzzy > 0 ? fmt::format(", fuzzy up to {}", settings.fuzzy) : "",
                    settings.threshold, specificity, counted(epochs, "epoch")) +
            (kept_epoch > 0 ? fmt::format(", of which {} was kept", kept_epoch) : ""));
  }
  if (digest) lines.say("digest", *digest);
  return lines;
}

Work Result::work() const {
  if (seeds) return {static_cast<double>(seeds->size()), seeds->size()};
  return {static_cast<double>(settings.clauses),
          classes && !settings.coalesced ? classes->size() : 1};
}

}  // namespace tessera::tsetlin
