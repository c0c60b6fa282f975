#include "prove/parameters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/options.hpp"
#include "formats/ranges.hpp"

namespace tessera::prove {
namespace {

// Rounding in single precision leaves a network a gap of about 1e-5 that no box can close, so below
// these goals double precision needs far fewer boxes.
constexpr double min_single_gap = 1e-4, min_single_relative_gap = 1e-3;

// The rounding grows with each layer, so a deep network needs double precision sooner.
constexpr int deep_layers = 4;
constexpr double min_deep_single_gap = 3e-4;

bool is_too_tight_for_single(const Settings& settings, const Problem& problem) {
  const Graph* graph = problem.function->graph();
  const bool is_deep =
      graph != nullptr && std::ranges::count(graph->nodes, Graph::Node::Kind::function,
                                             &Graph::Node::kind) >= deep_layers;
  return settings.seeks_gap() && settings.gap < (is_deep ? min_deep_single_gap : min_single_gap) &&
         settings.relative_gap < min_single_relative_gap;
}

int halvings_to(double eps, const Variable& variable) {
  int halvings = variable.grid_bits();
  double widest = variable.faces.empty() ? variable.width().hi : 0;
  for (std::size_t i = 1; i < variable.faces.size(); ++i)
    widest = std::max(widest, variable.faces[i] - variable.faces[i - 1]);
  for (double width = widest; width > eps; width /= 2) ++halvings;
  return halvings;
}

// A list may pass over the fixed variables, or not.
std::vector<double> read_eps(const SearchParameters& given, const Problem& problem) {
  if (given.eps.empty()) return {};
  const Widths& items = given.eps;
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), [](const auto& item) { return item.first; });
  const bool only_free = std::ranges::count(names, "") == std::ssize(problem.domain);
  const Domain& domain = only_free ? problem.domain : problem.inputs;
  const auto matched = match_items(domain, names, "--eps", "widths");
  std::vector<double> eps;
  for (std::size_t i = 0; i < domain.size(); ++i) {
    if (domain[i].is_fixed()) continue;
    const auto item = matched[i];
    if (!item && domain[i].is_categorical()) {
      eps.push_back(1);
      continue;
    }
    if (!item)
      throw InputError(fmt::format(
          "--eps has no width for {}; add one, or a width without a name for all the rest",
          domain[i].name));
    eps.push_back(items[*item].second);
  }
  return eps;
}

void choose_depths(const SearchParameters& given, const Problem& problem, Settings& settings) {
  const std::int64_t stated = given.max_depth.value_or(INT32_MAX);
  std::vector<int> wanted;
  wanted.reserve(problem.domain.size());
  for (std::size_t i = 0; i < problem.domain.size(); ++i)
    wanted.push_back(settings.eps.empty() ? INT32_MAX
                                          : halvings_to(settings.eps[i], problem.domain[i]));
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Variable& variable = problem.domain[i];
    if (problem.is_stepwise ||
        (variable.is_integer && variable.width().hi < static_cast<double>(variable.faces.size())))
      wanted[i] = variable.grid_bits();
  }
  const std::int64_t for_eps =
      settings.eps.empty() ? 0 : std::min<std::int64_t>(std::ranges::max(wanted), stated);
  const std::int64_t needed =
      std::max<std::int64_t>(for_eps, settings.earlier ? settings.earlier->halvings : 0);
  // Wide sides and small probabilities are both beyond single precision.
  const bool has_far_tails = tails_of(problem.domain) > 0 ||
                             (has_distribution(problem.domain) && settings.relative_gap > 0);
  using Precision = SearchParameters::Precision;
  settings.half = given.precision == Precision::half;
  settings.single =
      settings.half || given.precision == Precision::single ||
      (!given.precision && !is_too_tight_for_single(settings, problem) && !has_far_tails &&
       needed <= kernels::max_halvings<float> && problem.function->suits_single(problem.request()));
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

StoreChoice StoreChoice::parse(const std::string& text) {
  if (text == "auto" || text == "none") return {text == "auto" ? Kind::automatic : Kind::none};
  const std::int64_t depth = text == "all" ? kernels::deepest_box
                             : text.starts_with("depth:")
                                 ? parse_integer(text.substr(6)).value_or(-1)
                                 : -1;
  if (depth < 0)
    throw InputError(fmt::format("--store must be auto, all, none or depth:N, not '{}'", text));
  return {Kind::to_depth, static_cast<int>(std::min<std::int64_t>(depth, kernels::deepest_box))};
}

