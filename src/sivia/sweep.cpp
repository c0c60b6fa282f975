#include "sivia/sweep.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "jobs/job.hpp"
#include "kernels/enclosure/grid.hpp"
#include "sivia/cell_table.hpp"
#include "store/damage.hpp"

namespace tessera::sivia {
namespace {

constexpr int grid_fan_bits = 8;
constexpr int finest_around_a_point = 20;  // halvings of a side
constexpr std::size_t largest_gift = std::size_t{1} << 16;

// The limit of a window that has only one. Its ends may be one number past that.
template <class T>
std::optional<Enclosed> level_of(const kernels::Window<T>& window) {
  const bool has_lower = std::isfinite(window.inner_lo) && std::isfinite(window.outer_lo);
  const bool has_upper = std::isfinite(window.inner_hi) && std::isfinite(window.outer_hi);
  if (has_lower && window.inner_hi == kernels::infinity<T>())
    return Enclosed{kernels::next_down(window.outer_lo), window.inner_lo};
  if (has_upper && window.inner_lo == -kernels::infinity<T>())
    return Enclosed{window.inner_hi, kernels::next_up(window.outer_hi)};
  return std::nullopt;
}

template <class T>
kernels::FrontierPlan<T> plan_for(const kernels::Device& device, const Problem& problem,
                                  const Settings& settings, std::size_t memory) {
  // Where all sides must reach eps anyway, the widest is the best to halve.
  const bool follows_effects = settings.linear && (settings.seeks_gap() || settings.exact);
  Enclosure::Request request =
      problem.request({settings.linear, follows_effects, settings.half}, settings.narrows);
  request.compile = settings.compile;
  const std::vector<kernels::Window<T>> windows = problem.windows<T>();
  for (std::size_t i = 0; settings.quadratic && i < windows.size(); ++i)
    request.outputs[i].curving = kernels::Curving{level_of(windows[i])};
  auto enclosure = problem.function->kernel<T>(device, request);
  if (settings.own_grid) {
    std::vector<std::vector<Enclosed>> faces;
    for (const Variable& variable : problem.domain) {
      std::vector<Enclosed>& own = faces.emplace_back();
      for (const double face : variable.faces)
        own.push_back((kernels::point(face) - variable.middle()) / variable.radius());
      own.front() = kernels::point(-1.0);
      own.back() = kernels::point(1.0);
    }
    enclosure = kernels::make_grid_kernel<T>(device, faces, std::move(enclosure));
  }
  return {.enclosure = std::move(enclosure),
          .windows = windows,
          .gates = problem.gates,
          .halvings = settings.halvings,
          .deepest = settings.deepest(),
          .cuts = settings.linear,
          .follows_effects = follows_effects,
          .narrows = settings.narrows,
          .fan_bits = settings.grid ? grid_fan_bits : 0,
          .memory = memory};
}

template <class T>
std::unique_ptr<kernels::Frontier> frontier_for(const Context& context, const Problem& problem,
                                                const Settings& settings) {
  return kernels::make_frontier<T>(
      context.device(), plan_for<T>(context.device(), problem, settings, context.memory()));
}

int depth_of(std::span<const std::uint64_t> box) {
  int depth = 0;
  for (const std::uint64_t code : box) depth += halvings_of(code);
  return depth;
}

// Halves the side with the most halvings left, `depth` times. The last few make the fan, and the
// others are returned.
std::vector<int> plan_grid(std::vector<int> left, int depth, kernels::Fan& fan) {
  fan = {.bits = std::min(depth, grid_fan_bits)};
  std::vector<int> sides;
  for (int d = 0; d < depth; ++d) {
    const auto side = std::ranges::max_element(left) - left.begin();
    --left[side];
    if (d < depth - fan.bits) {
      sides.push_back(static_cast<int>(side));
    } else {
      ++fan.halvings[side];
    }
  }
  for (std::size_t i = 1; i < left.size(); ++i)
    fan.shift[i] = fan.shift[i - 1] + fan.halvings[i - 1];
  return sides;
}

}  // namespace

std::vector<kernels::Cells> inner_boxes_at(const Problem& problem, Settings settings,
                                           const kernels::Cells& points) {
  settings.gap = settings.relative_gap = 0;
  settings.narrows = settings.quadratic = false;
  for (int& halvings : settings.halvings) halvings = std::min(halvings, finest_around_a_point);
  const kernels::Pass pass{.depth = settings.deepest()};
  return settings.single ? inner_boxes_at(plan_for<float>({}, problem, settings, 0), pass, points)
                         : inner_boxes_at(plan_for<double>({}, problem, settings, 0), pass, points);
}

kernels::Cells inner_box_within(const Problem& problem, Settings settings,
                                const kernels::Cells& box) {
  settings.gap = 1;  // so that the side with the most effect is halved
  settings.narrows = settings.half = false;
  std::ranges::fill(settings.halvings, kernels::max_halvings<double>);
  return kernels::inner_box_within(plan_for<double>({}, problem, settings, 0), box);
}

Sweep::Sweep(Context& context, const Problem& problem, const Settings& settings)
    : context_(context),
      settings_(settings),
      variables_(problem.domain.size()),
      width_(variables_ + 1),
      stealing_(context.cluster()) {
  plan(problem);
  const auto& earlier = settings.earlier;
  const double bytes =
      earlier ? 8.0 * static_cast<double>(earlier->boxes * width_) / context.cluster().size() : 0;
  if (bytes > static_cast<double>(context.host_memory()))
    throw InputError(
        fmt::format("--from needs {} a rank for its boxes; raise --memory, or use more ranks",
                    format_size(bytes)));
}

void Sweep::plan(const Problem& problem) {
  frontier_.reset();
  frontier_ = settings_.single ? frontier_for<float>(context_, problem, settings_)
                               : frontier_for<double>(context_, problem, settings_);
}

void Sweep::move(const Problem& problem) {
  gather();
  frontier_->visit_pending([&](const kernels::Cells& boxes) { keep(boxes); });
  plan(problem);
  frontier_->begin(pass_);
}

void Sweep::prepare(kernels::Pass pass, Tally settled) {
  if (settings_.grid) grid_sides_ = plan_grid(settings_.halvings, pass.depth, pass.fan);
  pass_ = pass;
  frontier_->begin(pass);
  gathered_ = std::move(settled);
  own_leaves_.assign(pass.depth + 1, 0);
}

void Sweep::begin(kernels::Pass pass) {
  prepare(pass, Tally(pass.depth));
  const Cluster& cluster = context_.cluster();
  if (const auto& earlier = settings_.earlier) {
    earlier->visit(cluster.rank(), cluster.size(), [&](const kernels::Cells& box) { keep(box); });
  } else if (cluster.is_root()) {
    reserve_.assign(variables_, kernels::whole_side);
    reserve_.push_back(0);
  }
}

void Sweep::resume(kernels::Pass pass, Tally settled,
                   const std::vector<std::filesystem::path>& shards) {
  if (pass.depth != settled.depth() || pass.depth > settings_.deepest()) {
    throw InputError("the checkpoint's pass does not fit this job");
  }
  prepare(pass, std::move(settled));
  const Cluster& cluster = context_.cluster();
  for (std::size_t shard = cluster.rank(); shard < shards.size(); shard += cluster.size()) {
    const store::Reader file(shards[shard], shard_format);
    const std::uint64_t rows = file.shape("pending").rows;
    const kernels::Cells codes = read_cells(file, "pending", 0, rows, file.number("cell_bits"));
    const kernels::Cells held =
        file.has("held") ? file.rows("held", 0, rows) : kernels::Cells(rows);
    for (std::size_t at = 0; at < codes.size(); ++at) {
      reserve_.push_back(codes[at]);
      if ((at + 1) % variables_ == 0) reserve_.push_back(held.at(at / variables_));
    }
  }
  survey_pending();
}

kernels::Leaves Sweep::step() {
  keep(stealing_.exchange(reserve_.empty() && frontier_->pending() == 0,
                          [&] { return give_away(); }));
  feed();
  if (frontier_->pending() == 0) {
    std::this_thread::yield();
    return {};
  }
  frontier_->advance();
  own_leaves_ = Tally(context_.device().download(frontier_->tally())).leaves();
  return frontier_->take_leaves();
}

// On a grid, a box is halved here until it is deep enough to fan out.
void Sweep::feed() {
  kernels::Cells portion;
  kernels::Cells box(width_);
  for (std::size_t wanted = frontier_->appetite(); wanted > 0 && !reserve_.empty(); --wanted) {
    const auto last = reserve_.end() - static_cast<std::ptrdiff_t>(width_);
    std::copy(last, reserve_.end(), box.begin());
    reserve_.erase(last, reserve_.end());
    for (std::size_t depth = depth_of(std::span(box).first(variables_)); depth < grid_sides_.size();
         ++depth) {
      std::uint64_t& code = box[grid_sides_[depth]];
      const std::uint64_t quarter = kernels::half_width(code) / 2;
      code += quarter;
      keep(box);
      code -= 2 * quarter;
    }
    portion.insert(portion.end(), box.begin(), box.end());
  }
  if (!portion.empty()) frontier_->push(portion);
}

// On a grid, the oldest box alone is about half of this rank's work.
kernels::Cells Sweep::give_away() {
  const std::size_t held = reserve_.size() / width_;
  if (held == 0) return frontier_->give_away();
  const std::size_t count = settings_.grid ? 1 : std::min((held + 1) / 2, largest_gift);
  const auto end = reserve_.begin() + static_cast<std::ptrdiff_t>(count * width_);
  kernels::Cells boxes(reserve_.begin(), end);
  reserve_.erase(reserve_.begin(), end);
  return boxes;
}

Counts Sweep::settled(std::span<const std::uint64_t> sums) const {
  Counts counts = gathered_.leaves();
  for (std::size_t depth = 0; depth < counts.size(); ++depth) counts[depth] += sums[depth];
  return counts;
}

const Tally& Sweep::gather() {
  keep(stealing_.land());
  const View<std::uint64_t> words = frontier_->tally();
  context_.all_reduce(words, Reduction::sum);
  gathered_.add(Tally(context_.device().download(words)));
  frontier_->clear_tally();
  own_leaves_.assign(own_leaves_.size(), 0);
  return gathered_;
}

const Tally& Sweep::save(store::Writer& shard) {
  gather();
  const int bits = survey_pending();
  shard.number("cell_bits", bits);
  shard.add_table("pending", variables_, bits);
  shard.add_table("held", 1, 32);
  visit_pending([&](const kernels::Cells& boxes) {
    kernels::Cells codes;
    kernels::Cells held;
    for (std::size_t at = 0; at < boxes.size(); ++at)
      ((at + 1) % width_ == 0 ? held : codes).push_back(boxes[at]);
    append_cells(shard, "pending", codes, bits);
    shard.append("held", held);
  });
  return gathered_;
}

void Sweep::visit_pending(const std::function<void(kernels::Cells&)>& look) {
  kernels::Cells boxes;
  for (auto first = reserve_.begin(); first != reserve_.end();) {
    const auto last = first + std::min(reserve_.end() - first,
                                       static_cast<std::ptrdiff_t>(largest_gift * width_));
    boxes.assign(std::exchange(first, last), last);
    look(boxes);
  }
  frontier_->visit_pending(look);
}

int Sweep::survey_pending() {
  Counts counts(own_leaves_.size());
  std::uint64_t used = kernels::whole_side;
  visit_pending([&](const kernels::Cells& boxes) {
    for (std::size_t at = 0; at + width_ <= boxes.size(); at += width_) {
      const auto box = std::span(boxes).subspan(at, variables_);
      for (const std::uint64_t code : box) used |= code;
      ++counts.at(depth_of(box));
    }
  });
  context_.all_reduce(host_view(counts), Reduction::sum);
  store::expect(fills_domain(settled(counts)),
                "the settled and pending boxes do not add up to the domain");
  return halvings_of(used) + 1;
}

}  // namespace tessera::sivia
