#include "prove/search.hpp"

#include <fmt/core.h>
#include <thread>
#include <utility>
#include "prove/paving.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

constexpr std::size_t max_boxes_moved = std::size_t{1} << 16;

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
      problem_(problem),
      settings_(settings),
      variables_(problem.domain.size()),
      width_(variables_ + 1),
      stealing_(context.cluster()) {
  plan();
  // They are held as pending boxes, and then in the base paving.
  const auto& earlier = settings.earlier;
  const double bytes = earlier ? 8.0 * static_cast<double>(earlier->boxes * (2 * width_ + 3)) /
                                     context.cluster().size()
                               : 0;
  if (bytes > static_cast<double>(context.host_memory()))
    throw InputError(
        fmt::format("--from needs {} a rank for its boxes; raise --memory, or use more ranks",
                    format_size(bytes)));
}

void Search::plan() {
  frontier_ = make_frontier(context_.device(), context_.memory(), problem_, settings_);
  batch_size_ = static_cast<double>(frontier_->batch_size());
  operations_ = frontier_->operations();
  frontier_->begin(pass_);
}

void Search::replan() {
  if (frontier_) frontier_->visit_pending([&](const kernels::Cells& boxes) { keep(boxes); });
  frontier_.reset();
}

kernels::Cells& Search::begin(kernels::Pass pass) {
  store::expect(pass.depth >= 0 && pass.depth <= settings_.deepest(),
                "its pass does not fit this job");
  if (settings_.grid) grid_sides_ = plan_grid(settings_.halvings, pass.depth, pass.fan);
  pass_ = pass;
  if (frontier_) frontier_->begin(pass);
  own_leaves_.assign(pass.depth + 1, 0);
  reserve_.clear();
  return reserve_;
}

kernels::Cells Search::roots() const {
  const Cluster& cluster = context_.cluster();
  kernels::Cells boxes;
  if (const auto& earlier = settings_.earlier) {
    earlier->visit(cluster.rank(), cluster.size(), [&](const kernels::Cells& box) {
      boxes.insert(boxes.end(), box.begin(), box.end());
    });
  } else if (cluster.is_root()) {
    boxes.assign(variables_, kernels::whole_side);
    boxes.push_back(0);
  }
  return boxes;
}

void Search::load(const store::Reader& shard) {
  if (!shard.has("pending")) return;
  const std::uint64_t rows = shard.shape("pending").rows;
  store::expect(shard.shape("pending").columns == variables_);
  const kernels::Cells codes = read_cells(shard, "pending", 0, rows, shard.number("cell_bits"));
  const kernels::Cells held = shard.rows("held", 0, rows);
  for (std::size_t at = 0; at < codes.size(); ++at) {
    reserve_.push_back(codes[at]);
    if ((at + 1) % variables_ == 0) reserve_.push_back(held.at(at / variables_));
  }
}

kernels::Leaves Search::step() {
  if (!frontier_) plan();
  keep(stealing_.exchange(reserve_.empty() && frontier_->pending() == 0,
                          [&] { return give_away(); }));
  feed();
  if (frontier_->pending() == 0) {
    if (context_.cluster().size() > 1) std::this_thread::yield();
    return {};
  }
  frontier_->advance(stealing_.is_in_demand());
  own_leaves_ = Tally(context_.device().download(frontier_->tally())).leaves();
  return frontier_->take_leaves();
}