std::string StoreChoice::text() const {
  if (kind != Kind::to_depth) return kind == Kind::none ? "none" : "auto";
  return depth == kernels::deepest_box ? "all" : fmt::format("depth:{}", depth);
}

void SearchParameters::declare(Declarer& d) {
  d.group("Goal");
  d("gap", gap, "SHARE",
    "Stop when the lower and upper bounds on the set's volume differ by at most this fraction of "
    "the domain, or those on its probability by this much. The default is 0.01 if no other goal is "
    "given. Trees and Tsetlin machines are "
    "solved exactly by default. A job with a checkpoint can later go on to a tighter goal.")
      .positive()
      .may_advance()
      .with_role(Option::Role::goal);
  d("relative-gap", relative_gap, "SHARE",
    "Stop when those bounds differ by at most this fraction of the upper bound, which suits small "
    "sets.")
      .positive()
      .may_advance()
      .with_role(Option::Role::goal);
  d("eps", eps, "[NAME=]WIDTH[,...]",
    "Do not bisect a side that is at most this wide, as in classic SIVIA. Give one width for all "
    "variables, one for each, or widths by name.")
      .may_advance()
      .with_role(Option::Role::goal);
  d.flag("verdict", seeks_verdict,
         "Also go on until the set is proved empty, or a witness is found: a point that is proved "
         "to lie in it.")
      .may_advance();
  d.flag("estimate", estimate,
         "Search for about a second, and predict the whole job's time and disk space.")
      .with_role(Option::Role::trial);
  d.group("Output");
  d("output", output, "FILE",
    "Write the bounds and the paving (the inner, outer and boundary boxes) to this HDF5 file.")
      .output();
  d("store", store, "auto|all|depth:N|none",
    "How much of the paving -o keeps: all of it, the boxes down to N bisections, or none. With "
    "auto a paving of up to 4,194,304 boxes is kept whole, and a larger one is cut off at a size "
    "that costs little. The volume's bounds do "
    "not depend on this.")
      .may_advance();
  d("list", listed, "N", "Also print the N largest boxes that are proved to lie in the set.")
      .at_least(0)
      .may_advance();
  d("from", earlier_paving, "PAVING",
    "Refine this stored paving of the same problem, without proving its boxes again.")
      .input();
  declare_limits(d, true);
  d.choice("enclosure", enclosure,
           {{"auto", {}},
            {"quadratic", Bounds::quadratic},
            {"linear", Bounds::linear},
            {"natural", Bounds::natural}},
           "How the function is bounded on a box. natural is plain interval arithmetic. linear "
           "adds affine bounds, as CROWN does, which also bound the part of an undecided box that "
           "is in the set. quadratic adds second-order terms for networks of one tanh layer. With "
           "auto it is quadratic, or natural with --strategy grid.");
  d.choice("narrow", contracts, {{"auto", {}}, {"on", true}, {"off", false}},
           "Contract each box by constraint propagation before splitting it. With auto it is on, "
           "except with --enclosure natural.");
  d.choice("strategy", grid, {{"adaptive", false}, {"grid", true}},
           "adaptive is branch and bound, which splits only undecided boxes. grid evaluates every "
           "box of width --eps, for comparison.");
  d.choice("compile", compile,
           {{"auto", kernels::Compile::if_long},
            {"always", kernels::Compile::at_once},
            {"never", kernels::Compile::never}},
           "Whether to compile a formula into a GPU kernel of its own, which is faster and gives "
           "the same result. With auto that happens in the background of a long job.")
      .may_change();
}

void SearchParameters::declare_limits(Declarer& d, bool are_goals) {
  d.group("Search");
  d("max-depth", max_depth, "N",
    "Bisect no side more than N times. The precision allows at most 22 bisections, or 51 if it is "
    "double, and that is the default.")
      .can_advance = are_goals;
  d("patience", patience, "BOXES",
    "Give up when the gap has stopped shrinking, but not before the search's tree has this many "
    "boxes.")
      .can_advance = are_goals;
  d.choice(
      "precision", precision,
      {{"auto", {}},
       {"half", Precision::half},
       {"single", Precision::single},
       {"double", Precision::full}},
      "The floating-point precision of the bounds. All are sound, as rounding is outward; a higher "
      "one is slower and tighter. With auto it is double for a formula, and single for a network "
      "unless its weights, the boxes' widths or a gap below 1e-4 (3e-4 if it is deep) need "
      "double.");
}

