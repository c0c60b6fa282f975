// Minimises the blocks of a problem one after another.
#include "prove/optimum/job.hpp"

#include <fmt/core.h>

#include "core/digest.hpp"
#include "prove/verify/job.hpp"
#include "store/damage.hpp"

namespace tessera::prove::optimum {
namespace {

struct OptimumState {
  void fields(Archive& a) {
    a("blocks", blocks)("current", current)("search", search)("goal", goal)("earlier", earlier);
    a("evaluated", evaluated)("starts", starts)("hash", hash)("stalled", has_stalled);
  }

  std::vector<Standing> blocks;
  std::size_t current = 0;
  SearchState search;
  std::string goal;
  Standing earlier;  // What a search for another goal has found, for as long as this one lasts.
  std::uint64_t evaluated = 0, starts = 0, hash = 0;
  bool has_stalled = false;
};

class OptimumJob final : public Job {
 public:
  OptimumJob(Context& context, const OptimumParameters& given, Draft& draft, Formula::Id objective,
             bool maximises)
      : context_(context),
        given_(given),
        inputs_(draft.domain),
        notices_(draft.notices),
        maximises_(maximises),
        problem_(draft, maximises ? draft.formula.apply(kernels::Op::negate, objective) : objective,
                 given.tolerance) {
    static_cast<void>(Workers(context, problem_.blocks[0]));  // which checks the memory
  }

  // What was dropped under one goal may matter under another, so a new goal starts afresh.
  void start(const Document& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    context_.notices(notices_);
    working_.lap();
    const std::string goal = fmt::format("{} {} {}", given_.gap.value_or(0),
                                         given_.relative_gap.value_or(0), given_.patience);
    if (saved != nullptr) {
      saved->state.read(state_);
      store::expect(
          state_.blocks.size() == problem_.blocks.size() &&
          state_.current <= state_.blocks.size() &&
          (state_.earlier.point.empty() || state_.earlier.point.size() == inputs_.size()));
      for (std::size_t k = 0; k < state_.blocks.size(); ++k)
        store::expect(state_.blocks[k].point.empty() ||
                      state_.blocks[k].point.size() == problem_.blocks[k].inputs.size());
    }
    if (saved != nullptr && state_.goal == goal) {
      if (make_search())
        search_->resume(state_.search, verify::read_boxes(saved->shards, "boxes", search_->width(),
                                                          context_.cluster()));
      return;
    }
    const Standing earlier = saved == nullptr ? Standing() : best();
    state_ = {};
    state_.goal = goal;
    state_.earlier = earlier;
    for (const Block& block : problem_.blocks)
      state_.blocks.push_back(problem_.blocks.size() > 1 ? survey(block) : Standing());
    if (make_search()) search_->start();
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }
  void step() override {
    if (search_) search_->step();
  }

  std::vector<std::uint64_t> contribution() override {
    Words votes = search_ ? search_->contribution() : Words();
    votes.push_back(verify::wishes_for_gpu(context_, working_));
    return votes;
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (!search_) return Next::finish;
    search_->advance(sums);
    const SearchState& found = search_->state();
    // Only a search with many open boxes can keep a GPU busy.
    if (sums.back() > 0 && found.open > 1000) context_.offer_gpu();
    Standing& own = state_.blocks[state_.current];
    own.bounds.lo = std::max(own.bounds.lo, found.standing.bounds.lo);
    if (found.standing.bounds.hi < own.bounds.hi)
      own = {{own.bounds.lo, found.standing.bounds.hi}, found.standing.point};
    if (!found.has_ended) return Next::go_on;
    state_.evaluated += found.evaluated;
    state_.starts += found.starts + 1;
    state_.hash = verify::mixed(state_.hash, found.so_far.hash);
    state_.has_stalled = state_.has_stalled || found.has_stalled;
    state_.current = own.bounds.lo == HUGE_VAL ? state_.blocks.size() : state_.current + 1;
    if (make_search()) {
      search_->start();
      return Next::go_on;
    }
    state_.earlier = {};
    if (const std::string missed = result().shortfall(); !missed.empty()) context_.notice(missed);
    return Next::finish;
  }

  Document save(store::Writer& shard) override {
    const Words boxes = search_ ? search_->save() : Words();
    state_.search = search_ ? search_->state() : SearchState();
    verify::write_boxes(shard, "boxes", boxes);
    return Document::of(state_);
  }

