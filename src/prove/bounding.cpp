#include "prove/bounding.hpp"

#include <cmath>
#include "kernels/enclosure/grid.hpp"

namespace tessera::prove {
namespace {

constexpr int finest_around_a_point = 20;  // A side is halved at most this often.

// The limit of a target interval that has only one. Its ends may be one number past that.
template <class T>
std::optional<Enclosed> level_of(const kernels::TargetInterval<T>& target) {
  const bool has_lower = std::isfinite(target.inner_lo) && std::isfinite(target.outer_lo);
  const bool has_upper = std::isfinite(target.inner_hi) && std::isfinite(target.outer_hi);
  if (has_lower && target.inner_hi == kernels::infinity<T>())
    return Enclosed{kernels::next_down(target.outer_lo), target.inner_lo};
  if (has_upper && target.inner_lo == -kernels::infinity<T>())
    return Enclosed{target.inner_hi, kernels::next_up(target.outer_hi)};
  return std::nullopt;
}

// The measures of the cells down to a fine level save time, unless the search is one of many.
void add_distribution(const Problem& problem, const Variable& variable, kernels::GridSide& side) {
  const SideDistribution& own = *variable.distribution;
  side.density = own.density;
  side.nodes = cell_measures(variable, problem.is_part ? 8 : 11);
  if (!variable.is_correlated) return;
  side.loadings.resize(problem.domain.size());
  for (const auto& [name, loading] : own.loadings)
    side.loadings[std::ranges::find(problem.domain, name, &Variable::name) -
                  problem.domain.begin()] = loading;
  side.loadings.push_back(own.offset);
}

template <class T>
kernels::FrontierPlan<T> plan_for(const kernels::Device& device, const Problem& problem,
                                  const Settings& settings, std::size_t memory) {
  // Where all sides must reach eps anyway, the widest is the best to halve.
  const bool follows_effects = settings.linear && (settings.seeks_gap() || settings.exact);
  Enclosure::Request request =
      problem.request({settings.linear, follows_effects, settings.half}, settings.contracts);
  request.compile = settings.compile;
  const std::vector<kernels::TargetInterval<T>> targets = problem.targets<T>();
  for (std::size_t i = 0; settings.quadratic && i < targets.size(); ++i)
    request.outputs[i].curving = kernels::Curving{level_of(targets[i])};
  auto enclosure = problem.function->kernel<T>(device, request);
  if (settings.own_grid) {
    kernels::GridFaces faces;
    for (const Variable& variable : problem.domain) {
      std::vector<Enclosed>& own =
          faces.emplace_back(kernels::GridSide{{}, variable.faces, variable.is_integer}).faces;
      for (const double face : variable.faces)
        own.push_back((kernels::point(face) - variable.middle()) / variable.radius());
      own.front() = kernels::point(-1.0);
      own.back() = kernels::point(1.0);
      if (variable.distribution) add_distribution(problem, variable, faces.back());
    }
    enclosure = kernels::make_grid_kernel<T>(device, faces, std::move(enclosure));
  }
  return {.enclosure = std::move(enclosure),
          .targets = targets,
          .gates = problem.gates,
          .halvings = settings.halvings,
          .deepest = settings.deepest(),
          .cuts = settings.linear,
          .goes_by_gap = settings.seeks_gap(),
          .follows_effects = follows_effects,
          .contracts = settings.contracts,
          .fan_bits = settings.grid ? grid_fan_bits : 0,
          .memory = memory};
}

}  // namespace

std::unique_ptr<kernels::Frontier> make_frontier(const kernels::Device& device, std::size_t memory,
                                                 const Problem& problem, const Settings& settings) {
  return settings.single
             ? kernels::make_frontier(device, plan_for<float>(device, problem, settings, memory))
             : kernels::make_frontier(device, plan_for<double>(device, problem, settings, memory));
}

kernels::FrontierPlan<double> plan_in_double(const kernels::Device& device, const Problem& problem,
                                             const Settings& settings) {
  return plan_for<double>(device, problem, settings, 0);
}

std::vector<kernels::Cells> inner_boxes_at(const Problem& problem, Settings settings,
                                           const kernels::Cells& points) {
  settings.gap = settings.relative_gap = 0;
  settings.contracts = settings.quadratic = false;
  for (int& halvings : settings.halvings) halvings = std::min(halvings, finest_around_a_point);
  const kernels::Pass pass{.depth = settings.deepest()};
  return settings.single ? inner_boxes_at(plan_for<float>({}, problem, settings, 0), pass, points)
                         : inner_boxes_at(plan_for<double>({}, problem, settings, 0), pass, points);
}

kernels::Cells inner_box_within(const Problem& problem, Settings settings,
                                const kernels::Cells& box) {
  settings.gap = 1;  // so that the side with the most effect is halved
  settings.contracts = settings.half = false;
  std::ranges::fill(settings.halvings, kernels::max_halvings<double>);
  kernels::FrontierPlan<double> plan = plan_for<double>({}, problem, settings, 0);
  plan.goes_by_gap = false;
  return kernels::inner_box_within(plan, box);
}

}  // namespace tessera::prove