// The boundary has one dimension less than the domain, and so about eps^(1 - d) boxes. The gap
// shrinks as eps, or with affine bounds as its square.
void SearchParameters::enlarge(const Problem& problem, int factor) {
  if (problem.trees && !shapes_paving()) {
    // The gap of the search for trees shrinks about as the square root of its boxes grows.
    for (std::optional<double>* goal : {&gap, &relative_gap}) {
      if (*goal) **goal /= std::sqrt(factor);
    }
    return;
  }
  const Settings settings(*this, problem);
  const double finer =
      std::pow(factor, 1 / std::max(static_cast<double>(problem.domain.size()) - 1, 1.0));
  const double tighter = settings.linear ? finer * finer : finer;
  if (settings.gap > 0) gap = settings.gap / tighter;
  if (relative_gap) *relative_gap /= tighter;
  for (auto& item : eps) item.second /= finer;
}

void refuse_verdict_on_tails(const SearchParameters& given, const Problem& problem) {
  if (given.seeks_verdict && tails_of(problem.domain) > 0)
    throw InputError(
        "--verdict is about a whole domain, and this distribution has tails beyond its search; "
        "give it ranges in --domain, or ask without the distribution");
}

Settings::Settings(const SearchParameters& given, const Problem& problem)
    : gap(given.gap.value_or(0)),
      relative_gap(given.relative_gap.value_or(0)),
      eps(read_eps(given, problem)),
      eps_text(given.eps.empty() ? "not given" : text_of(value_of_widths(given.eps))),
      verifies((given.seeks_verdict || problem.is_property) && problem.statement),
      seeks_verdict((given.seeks_verdict || problem.is_property) && !verifies),
      compile(given.compile),
      grid(given.grid),
      estimate(given.estimate),
      // Each box of a projection costs a nested search.
      patience(problem.unprojected.empty() ? given.patience : given.patience / 256 + 1),
      max_boxes(given.max_boxes),
      output(given.output),
      store(given.store) {
  if (grid && (eps.empty() || seeks_gap() || !given.earlier_paving.empty()))
    throw InputError("--strategy grid needs --eps, and takes no gap and no --from");
  if (!given.earlier_paving.empty()) earlier.emplace(given.earlier_paving);
  own_grid = has_own_grid(problem.domain);
  exact = problem.is_stepwise;
  listed = given.listed.value_or(0);
  if (own_grid && (grid || given.contracts == true || (exact && !eps.empty())))
    throw InputError(
        "a tree, a Tsetlin machine, or a domain with integers or a distribution is bisected on its "
        "own grid, which "
        "takes no --strategy grid or --narrow on, and for the first two no --eps");
  refuse_verdict_on_tails(given, problem);
  if (eps.empty() && !seeks_gap() && !exact) gap = default_gap;
  linear = given.enclosure ? given.enclosure != SearchParameters::Bounds::natural : !grid;
  const auto is_smooth = [](const Variable& one) {
    return one.distribution && !one.is_integer && !one.is_correlated;
  };
  quadratic = linear && given.enclosure != SearchParameters::Bounds::linear &&
              (!own_grid || std::ranges::all_of(problem.domain, is_smooth));
  contracts = !grid && !own_grid && given.contracts.value_or(linear);
  if (output.empty() && !estimate) {
    if (store.kind == StoreChoice::Kind::to_depth)
      throw InputError(fmt::format("--store {} needs -o FILE", store.text()));
    store.kind = StoreChoice::Kind::none;
  }
  choose_depths(given, problem, *this);
  if (grid && deepest() > 62) {
    throw InputError(
        fmt::format("--eps {} makes a grid of 2^{} boxes; raise it, or use --strategy adaptive",
                    std::ranges::min(eps), deepest()));
  }
}

int Settings::deepest() const {
  return std::min(std::reduce(halvings.begin(), halvings.end()) + min_depth(),
                  kernels::deepest_box);
}

int Settings::cell_bits(int depth) const {
  return std::min(std::max(std::ranges::max(halvings), earlier ? earlier->halvings : 0), depth) + 1;
}

}  // namespace tessera::prove
