#include "prove/slice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/blanks.hpp"
#include "core/unicode.hpp"
#include "prove/pixels.hpp"
#include "prove/shadow.hpp"

namespace tessera::prove {
namespace {

using kernels::BoxStatus;

constexpr std::uint64_t side_codes = 2 * kernels::whole_side;
constexpr auto unpainted = Shade::accepted;  // what no other box reaches is inner
constexpr int smallest_outlined = 8;         // in cells of the map

std::size_t variable_named(const Domain& domain, const std::string& name, const char* option) {
  const auto found = std::ranges::find(domain, name, &Variable::name);
  if (found != domain.end()) return found - domain.begin();
  throw InputError(fmt::format("{}: there is no variable '{}'; they are {}", option, name,
                               join(names_of(domain), ", ")));
}

std::vector<std::size_t> choose_axes(const Domain& domain, const SliceParameters& given) {
  if (given.axes.empty())
    return domain.size() > 1 ? std::vector<std::size_t>{0, 1} : std::vector<std::size_t>{0};
  // A name may have a comma of its own.
  for (std::size_t x = 0; x < domain.size(); ++x) {
    for (std::size_t y = 0; y < domain.size(); ++y) {
      if (x != y && given.axes == domain[x].name + "," + domain[y].name) return {x, y};
    }
  }
  std::vector<std::size_t> axes;
  for (const std::string& name : split(given.axes, ','))
    axes.push_back(variable_named(domain, name, "--axes"));
  if (axes.size() > 2 || (axes.size() == 2 && axes[0] == axes[1])) {
    throw InputError("--axes takes two different variables, as in --axes x0,x1");
  }
  return axes;
}

std::string short_text(const Variable& variable, double value) {
  if (variable.is_categorical()) return variable.fixed_at(value).category.value_or("");
  return variable.calendar == Calendar::none ? fmt::format("{:g}", value) : variable.spell(value);
}

// The value of each variable that is sliced.
std::vector<std::optional<double>> choose_point(const Domain& domain,
                                                const std::vector<std::size_t>& axes,
                                                const SliceParameters& given) {
  std::vector<std::optional<double>> point;
  for (const Variable& variable : domain)
    point.push_back(
        given.projects
            ? std::nullopt
            : std::optional(variable.fixed_at(midpoint(variable.middle())).lower.lo + 0.0));
  for (const std::size_t axis : axes) point[axis].reset();
  for (const std::string& list : given.at) {
    for (const std::string& setting : split(list, ',')) {
      const std::size_t sign = setting.rfind('=');  // a name may hold one too
      const auto unfit = [&] {
        return InputError(fmt::format("--at takes NAME=VALUE, not '{}'", setting));
      };
      if (sign == std::string::npos) throw unfit();
      const std::string name(trimmed(setting.substr(0, sign)));
      const std::size_t i = variable_named(domain, name, "--at");
      const std::vector<std::string>& categories = domain[i].categories;
      const std::string typed = split(setting, '=').back();
      const auto value =
          categories.empty()
              ? parse_value(typed, domain[i].calendar)
              : static_cast<double>(std::ranges::find(categories, typed) - categories.begin());
      if (!categories.empty() && std::ranges::count(categories, typed) == 0)
        throw InputError(fmt::format("--at: {} has no category {}; it has {}", name,
                                     quoted_text(typed), some_of(categories)));
      if (!value) throw unfit();
      if (std::ranges::count(axes, i) > 0)
        throw InputError(fmt::format("--at: {} is an axis; choose others with --axes", name));
      if (!(*value >= domain[i].lower.lo && *value <= domain[i].upper.hi)) {
        throw InputError(fmt::format("--at {} is outside the domain, {} to {}", setting,
                                     short_text(domain[i], domain[i].lower.lo),
                                     short_text(domain[i], domain[i].upper.hi)));
      }
      point[i] = value;
    }
  }
  return point;
}

std::uint64_t position_of(double value, const Variable& variable) {
  return static_cast<std::uint64_t>(
      std::clamp<double>(midpoint(variable.code_of(value)), 0, side_codes - 1));
}

// Categories stand at their ticks if they fit there, and otherwise in a key within the label.
Axis axis_of(const Variable& variable) {
  constexpr std::size_t characters_on_an_axis = 72;
  Axis axis{variable.name, midpoint(variable.lower), midpoint(variable.upper), variable.is_integer,
            variable.calendar};
  const std::vector<std::string>& categories = variable.categories;
  if (std::ranges::all_of(categories, [&](const std::string& category) {
        return (count_characters(category) + 2) * categories.size() <= characters_on_an_axis;
      })) {
    axis.names = categories;
    return axis;
  }
  std::vector<std::string> key;
  key.reserve(categories.size());
  for (const std::string& category : categories)
    key.push_back(fmt::format("{} = {}", key.size(), category));
  axis.label += ": " + some_of(key);
  return axis;
}

// A cell that the slice's own paving proves takes its colour from that.
void sharpen(const Problem& problem, const std::vector<std::size_t>& axes,
             const std::vector<std::optional<double>>& point, int threads, RegionMap& map) {
  std::vector<unsigned char> met(map.cells.size());  // a bit for each status
  map.outlines.clear();
  const std::size_t x = axes.size() > 1 && axes[0] > axes[1] ? 1 : 0;
  pave_slice(problem, point, threads, [&](std::span<const std::uint64_t> box, BoxStatus status) {
    const auto [left, right] = grid_span(span_of(problem.domain[axes[0]], box[x]), false);
    const auto [bottom, top] =
        grid_span(axes.size() > 1 ? span_of(problem.domain[axes[1]], box[1 - x])
                                  : Enclosed{0, RegionMap::side},
                  false);
    for (std::ptrdiff_t row = bottom; row < top; ++row) {
      for (unsigned char& cell : std::span(met).subspan(row * RegionMap::side + left, right - left))
        cell |= 1U << static_cast<unsigned>(status);
    }
    if (std::min(right - left, top - bottom) >= smallest_outlined)
      map.outlines.push_back({left, bottom, right, top});
  });
  for (std::size_t cell = 0; cell < met.size(); ++cell) {
    if (met[cell] == 1U << static_cast<unsigned>(BoxStatus::inner))
      map.cells[cell] = Shade::accepted;
    if (met[cell] == 1U << static_cast<unsigned>(BoxStatus::outer))
      map.cells[cell] = Shade::rejected;
  }
}

// The parts of a job's record that name its set.
struct Title {
  void fields(Archive& a) {
    a.at("options")
        .optional("problem", files[0])
        .optional("property", files[1])
        .optional("first", files[2])
        .optional("second", files[3])
        .optional("class", class_name)
        .optional("where", where)
        .optional("exists", exists)
        .optional("forall", forall);
  }

