#include "sivia/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace tessera::sivia {
namespace {

constexpr double default_gap = 0.01;

int halvings_to(double eps, const Variable& variable) {
  int halvings = 0;
  for (double width = variable.width().hi; width > eps; width /= 2)
    ++halvings;  // NOLINT(cert-flp30-c)
  return halvings;
}

void read_store(const Options& options, Settings& settings) {
  const std::string& store = options.text("store");
  const std::int64_t depth =
      store.starts_with("depth:") ? parse_integer(store.substr(6)).value_or(-1) : -1;
  if (depth >= 0) {
    settings.store_depth = static_cast<int>(std::min<std::int64_t>(depth, kernels::deepest_box));
  } else if (store != "all" && store != "none" && store != "auto") {
    throw InputError(fmt::format("--store must be auto, all, none or depth:N, not '{}'", store));
  }
  if (options.has("output")) settings.output = options.text("output");
  if (!settings.output && !settings.estimate && store != "auto" && store != "none") {
    throw InputError(fmt::format("--store {} needs -o FILE", store));
  }
  if (store != "none" && (settings.output || settings.estimate)) {
    settings.store = store == "auto" ? Settings::Store::automatic : Settings::Store::to_depth;
  }
}

void choose_depths(const Options& options, const Problem& problem, Settings& settings) {
  const std::int64_t stated = options.has("max-depth") ? options.integer("max-depth") : INT32_MAX;
  std::vector<int> wanted;
  for (const Variable& variable : problem.domain) {
    wanted.push_back(settings.eps > 0 ? halvings_to(settings.eps, variable) : INT32_MAX);
  }
  const std::int64_t needed =
      settings.eps > 0 ? std::min<std::int64_t>(std::ranges::max(wanted), stated) : 0;
  const std::string& precision = options.text("precision");
  settings.single = precision == "single" ||
                    (precision == "auto" && needed <= kernels::max_halvings<float> &&
                     problem.function->suits_single({problem.domain, problem.outputs()}));
  const int possible =
      settings.single ? kernels::max_halvings<float> : kernels::max_halvings<double>;
  if (needed > possible) {
    throw InputError(
        fmt::format("--eps {} needs {} halvings of a side, and {} precision allows {}; {}",
                    settings.eps, needed, settings.single ? "single" : "double", possible,
                    settings.single ? "use --precision double" : "raise it or narrow the domain"));
  }
  for (const int halvings : wanted) {
    settings.halvings.push_back(
        static_cast<int>(std::min<std::int64_t>({halvings, stated, possible})));
  }
  settings.stops_at_eps = settings.halvings == wanted &&
                          std::reduce(wanted.begin(), wanted.end()) <= kernels::deepest_box;
}

}  // namespace

std::vector<Option> invert_options() {
  using enum OptionType;
  return {
      {.name = "problem",
       .type = input,
       .value_name = "FILE",
       .help = "a Minibex formula, or a dense network in a .onnx file",
       .positional = true},
      {"domain", text, "LO:HI[,LO:HI...]",
       "one range for all variables, or one for each; overrides the file's"},
      {"where", texts, "CONSTRAINT",
       "on a network's outputs y0, y1, ..., or on a formula's variables; may repeat"},
      {"gap", positive, "SHARE",
       fmt::format("stop when the volume's bounds differ by this share of the domain (default: {}, "
                   "if no other goal is given)",
                   default_gap)},
      {"relative-gap", positive, "SHARE", "stop when they differ by this share of the upper bound"},
      {"eps", positive, "WIDTH", "split no box whose sides are all this narrow"},
      {"max-depth", count, "N",
       "halve no side more often than this (default: 22 in single precision, 51 in double)"},
      {"patience", count, "BOXES",
       "give up on a gap that has stopped shrinking, but not before a round of this size", "2e7"},
      {"strategy", choice, "adaptive|grid",
       "grid evaluates every box of width --eps, for comparison", "adaptive"},
      {"enclosure", choice, "auto|linear|natural",
       "linear adds planes and cut boxes; auto is natural only on a grid", "auto"},
      {"precision", choice, "auto|single|double",
       "both are sound; auto is single for networks and double for formulas", "auto"},
      {.name = "output",
       .type = path,
       .value_name = "FILE",
       .help = "write the bounds and the paving, as HDF5",
       .letter = 'o',
       .defines_job = false},
      {"store", text, "auto|all|depth:N|none",
       fmt::format("how much of the paving -o keeps; auto is as deep as gives {} boxes",
                   format_count(default_stored_boxes)),
       "auto"},
      {"estimate", flag, "", "run only the coarse rounds, and predict the time and the disk space"},
  };
}

Settings::Settings(const Options& options, const Problem& problem)
    : gap(options.has("gap") ? options.real("gap") : 0),
      relative_gap(options.has("relative-gap") ? options.real("relative-gap") : 0),
      eps(options.has("eps") ? options.real("eps") : 0),
      grid(options.text("strategy") == "grid"),
      estimate(options.flag("estimate")),
      patience(options.integer("patience")) {
  if (grid && (eps == 0 || seeks_gap()))
    throw InputError("--strategy grid needs --eps, and takes no gap");
  if (eps == 0 && !seeks_gap()) gap = default_gap;
  linear = options.text("enclosure") == "auto" ? !grid : options.text("enclosure") == "linear";
  read_store(options, *this);
  choose_depths(options, problem, *this);
  if (grid && deepest() > 62) {
    throw InputError(
        fmt::format("--eps {} makes a grid of 2^{} boxes; raise it, or use --strategy adaptive",
                    eps, deepest()));
  }
}

int Settings::deepest() const {
  return std::min(std::reduce(halvings.begin(), halvings.end()), kernels::deepest_box);
}

}  // namespace tessera::sivia