  [[nodiscard]] std::string phase() const override { return "search"; }

  [[nodiscard]] Progress progress() const override {
    const OptimumResult now = result();
    const auto done = static_cast<double>(now.boxes_evaluated);
    return {done, 0, fmt::format("{}, {:.3g} boxes", now.optimum.text(7), done),
            done + static_cast<double>(state_.starts + (search_ ? search_->state().starts : 0))};
  }

  [[nodiscard]] Report report() const override { return report_of(result()); }

 private:
  // One box's bounds, so that there are some for the whole before each block has had its turn.
  [[nodiscard]] Standing survey(const Block& block) const {
    Words box{0, 0, 0, 0, std::bit_cast<std::uint64_t>(-HUGE_VAL)};
    for (const Side& side : block.sides) verify::append_ends({&side.outer, 1}, box);
    Outcome outcome;
    Workers(context_, block).bound({box, block.variables()}, HUGE_VAL, outcome);
    const double lower = outcome.children.empty()
                             ? outcome.floor
                             : Boxes(outcome.children, block.variables())[0].miss();
    return {{lower, outcome.value}, outcome.point};
  }

  // Of all blocks but one.
  [[nodiscard]] Enclosed sum_without(std::size_t left_out) const {
    Enclosed sum = problem_.constant;
    for (std::size_t k = 0; k < state_.blocks.size(); ++k) {
      if (k != left_out && state_.blocks[k].bounds.lo == HUGE_VAL) return {HUGE_VAL, HUGE_VAL};
      if (k != left_out) sum = sum + state_.blocks[k].bounds;
    }
    return sum;
  }

  // The blocks share the gap, but none is asked for less than its rounding. Returns whether one is
  // left.
  bool make_search() {
    search_.reset();
    if (state_.current == state_.blocks.size() || sum_without(SIZE_MAX).lo == HUGE_VAL) {
      state_.current = state_.blocks.size();
      return false;
    }
    const auto tolerance = [this, others = sum_without(state_.current)](Enclosed own) {
      return std::max(
          0.98 * given_.allowed_gap(others + own) / static_cast<double>(state_.blocks.size()),
          0x1p-46 * std::abs(own.hi));
    };
    search_ = std::make_unique<Search>(context_, problem_.blocks[state_.current], tolerance,
                                       given_.patience);
    return true;
  }

  [[nodiscard]] Standing best() const {
    Standing all{sum_without(SIZE_MAX), problem_.values};
    for (std::size_t k = 0; k < state_.blocks.size(); ++k) {
      for (std::size_t i = 0; i < state_.blocks[k].point.size(); ++i)
        all.point[problem_.blocks[k].inputs[i]] = state_.blocks[k].point[i];
    }
    if (all.bounds.hi >= state_.earlier.bounds.hi)
      all = {{all.bounds.lo, state_.earlier.bounds.hi}, state_.earlier.point};
    all.bounds.lo = std::max(all.bounds.lo, state_.earlier.bounds.lo);
    return all;
  }

  [[nodiscard]] OptimumResult result() const {
    using enum OptimumResult::Ending;
    const Standing all = best();
    OptimumResult own(
        given_, inputs_, maximises_, all,
        search_ ? std::nullopt : std::optional(state_.has_stalled ? stalled : precision));
    own.digest = Digest()
                     .add<double>(std::array{all.bounds.lo + 0.0, all.bounds.hi + 0.0})
                     .add<double>(all.point)
                     .add<std::uint64_t>({&state_.hash, 1})
                     .hex();
    own.boxes_evaluated = state_.evaluated + (search_ ? search_->state().evaluated : 0);
    if (problem_.has_equalities) own.tolerance = given_.tolerance;
    return own;
  }

  Context& context_;
  OptimumParameters given_;
  Domain inputs_;
  std::vector<std::string> notices_;
  bool maximises_;
  Minimisation problem_;
  OptimumState state_;
  std::unique_ptr<Search> search_;
  Stopwatch working_;
};

}  // namespace

std::unique_ptr<Job> make_optimum_job(Context& context, const OptimumParameters& given,
                                      Draft& draft, Formula::Id objective, bool maximises) {
  return std::make_unique<OptimumJob>(context, given, draft, objective, maximises);
}

}  // namespace tessera::prove::optimum
