#include "sivia/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sivia/ranges.hpp"

namespace tessera::sivia {
namespace {

constexpr double default_gap = 0.01;

int halvings_to(double eps, const Variable& variable) {
  int halvings = variable.grid_bits();
  double widest = variable.faces.empty() ? variable.width().hi : 0;
  for (std::size_t i = 1; i < variable.faces.size(); ++i)
    widest = std::max(widest, variable.faces[i] - variable.faces[i - 1]);
  for (double width = widest; width > eps; width /= 2) ++halvings;  // NOLINT(cert-flp30-c)
  return halvings;
}

// A list may pass over the fixed variables, or not.
std::vector<double> read_eps(const Options& options, const Problem& problem) {
  if (!options.has("eps")) return {};
  const auto items = options.named_reals("eps");
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), [](const auto& item) { return item.first; });
  const bool only_free = std::ranges::count(names, "") == std::ssize(problem.domain);
  const Domain& domain = only_free ? problem.domain : problem.inputs;
  const auto matched = match_items(domain, names, "--eps", "widths");
  std::vector<double> eps;
  for (std::size_t i = 0; i < domain.size(); ++i) {
    if (domain[i].is_fixed()) continue;
    const auto item = matched[i];
    if (!item)
      throw InputError(fmt::format(
          "--eps has no width for {}; add one, or a width without a name for all the rest",
          domain[i].name));
    eps.push_back(items[*item].second);
  }
  return eps;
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
  const std::int64_t stated = options.integer_or("max-depth", INT32_MAX);
  std::vector<int> wanted;
  for (std::size_t i = 0; i < problem.domain.size(); ++i)
    wanted.push_back(settings.eps.empty() ? INT32_MAX
                                          : halvings_to(settings.eps[i], problem.domain[i]));
  for (std::size_t i = 0; problem.is_stepwise && i < wanted.size(); ++i)
    wanted[i] = problem.domain[i].grid_bits();
  const std::int64_t for_eps =
      settings.eps.empty() ? 0 : std::min<std::int64_t>(std::ranges::max(wanted), stated);
  const std::int64_t needed =
      std::max<std::int64_t>(for_eps, settings.earlier ? settings.earlier->halvings : 0);
  const std::string& precision = options.text("precision");
  settings.half = precision == "half";
  settings.single = settings.half || precision == "single" ||
                    (precision == "auto" && needed <= kernels::max_halvings<float> &&
                     problem.function->suits_single(problem.request()));
  const int possible =
      settings.single ? kernels::max_halvings<float> : kernels::max_halvings<double>;
  if (needed > possible) {
    throw InputError(fmt::format(
        "{} needs {} halvings of a side, and {} precision allows {}; {}",
        needed == for_eps ? fmt::format("--eps {}", std::ranges::min(settings.eps)) : "--from",
        needed, settings.precision(), possible,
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

std::vector<Option> problem_options() {
  using enum OptionType;
  return {
      {.name = "problem",
       .type = input,
       .value_name = "[FILE]",
       .help = "a Minibex formula, a network in a .onnx file, or a trained model; without one, the "
               "formula is "
               "--where",
       .positional = true},
      {"domain", text, "[NAME=]LO:HI[,...]",
       "one range for all variables, one for each, or some by name; NAME=VALUE fixes one; "
       "overrides the file's"},
      {"where", texts, "CONSTRAINT",
       "on a network's outputs y0, y1, ..., or on a formula's variables; takes 'and' and 'or'; may "
       "repeat"},
      {"property", input, "FILE", "a network's domain and condition in VNN-LIB; implies --verdict"},
      {"verdict", flag, "", "go on until the set is proved empty or a point of it is found"},
      {"from", input, "PAVING", "refine this stored paving of the same problem"},
  };
}

std::vector<Option> search_options() {
  using enum OptionType;
  return {
      {"gap", positive, "SHARE",
       fmt::format("stop when the volume's bounds differ by this share of the domain (default: {}, "
                   "if no other goal is given)",
                   default_gap)},
      {"relative-gap", positive, "SHARE", "stop when they differ by this share of the upper bound"},
      {"eps", positives, "[NAME=]WIDTH[,...]",
       "split no side that is this narrow: one width for all variables, one for each, or by name"},
      {"max-depth", count, "N",
       "halve no side more often than this (default: 22 in single precision, 51 in double)"},
      {"patience", count, "BOXES",
       "give up on a gap that has stopped shrinking, but not before a round of this size", "2e7"},
      {"strategy", choice, "adaptive|grid",
       "grid evaluates every box of width --eps, for comparison", "adaptive"},
      {"enclosure", choice, "auto|quadratic|linear|natural",
       "linear adds planes and cut boxes, and quadratic a shallow network's curvature; auto is "
       "quadratic, or natural on a grid",
       "auto"},
      {"narrow", choice, "auto|on|off",
       "peel off the halves of a box that propagation rules out; auto is on with planes", "auto"},
      {"precision", choice, "auto|half|single|double",
       "all are sound; auto is single for networks and double for formulas", "auto"},
      {.name = "compile",
       .type = choice,
       .value_name = "auto|always|never",
       .help = "make a formula a GPU kernel of its own, with the same result; auto does so in the "
               "background of a long job",
       .fallback = "auto",
       .defines_job = false},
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
      {"list", whole, "N", "also give the largest boxes of the set"},
      {"estimate", flag, "", "run only the coarse rounds, and predict the time and the disk space"},
  };
}

Settings::Settings(const Options& options, const Problem& problem)
    : gap(options.real_or("gap", 0)),
      relative_gap(options.real_or("relative-gap", 0)),
      eps(read_eps(options, problem)),
      seeks_verdict(options.flag("verdict") || options.has("property")),
      compile(options.text("compile") == "auto"     ? kernels::Compile::if_long
              : options.text("compile") == "always" ? kernels::Compile::at_once
                                                    : kernels::Compile::never),
      grid(options.text("strategy") == "grid"),
      estimate(options.flag("estimate")),
      patience(options.integer("patience")) {
  if (grid && (eps.empty() || seeks_gap() || options.has("from")))
    throw InputError("--strategy grid needs --eps, and takes no gap and no --from");
  if (options.has("from")) earlier.emplace(options.text("from"));
  own_grid = has_own_grid(problem.domain);
  exact = problem.is_stepwise;
  listed = options.integer_or("list", 0);
  if (own_grid && (grid || options.text("narrow") == "on" || (exact && !eps.empty())))
    throw InputError(
        "a tree or a Tsetlin machine is bisected on its own grid, which takes no --eps, --strategy "
        "grid or --narrow on");
  if (eps.empty() && !seeks_gap() && !exact) gap = default_gap;
  const std::string& enclosure = options.text("enclosure");
  linear = enclosure == "auto" ? !grid : enclosure != "natural";
  quadratic = linear && enclosure != "linear" && !own_grid;
  narrows = !grid && !own_grid &&
            (options.text("narrow") == "auto" ? linear : options.text("narrow") == "on");
  read_store(options, *this);
  choose_depths(options, problem, *this);
  if (grid && deepest() > 62) {
    throw InputError(
        fmt::format("--eps {} makes a grid of 2^{} boxes; raise it, or use --strategy adaptive",
                    std::ranges::min(eps), deepest()));
  }
}

int Settings::deepest() const {
  return std::min(std::reduce(halvings.begin(), halvings.end()) + least_depth(),
                  kernels::deepest_box);
}

int Settings::cell_bits(int depth) const {
  return std::min(std::max(std::ranges::max(halvings), earlier ? earlier->halvings : 0), depth) + 1;
}

}  // namespace tessera::sivia
