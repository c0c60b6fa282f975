#include "prove/search.hpp"

#include <fmt/core.h>

#include <thread>
#include <utility>

#include "jobs/job.hpp"
#include "prove/paving.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

constexpr std::size_t max_boxes_moved = std::size_t{1} << 16;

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

Search::Search(Context& context, const Problem& problem, const Settings& settings)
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

void Search::plan(const Problem& problem) {
  frontier_.reset();
  frontier_ = make_frontier(context_, problem, settings_);
}

void Search::move(const Problem& problem) {
  gather();
  frontier_->visit_pending([&](const kernels::Cells& boxes) { keep(boxes); });
  plan(problem);
  frontier_->begin(pass_);
}

void Search::prepare(kernels::Pass pass, Tally settled) {
  if (settings_.grid) grid_sides_ = plan_grid(settings_.halvings, pass.depth, pass.fan);
  pass_ = pass;
  frontier_->begin(pass);
  gathered_ = std::move(settled);
  own_leaves_.assign(pass.depth + 1, 0);
}

void Search::begin(kernels::Pass pass) {
  prepare(pass, Tally(pass.depth));
  const Cluster& cluster = context_.cluster();
  if (const auto& earlier = settings_.earlier) {
    earlier->visit(cluster.rank(), cluster.size(), [&](const kernels::Cells& box) { keep(box); });
  } else if (cluster.is_root()) {
    reserve_.assign(variables_, kernels::whole_side);
    reserve_.push_back(0);
  }
}

void Search::resume(kernels::Pass pass, Tally settled,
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
    const kernels::Cells held = file.rows("held", 0, rows);
    for (std::size_t at = 0; at < codes.size(); ++at) {
      reserve_.push_back(codes[at]);
      if ((at + 1) % variables_ == 0) reserve_.push_back(held.at(at / variables_));
    }
  }
  check_pending();
}

kernels::Leaves Search::step() {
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
void Search::feed() {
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
kernels::Cells Search::give_away() {
  const std::size_t held = reserve_.size() / width_;
  if (held == 0) return frontier_->give_away();
  const std::size_t count = settings_.grid ? 1 : std::min((held + 1) / 2, max_boxes_moved);
  const auto end = reserve_.begin() + static_cast<std::ptrdiff_t>(count * width_);
  kernels::Cells boxes(reserve_.begin(), end);
  reserve_.erase(reserve_.begin(), end);
  return boxes;
}

Counts Search::settled(std::span<const std::uint64_t> sums) const {
  Counts counts = gathered_.leaves();
  for (std::size_t depth = 0; depth < counts.size(); ++depth) counts[depth] += sums[depth];
  return counts;
}

const Tally& Search::gather() {
  keep(stealing_.land());
  const View<std::uint64_t> words = frontier_->tally();
  context_.all_reduce(words, Reduction::sum);
  gathered_.add(Tally(context_.device().download(words)));
  frontier_->clear_tally();
  own_leaves_.assign(own_leaves_.size(), 0);
  return gathered_;
}

const Tally& Search::save(store::Writer& shard) {
  gather();
  const int bits = check_pending();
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

void Search::visit_pending(const std::function<void(kernels::Cells&)>& look) {
  kernels::Cells boxes;
  for (auto first = reserve_.begin(); first != reserve_.end();) {
    const auto last = first + std::min(reserve_.end() - first,
                                       static_cast<std::ptrdiff_t>(max_boxes_moved * width_));
    boxes.assign(std::exchange(first, last), last);
    look(boxes);
  }
  frontier_->visit_pending(look);
}

int Search::check_pending() {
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

}  // namespace tessera::prove