  [[nodiscard]] std::string text() const {
    std::vector<std::string> parts;
    for (const std::string& file : files) {
      if (!file.empty()) parts.push_back(std::filesystem::path(file).filename());
    }
    if (class_name) parts.push_back("class " + *class_name);
    if (!where.empty()) parts.push_back(join(where, ", "));
    if (!exists.empty() && !parts.empty()) parts.back() += " for some " + join(exists, ", ");
    if (!forall.empty() && !parts.empty()) parts.back() += " for all " + join(forall, ", ");
    return files[3].empty() ? join(parts, ": ") : "where " + join(parts, " and ") + " differ";
  }

  std::array<std::string, 4> files;
  std::optional<std::string> class_name;
  std::vector<std::string> where, exists, forall;
};

}  // namespace

void SliceParameters::declare(Declarer& d) {
  d.group("Pavings");
  d("axes", axes, "X,Y",
    "The names of the two variables to draw. By default a plot shows the first two, and a report "
    "up to three pairs.");
  d("at", at, "NAME=VALUE[,...]",
    "The values at which to slice the other variables. The default is the middle of each one's "
    "range.");
  d.flag("project", projects,
         "Draw the set's projection along the variables that are neither axes nor in --at, in "
         "place of a slice.");
}

// The variables whose sides the search has bisected most are those that shape the set.
std::vector<SliceParameters> telling_views(const PavingReader& paving, std::size_t pairs) {
  const Domain& domain = paving.domain();
  std::vector<std::uint64_t> coarseness(domain.size());
  for (const BoxStatus status : {BoxStatus::inner, BoxStatus::outer, BoxStatus::boundary}) {
    paving.visit(status, [&](std::span<const std::uint64_t> box) {
      for (std::size_t i = 0; i < domain.size(); ++i) coarseness[i] += std::countr_zero(box[i]);
    });
  }
  std::vector<std::size_t> order(domain.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return coarseness[i]; });
  std::vector<SliceParameters> views;
  for (std::size_t first = 0; first < std::min(domain.size(), 2 * pairs); first += 2) {
    const std::size_t at = std::min(first, domain.size() - 2);
    const auto [x, y] = std::minmax(order[at], order[at + 1]);
    for (const bool projects : {false, true})
      views.push_back({domain[x].name + "," + domain[y].name, {}, projects});
  }
  return views;
}

