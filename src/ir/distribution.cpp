#include "ir/distribution.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/require.hpp"

namespace tessera {
namespace {

using kernels::Density;
using kernels::point;
using Bin = Marginal::Bin;

// Sides end where the tails are about 1e-38. A log-normal one also ends at 2^32 times its median,
// beyond which its boxes would lose too many digits.
constexpr double normal_reach = 13, exponential_reach = 88, log_normal_reach = 22;
constexpr int log_normal_cells = 64;

Enclosed range_of(const Variable& variable) {
  return variable.is_integer ? Enclosed{variable.lower.lo, variable.upper.hi}
                             : Enclosed{variable.least_value(), variable.greatest_value()};
}

// Each integer stands for the numbers within a half of it.
Enclosed around_integers(Enclosed x) { return {std::ceil(x.lo) - 0.5, std::floor(x.hi) + 0.5}; }

void require_mass(Enclosed mass, const Variable& variable, const Marginal& marginal) {
  if (!(mass.lo > least_mass))
    throw OutOfReach(fmt::format(
        "the distribution of {}, {}, has no mass in its range, or too little for a double",
        quoted_text(variable.name), marginal.text));
}

std::vector<Bin> bins_for(Variable& variable, const Marginal& marginal) {
  std::vector<Bin> bins = marginal.bins;
  if (marginal.takes_range()) return {{range_of(variable).lo, range_of(variable).hi}};
  if (marginal.kind != Marginal::Kind::categorical) {
    for (std::size_t i = 0; variable.is_integer && i < bins.size(); ++i) {
      Bin& bin = bins[i];
      bin.lo = std::ceil(bin.lo) - 0.5;
      bin.hi = i + 1 < bins.size() ? std::ceil(bin.hi) - 0.5 : std::floor(bin.hi) + 0.5;
      require(bin.lo < bin.hi, fmt::format("{} takes integers, and a range in {} has none",
                                           quoted_text(variable.name), marginal.text));
    }
    return bins;
  }
  const std::vector<std::string>& known = variable.categories;
  double unknown = -1;  // A category that is not allowed lies below the range.
  for (Bin& bin : bins) {
    const auto found = std::ranges::find(known, bin.category);
    const double value = known.empty() ? parse_value(bin.category, variable.calendar).value_or(NAN)
                         : found == known.end() ? unknown--
                                                : static_cast<double>(found - known.begin());
    require(
        value == std::floor(value) && std::abs(value) < 0x1p51,
        fmt::format("{} holds numbers, so a categorical distribution must list integers, not {}",
                    quoted_text(variable.name), quoted_text(bin.category)));
    bin = {value - 0.5, value + 0.5, bin.weight};
  }
  std::ranges::sort(bins, {}, &Bin::lo);
  if (!variable.is_integer) {
    const Enclosed range = around_integers(range_of(variable));
    variable.lower = point(range.lo);
    variable.upper = point(range.hi);
    variable.is_integer = true;
  }
  return bins;
}

Enclosed mass_of(const std::vector<Bin>& bins, Enclosed from, Enclosed to) {
  Enclosed mass{0, 0};
  for (auto bin = std::ranges::upper_bound(bins, from.lo, {}, &Bin::hi);
       bin != bins.end() && bin->lo < to.hi; ++bin) {
    const Enclosed part = min(to, point(bin->hi)) - max(from, point(bin->lo));
    mass = mass + bin->weight * intersect(max(part, point(0.0)) / (point(bin->hi) - point(bin->lo)),
                                          Enclosed{0, 1});
  }
  return mass;
}

// These two return the side.
Enclosed place_bins(Variable& variable, const Marginal& marginal, SideDistribution& own) {
  own.bins = bins_for(variable, marginal);
  const Enclosed support =
      intersect(variable.is_integer ? around_integers(marginal.support) : marginal.support,
                Enclosed{own.bins.front().lo, own.bins.back().hi});
  const Enclosed side = intersect(support, range_of(variable));
  const Enclosed mass =
      side.lo < side.hi ? mass_of(own.bins, point(side.lo), point(side.hi)) : Enclosed{0, 0};
  require_mass(mass, variable, marginal);
  if (side.lo > support.lo || side.hi < support.hi)
    own.kept = mass / mass_of(own.bins, point(support.lo), point(support.hi));
  for (Bin& bin : own.bins) {
    bin.weight = bin.weight / mass;
    own.faces.insert(own.faces.end(), {bin.lo, bin.hi});
  }
  return variable.is_categorical() ? range_of(variable) : side;
}

Enclosed place_density(const Variable& variable, const Marginal& marginal, SideDistribution& own) {
  using enum Marginal::Kind;
  const double start = variable.is_integer ? -0.5 : 0;
  Density& density = own.density;
  density = {marginal.kind == normal       ? Density::Kind::normal
             : marginal.kind == log_normal ? Density::Kind::log_normal
                                           : Density::Kind::exponential,
             marginal.kind == exponential ? point(start) : marginal.location, marginal.scale};
  Enclosed support = variable.is_integer ? around_integers(marginal.support) : marginal.support;
  if (marginal.kind != normal) support.lo = std::max(support.lo, start);
  const auto mass = [&](double lo, double hi) {
    return lo < hi ? density.mass(point(lo), point(hi)) : Enclosed{0, 0};
  };
  const Enclosed range = intersect(support, range_of(variable)), whole = mass(range.lo, range.hi);
  require_mass(whole, variable, marginal);
  if (range.lo > support.lo || range.hi < support.hi)
    own.kept = whole / mass(support.lo, support.hi);

  const auto value_at = [&](double z) {
    const double x = density.location.lo + density.scale.lo * z;
    return marginal.kind == log_normal ? kernels::exp_at(x).lo : x;
  };
  const auto beyond = [](double z) { return std::sqrt(z * z + normal_reach * normal_reach); };
  const Enclosed ends{density.standard(point(range.lo)).lo, density.standard(point(range.hi)).hi};
  const double first = std::max(ends.lo, 0.0);
  Enclosed reach{-beyond(std::min(ends.hi, 0.0)),
                 marginal.kind == exponential ? first + exponential_reach : beyond(first)};
  if (marginal.kind == log_normal)
    reach.hi = std::min(reach.hi, first + log_normal_reach / density.scale.hi);
  Enclosed side{value_at(reach.lo), value_at(reach.hi)};
  if (variable.is_integer) side = {std::floor(side.lo) - 0.5, std::ceil(side.hi) + 0.5};
  side = intersect(side, range);
  const double size = abs(side).hi;
  require(
      side.hi - side.lo > 1e-12 * size && size < (variable.is_integer ? 0x1p51 : 1e300),
      fmt::format(
          "the distribution of {}, {}, is too narrow or too wide for double precision; rescale it",
          quoted_text(variable.name), marginal.text));
  own.tail = ((mass(range.lo, side.lo) + mass(side.hi, range.hi)) / whole).hi;
  reach = intersect(reach, ends);
  for (int cell = 1; marginal.kind == log_normal && cell < log_normal_cells; ++cell)
    own.faces.push_back(value_at(reach.lo + (reach.hi - reach.lo) * cell / log_normal_cells));
  density.total = mass(side.lo, side.hi);
  return side;
}

void set_side(Variable& variable, Enclosed side, SideDistribution own) {
  variable.lower = point(side.lo);
  variable.upper = point(side.hi);
  std::erase_if(own.faces, [&](double face) { return face <= side.lo || face >= side.hi; });
  variable.distribution = std::make_shared<const SideDistribution>(std::move(own));
}

// With the Cholesky factor L, the variables are mean + L z for independent standard normal z.
void correlate(Domain& domain, const Component::Normal& normal) {
  std::vector<std::size_t> rows;
  std::vector<std::vector<Enclosed>> factor;
  for (std::size_t i = 0; i < normal.names.size(); ++i) {
    const auto variable = std::ranges::find(domain, normal.names[i], &Variable::name);
    if (variable == domain.end() || variable->is_fixed()) continue;
    require(!variable->is_integer,
            quoted_text(variable->name) +
                " takes integers or categories, so it cannot be jointly normal");
    rows.push_back(i);
    std::vector<Enclosed>& row = factor.emplace_back();
    double radius = 0;
    for (std::size_t j = 0; j < rows.size(); ++j) {
      Enclosed rest = normal.covariance[i][rows[j]];
      for (std::size_t k = 0; k < j; ++k) rest = rest - row[k] * factor[j][k];
      require(j + 1 < rows.size() || (rest.lo > 0 && rest.hi < 1.001 * rest.lo),
              "the covariance is not positive definite, or too near to a singular one, at " +
                  quoted_text(variable->name));
      row.push_back(j + 1 < rows.size() ? rest / factor[j][j] : kernels::sqrt_image(rest).range);
      radius += 1.001 * normal_reach * abs(row.back()).hi;
    }
    const Enclosed side = kernels::around(midpoint(normal.mean[i]), radius);
    const Enclosed middle = (point(side.lo) + point(side.hi)) * point(0.5),
                   half = (point(side.hi) - point(side.lo)) * point(0.5);
    require(radius > 1e-12 * abs(side).hi && abs(side).hi < 1e300,
            "the variance of " + quoted_text(variable->name) +
                " is too small or too large for double precision; rescale it");
    SideDistribution own;
    own.density = {Density::Kind::normal, middle, half / point(normal_reach)};
    own.density.total = own.density.mass(point(side.lo), point(side.hi));
    own.tail = 2 * kernels::normal_tail(normal_reach).hi;
    own.text = "jointly normal";
    own.range = range_of(*variable);
    own.offset = (normal.mean[i] - middle) / half;
    for (std::size_t j = 0; j < rows.size(); ++j)
      own.loadings.emplace_back(normal.names[rows[j]], row[j] * point(normal_reach) / half);
    variable->is_correlated = true;
    set_side(*variable, side, std::move(own));
  }
}

// Between the ends of its 16 parts, t - s is linear but for each part's own shift.
void tighten_shift(kernels::SideMeasure& whole, std::span<const kernels::SideMeasure> parts) {
  if (!(whole.mass.lo > 0) || whole.shift.lo == whole.shift.hi) return;
  Enclosed shift = kernels::empty<double>(), below{0, 0}, before{0, 0};
  const Enclosed scale = point(2.0) / whole.mass;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    below = below + parts[k].mass;
    const Enclosed after = point(static_cast<double>(k + 1) / 8) - below * scale;
    shift = hull(shift, hull(before, after) + parts[k].shift * point(0.0625));
    before = after;
  }
  whole.shift = intersect(whole.shift, shift);
}

}  // namespace

