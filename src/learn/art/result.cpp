#include "learn/art/result.hpp"

#include <fmt/core.h>
#include "core/text.hpp"

namespace tessera::art {
namespace {

std::string summary_of(const Result& network) {
  const std::string categories = counted(network.categories, "category", "categories");
  if (!network.digest) return "ran away, past " + categories;
  return fmt::format(
      "{} after {}{}{}", categories, counted(network.epochs, "epoch"),
      network.is_stable ? ", and stable" : "",
      network.purity ? ", purity " + format_score(Metric::accuracy, *network.purity) : "");
}

}  // namespace

void Result::fields(Archive& a) {
  a("digest", digest).optional("vigilance", vigilance).optional("runaway_row", runaway_row);
  if (vigilance) a("categories", categories);
  if (runaway_row == 0) a("epochs", epochs);
  if (!digest) return;
  if (vigilance) {
    a("stable", is_stable)("inputs", inputs).optional("purity", purity).optional("file", file);
    a.has("classes") || classes ? TrainResult::fields(a) : omissions.fields(a);
  }
  a.at("rows")("read", rows_read);
  a.optional("sweep", sweep);
}

Lines Result::describe() const {
  if (!digest && !sweep.empty())
    return {{{"networks", "training; " + format_count(sweep.size()) + " done"}}};
  if (!digest) return {{{"network", fmt::format("training; in epoch {}", epochs + 1)}}};
  Lines lines;
  describe_scores(lines);
  if (vigilance)
    lines.say("network", fmt::format("{}, at a vigilance of {}", summary_of(*this), *vigilance));
  for (const Result& network : sweep) {
    const std::optional<double> accuracy = network.scores.headline();
    lines.say(fmt::format("vigilance {}", network.vigilance.value_or(0)),
              summary_of(network) +
                  (accuracy ? ", accuracy " + format_score(Metric::accuracy, *accuracy) +
                                  baseline_text(network.scores.headline_baseline())
                            : "") +
                  (network.file.empty() ? "" : "; in " + network.file));
  }
  lines.say("digest", *digest);
  return lines;
}

Work Result::work() const {
  std::uint64_t all = categories;
  for (const Result& network : sweep) all += network.categories;
  return {static_cast<double>(all) * static_cast<double>(rows_read),
          std::max<std::size_t>(sweep.size(), 1)};
}

}  // namespace tessera::art