RegionMap slice_paving(const PavingReader& paving, const std::optional<Problem>& problem,
                       const SliceParameters& given, int threads) {
  const Domain& domain = paving.domain();
  paving.require_boxes();
  const auto axes = choose_axes(domain, given);
  const auto point = choose_point(domain, axes, given);
  std::vector<std::pair<std::size_t, std::uint64_t>> fixed;
  std::vector<std::string> settings;
  for (std::size_t i = 0; i < domain.size(); ++i) {
    if (const auto value = point[i]) {
      fixed.emplace_back(i, position_of(*value, domain[i]));
      settings.push_back(domain[i].name + " = " + short_text(domain[i], *value));
    }
  }

  RegionMap map;
  map.title = paving.file().record<Title>("job").text();
  const bool projects = axes.size() + fixed.size() < domain.size();
  if (!settings.empty()) map.subtitle = "slice at " + join(settings, ", ");
  if (projects)
    map.subtitle = settings.empty() ? "projection" : "projection of the " + map.subtitle;
  map.x = axis_of(domain[axes[0]]);
  if (axes.size() > 1) map.y = axis_of(domain[axes[1]]);
  map.legend = {{Shade::accepted, "inner: proved in the set"},
                {Shade::rejected, "outer: proved outside"},
                {Shade::undecided, "boundary: undecided"}};
  if (projects) {
    map.legend[0].label = "over a point of the set";
    map.legend[1].label = "over no point of the set";
    map.legend[2].label = "undecided";
  }
  map.cells.assign(std::size_t{RegionMap::side} * RegionMap::side,
                   projects ? Shade::rejected : unpainted);

  // A cell of the map has a colour of proof only if all of it is proved. In a slice, boundary boxes
  // therefore go last. In a projection, all that may hold the set does first, and then the inner
  // boxes that cover whole cells.
  Shadow shadow;
  using Paint = std::pair<BoxStatus, Shade>;
  const Paint inner{BoxStatus::inner, Shade::accepted};
  const Paint boundary{BoxStatus::boundary, Shade::undecided};
  for (const Paint& paint :
       projects ? std::array{Paint{BoxStatus::inner, Shade::undecided}, boundary, inner}
                : std::array{Paint{BoxStatus::outer, Shade::rejected}, inner, boundary}) {
    const Shade shade = paint.second;
    paving.visit(paint.first, [&](std::span<const std::uint64_t> box) {
      for (const auto& [i, position] : fixed) {
        if (position < box[i] - kernels::half_width(box[i]) ||
            position >= box[i] + kernels::half_width(box[i]))
          return;
      }
      const bool inside = projects && paint == inner;
      const Enclosed x = span_of(domain[axes[0]], box[axes[0]]),
                     y = axes.size() > 1 ? span_of(domain[axes[1]], box[axes[1]])
                                         : Enclosed{0, RegionMap::side};
      if (inside) shadow.add(x, y);
      const auto [left, right] = grid_span(x, inside);
      const auto [bottom, top] = grid_span(y, inside);
      for (std::ptrdiff_t row = bottom; row < top; ++row) {
        // On a model's own grid, one cell of the map may meet boxes of both proved statuses.
        for (Shade& cell : std::span(map.cells).subspan(row * RegionMap::side + left, right - left))
          cell = !projects && paint == inner && cell != shade ? Shade::undecided : shade;
      }
      if (!projects && std::min(right - left, top - bottom) >= smallest_outlined)
        map.outlines.push_back({left, bottom, right, top});
    });
  }
  for (int cell = 0; projects && cell < std::ssize(map.cells); ++cell) {
    if (shadow.covers(cell % RegionMap::side, cell / RegionMap::side))
      map.cells[cell] = Shade::accepted;
  }
  if (problem && !projects) sharpen(*problem, axes, point, threads, map);
  std::ranges::sort(map.outlines);  // boxes are stored in no fixed order
  return map;
}

}  // namespace tessera::prove