bool is_named(const std::string& variable, const std::string& name) {
  return variable == name || variable.starts_with(name + "(");
}

bool Component::correlates(const std::string& name) const {
  return std::ranges::count(normal.names, name) > 0;
}

const Marginal* Component::marginal_of(const std::string& name, bool holds_categories) const {
  if (std::ranges::any_of(exempt, std::bind_front(is_named, name))) return nullptr;
  const Marginal *named = nullptr, *rest = nullptr;
  for (const auto& [own, marginal] : marginals) {
    if (own.empty() || is_named(name, own)) (own.empty() ? rest : named) = &marginal;
  }
  return named != nullptr || holds_categories || correlates(name) ? named : rest;
}

kernels::SideMeasure SideDistribution::measure(Enclosed from, Enclosed to) const {
  if (bins.empty()) return density.measure(from, to);
  const auto bin = std::ranges::upper_bound(bins, from.lo, {}, &Bin::hi);
  const Enclosed mass = intersect(mass_of(bins, from, to), Enclosed{0, 1});
  if (mass.hi == 0 || (bin != bins.end() && bin->lo <= from.lo && to.hi <= bin->hi)) return {mass};
  return {mass, {-2, 2}, 0, 1e9};
}

void distribute(Domain& domain, const Component& component) {
  correlate(domain, component.normal);
  for (Variable& variable : domain) {
    if (variable.is_fixed() || variable.is_correlated ||
        std::ranges::any_of(component.exempt, std::bind_front(is_named, variable.name)))
      continue;
    const Marginal* given = component.marginal_of(variable.name, variable.is_categorical());
    const Marginal marginal = given != nullptr ? *given : Marginal();
    const Enclosed range = range_of(variable);
    require(range.lo <= range.hi,
            "the domain of " + variable.name + " is reversed; put its lower end first");
    require(!marginal.takes_range() || std::isfinite(range.hi - range.lo),
            fmt::format("{} has neither a distribution nor a finite range; give it one in "
                        "--distribution or --domain",
                        quoted_text(variable.name)));
    require(!variable.is_categorical() || marginal.takes_range() ||
                marginal.kind == Marginal::Kind::categorical,
            fmt::format("{} holds categories, so its distribution must be categorical",
                        quoted_text(variable.name)));
    SideDistribution own;
    const bool is_flat = marginal.takes_range() || !marginal.bins.empty();
    const Enclosed side =
        is_flat ? place_bins(variable, marginal, own) : place_density(variable, marginal, own);
    own.text = marginal.text;
    if (const double half = variable.is_integer ? 0.5 : 0;
        !variable.is_categorical() && (marginal.takes_range() || own.kept.lo < 1))
      own.text += fmt::format("{} [{}, {}]", marginal.takes_range() ? " on" : ", truncated to",
                              variable.spell(range_of(variable).lo + half),
                              variable.spell(range_of(variable).hi - half));
    if (variable.is_integer && marginal.kind != Marginal::Kind::categorical &&
        !variable.is_categorical())
      own.text += ", as integers";
    set_side(variable, side, std::move(own));
  }
}

