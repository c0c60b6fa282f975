// The optimum of trees. Each question is whether the objective passes some level anywhere. A
// witness improves the best point, and a proof that there is none improves the other bound.
#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/require.hpp"
#include "prove/optimum/job.hpp"
#include "prove/trees/condition.hpp"
#include "prove/trees/points.hpp"
#include "prove/trees/search.hpp"
#include "prove/verify/job.hpp"
#include "store/damage.hpp"

namespace tessera::prove::optimum {
namespace {

// It is that of the negative where the goal is a maximum.
struct LevelState {
  void fields(Archive& a) {
    a("standing", standing)("search", search)("evaluated", evaluated)("questions", questions)(
        "digest", digest);
    a("stride", stride)("was_refuted", was_refuted)("ended", has_ended);
    bits_field(a, "level", level);
    bits_field(a, "ceiling", ceiling);
  }

  Standing standing;
  trees::SearchState search;
  double level = HUGE_VAL;    // of the open question
  double ceiling = HUGE_VAL;  // No level above it can be refuted.
  double stride = 0.25;
  bool was_refuted = false, has_ended = false;
  std::uint64_t evaluated = 0, questions = 0;
  std::string digest;
};

class LevelJob final : public Job {
 public:
  LevelJob(Context& context, const OptimumParameters& given, std::unique_ptr<Draft> draft,
           Formula::Id objective, bool maximises)
      : context_(context),
        given_(given),
        draft_(std::move(draft)),
        objective_(objective),
        maximises_(maximises),
        search_(context) {
    static_cast<void>(question_at(0));
  }

  void start(const Document& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    context_.notices(draft_->notices);
    working_.lap();
    if (saved != nullptr) saved->state.read(state_);
    store::expect(state_.standing.point.empty() ||
                  state_.standing.point.size() == draft_->domain.size());
    for (double& value : state_.standing.point) value = value == missing ? NAN : value;
    if (saved == nullptr || state_.has_ended) return ask();
    search_.resume(state_.search, saved->shards,
                   [&](std::uint64_t /*number*/) { return question_at(state_.level); });
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }
  [[nodiscard]] bool is_interruptible() const override { return true; }
  void step() override {
    if (!state_.has_ended) search_.step();
  }

  std::vector<std::uint64_t> contribution() override {
    Words votes = search_.contribution();
    votes.push_back(verify::wishes_for_gpu(context_, working_));
    return votes;
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (state_.has_ended) return Next::finish;
    if (sums.back() > 0) context_.offer_gpu();
    const auto ended = search_.advance(sums);
    if (ended && ended->empty()) search_.begin_round();
    if (!ended || ended->empty()) return Next::go_on;
    take(ended->front());
    ask();
    if (const std::string missed = result().shortfall(); !missed.empty()) context_.notice(missed);
    return Next::go_on;
  }

  Document save(store::Writer& shard) override {
    LevelState own = state_;
    own.search = state_.has_ended ? trees::SearchState() : search_.save(shard);
    for (double& value : own.standing.point) value = std::isnan(value) ? missing : value;
    return Document::of(own);
  }

  [[nodiscard]] std::string phase() const override { return "search"; }
  [[nodiscard]] Progress progress() const override {
    const OptimumResult now = result();
    const auto done = static_cast<double>(now.boxes_evaluated);
    return {done, 0, fmt::format("{}, {:.3g} boxes", now.optimum.text(7), done)};
  }
  [[nodiscard]] Report report() const override { return report_of(result()); }

 private:
  static constexpr double missing = 0x1.23456789abcdep1023;  // in a saved point, as JSON has no NaN

  [[nodiscard]] std::shared_ptr<const trees::Question> question_at(double level) const {
    Outputs& outputs = draft_->outputs.value();  // NOLINT(*unchecked-optional-access)
    Condition all = draft_->condition;
    if (level < HUGE_VAL)
      all.members.push_back(
          {compare(draft_->formula, objective_, maximises_ ? ">" : "<",
                   draft_->formula.constant(kernels::point(maximises_ ? -level : level)))});
    all.visit([&](Condition& leaf, Constraint& /*one*/) { outputs.split_extremes(leaf); });
    all.visit([&](Condition& /*leaf*/, Constraint& one) { outputs.compare_before_link(one); });
    auto question =
        trees::question_of(all, draft_->formula, outputs, *draft_->model->tree_function());
    if (!question)
      throw InputError(
          "on trees, the objective and each constraint must be an output, a column or the "
          "difference of two raw scores; "
          "a boosted model's probability needs two classes");
    return std::make_shared<const trees::Question>(std::move(*question));
  }

  void take(const trees::Standing& found) {
    Standing& standing = state_.standing;
    state_.evaluated += found.counts[trees::Count::evaluated];
    state_.digest = Digest().add(state_.digest).add(found.digest()).hex();
    state_.was_refuted = found.witness.empty() && found.counts[trees::Count::undecided] == 0;
    (state_.was_refuted ? standing.bounds.lo : state_.ceiling) = state_.level;
    if (found.witness.empty()) return;
    const Numbers values = trees::point_in(draft_->domain, found.picks());
    Domain point = draft_->domain;
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (!point[i].is_fixed()) point[i] = point[i].fixed_at(values[i]);
    }
    const Enclosed value = outputs_at(
        *enclose(draft_->formula, {objective_}, static_cast<int>(point.size()), draft_->model),
        point)[0];
    const double upper = std::min(maximises_ ? -value.lo : value.hi, state_.level);
    if (upper < standing.bounds.hi) standing = {{standing.bounds.lo, upper}, values};
    state_.ceiling = std::min(state_.ceiling, upper);
  }

  // After a proof it tries to end at once, and after a witness it halves the gap.
  void ask() {
    const Enclosed open{state_.standing.bounds.lo, state_.ceiling};
    const double allowed = 0.98 * given_.allowed_gap(state_.standing.bounds);
    const double last = std::min(state_.standing.bounds.hi - allowed,
                                 open.hi - std::max(allowed / 4, 0x1p-46 * std::abs(open.hi)));
    const bool is_first = state_.questions == 0;
    state_.has_ended =
        !is_first && (open.hi == HUGE_VAL || open.lo >= last || open.hi - open.lo < 1e-200);
    if (state_.has_ended) return;
    if (!is_first && std::isinf(open.lo)) state_.stride *= 2;
    state_.level = is_first ? HUGE_VAL
                   : std::isinf(open.lo)
                       ? open.hi - state_.stride * std::max(std::abs(open.hi), 1.0)
                   : state_.was_refuted ? last
                                        : std::min(midpoint(open), last);
    ++state_.questions;
    search_.ask(0, question_at(state_.level));
    search_.begin_round();
  }

  [[nodiscard]] OptimumResult result() const {
    OptimumResult own(
        given_, draft_->domain, maximises_, state_.standing,
        state_.has_ended ? std::optional(OptimumResult::Ending::precision) : std::nullopt);
    own.digest = Digest().add(state_.digest).hex();
    own.boxes_evaluated = state_.evaluated + search_.evaluated();
    return own;
  }

  Context& context_;
  OptimumParameters given_;
  std::unique_ptr<Draft> draft_;
  Formula::Id objective_;
  bool maximises_;
  trees::Search search_;
  LevelState state_;
  Stopwatch working_;
};

}  // namespace

std::unique_ptr<Job> make_level_job(Context& context, const OptimumParameters& given,
                                    std::unique_ptr<Draft> draft, Formula::Id objective,
                                    bool maximises) {
  return std::make_unique<LevelJob>(context, given, std::move(draft), objective, maximises);
}

}  // namespace tessera::prove::optimum