void Search::feed() {
  const std::size_t wanted = frontier_->appetite() * width_;
  if (!settings_.grid) {
    const std::size_t words = std::min(wanted, reserve_.size());
    if (words > 0) frontier_->push(std::span(reserve_).last(words));
    return reserve_.resize(reserve_.size() - words);
  }
  kernels::Cells portion;
  // On a grid, a box is halved here until it is deep enough to fan out.
  while (portion.size() < std::min(wanted, max_boxes_moved * width_) && !reserve_.empty()) {
    portion.insert(portion.end(), reserve_.end() - static_cast<std::ptrdiff_t>(width_),
                   reserve_.end());
    reserve_.resize(reserve_.size() - width_);
    const std::span box = std::span(portion).last(width_);
    for (std::size_t depth = depth_of(box.first(variables_)); depth < grid_sides_.size(); ++depth) {
      std::uint64_t& code = box[grid_sides_[depth]];
      const std::uint64_t quarter = kernels::half_width(code) / 2;
      code += quarter;
      reserve_.insert(reserve_.end(), box.begin(), box.end());
      code -= 2 * quarter;
    }
  }
  if (!portion.empty()) frontier_->push(portion);
}

// On a grid, the oldest box alone is about half of this rank's work.
kernels::Cells Search::give_away() {
  const std::size_t held = reserve_.size() / width_;
  if (held == 0) return frontier_->give_away();
  const auto words = static_cast<std::ptrdiff_t>(
      (settings_.grid ? 1 : std::min((held + 1) / 2, max_boxes_moved)) * width_);
  const auto first = settings_.grid ? reserve_.begin() : reserve_.end() - words;
  kernels::Cells boxes(first, first + words);
  reserve_.erase(first, first + words);
  return boxes;
}

Tally Search::gather() {
  land();
  return gather_tally();
}

Tally Search::gather_at_end() {
  stealing_.end_round();
  return gather_tally();
}

Tally Search::gather_tally() {
  Tally settled;
  if (frontier_) {
    settled = Tally(context_.device().download(frontier_->tally()));
    frontier_->clear_tally();
  }
  settled.all_reduce(context_.cluster(), pass_.depth);
  own_leaves_.assign(own_leaves_.size(), 0);
  return settled;
}

void Search::save(store::Writer& shard) {
  std::uint64_t used = 0;
  visit_pending([&](const kernels::Cells& boxes) {
    for (std::size_t at = 0; at < boxes.size(); at += width_) {
      for (std::size_t i = 0; i < variables_; ++i) used |= boxes[at + i];
    }
  });
  if (used == 0) return;
  const int bits = halvings_of(used) + 1;
  shard.number("cell_bits", bits);
  shard.add_table("pending", variables_, bits);
  shard.add_table("held", 1, 32);
  visit_pending([&](const kernels::Cells& boxes) {
    kernels::Cells codes;
    kernels::Cells held;
    for (auto box = boxes.begin(); box != boxes.end(); ++box) {
      codes.insert(codes.end(), box, box + static_cast<std::ptrdiff_t>(variables_));
      held.push_back(*(box += static_cast<std::ptrdiff_t>(variables_)));
    }
    append_cells(shard, "pending", codes, bits);
    shard.append("held", held);
  });
}

void Search::visit_pending(const std::function<void(kernels::Cells&)>& look) {
  kernels::Cells boxes;
  for (auto first = reserve_.begin(); first != reserve_.end();) {
    const auto last = first + std::min(reserve_.end() - first,
                                       static_cast<std::ptrdiff_t>(max_boxes_moved * width_));
    boxes.assign(std::exchange(first, last), last);
    look(boxes);
  }
  if (frontier_) frontier_->visit_pending(look);
}

void Search::check_pending(const Counts& settled, const Counts& volume) {
  Counts counts(own_leaves_.size());
  visit_pending([&](const kernels::Cells& boxes) {
    for (std::size_t at = 0; at < boxes.size(); at += width_)
      ++counts.at(depth_of(std::span(boxes).subspan(at, variables_)));
  });
  context_.cluster().all_reduce(host_view(counts), Reduction::sum);
  for (std::size_t depth = 0; depth < settled.size(); ++depth) counts.at(depth) += settled[depth];
  store::expect(have_same_volume(counts, volume),
                "the settled and pending boxes do not add up to the domain");
}

}  // namespace tessera::prove