std::vector<kernels::SideMeasure> cell_measures(const Variable& variable, int levels) {
  const SideDistribution& own = *variable.distribution;
  levels = std::max(variable.grid_bits(), own.bins.empty() ? levels : 0);
  std::vector<kernels::SideMeasure> nodes(std::size_t{2} << levels);
  for (int level = levels; level >= 0; --level) {
    const std::size_t count = std::size_t{1} << level;
    const double codes = 0x1p52 / static_cast<double>(count);
    for (std::size_t cell = 0; cell < count; ++cell) {
      const auto place = static_cast<double>(cell);
      nodes[count + cell] =
          own.measure(variable.at(place * codes), variable.at((place + 1) * codes));
      // The parts must be of one width.
      if (level + 4 <= levels && level >= variable.grid_bits())
        tighten_shift(nodes[count + cell], std::span(nodes).subspan(16 * (count + cell), 16));
    }
  }
  return nodes;
}

Enclosed share_between(const Variable& variable, Enclosed from, Enclosed to) {
  from = min(max(from, variable.lower), variable.upper);
  to = min(max(to, variable.lower), variable.upper);
  return variable.distribution ? variable.distribution->measure(from, to).mass
                               : (to - from) / variable.width();
}

double tails_of(const Domain& domain) {
  double sum = 0;
  for (const Variable& variable : domain)
    sum = kernels::add_up(sum, variable.distribution ? variable.distribution->tail : 0);
  return sum;
}

}  // namespace tessera
