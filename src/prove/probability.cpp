#include "prove/probability.hpp"

#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/require.hpp"
#include "prove/verify/job.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

using kernels::point;

// A sum whose size is not yet known within a factor of two is measured this much more finely.
constexpr double scouting_factor = 16, min_task_gap = 1e-36;

// The probability, under one component, of one group's condition or of the set within that.
struct Task {
  void fields(Archive& a) { a.tuple(share.lo, share.hi, gap, is_spent, digest); }
  [[nodiscard]] bool is_due() const { return !is_spent && share.hi - share.lo > gap; }

  Enclosed share{0, 1};
  double gap = 1;         // that this pass wants
  bool is_spent = false;  // No search can make it tighter.
  std::string digest = {};
};

struct ProbabilityState {
  void fields(Archive& a) {
    a("tasks", tasks)("current", current)("search", search)("evaluated", evaluated)("passes",
                                                                                    passes);
    a("anytime", anytime)("seconds", seconds);
  }

  std::vector<Task> tasks;  // by group, then the condition before the set, and then by component
  std::size_t current = 0;
  Document search;
  std::uint64_t evaluated = 0, passes = 0;
  Anytime anytime;
  double seconds = 0;
};

// It goes in passes. Each works out from the bounds so far how tight every task must be, and
// searches anew for those that are not.
class ProbabilityJob final : public Inversion {
 public:
  ProbabilityJob(Context& context, const SearchParameters& given, Event event, Measure measure)
      : context_(context), given_(given), event_(std::move(event)), measure_(std::move(measure)) {
    require(!given.seeks_verdict && !given.estimate && given.earlier_paving.empty() &&
                given.eps.empty() && !given.grid && given.store.kind != StoreChoice::Kind::to_depth,
            "a probability with --given, --distribution-file or --distribution-of takes several "
            "searches and keeps no boxes, so it "
            "goes without --verdict, --estimate, --from, --eps, --strategy and --store");
    goal_.relative_gap = given.relative_gap.value_or(0);
    goal_.gap = given.gap.value_or(given.relative_gap ? 0 : default_gap);
    state_.tasks.resize(2 * measure_.groups.size() * components());
    for (std::size_t k = 0; k < components(); ++k) weigh_component(k);
    if (!sample_) throw InputError("no component of the distribution has any mass in the domain");
    if (given.listed.value_or(0) > 0 && !sample_->is_comparison)
      sample_->notices.emplace_back("--list does nothing, as this probability keeps no boxes");
  }

  void start(const Document& record, Segments& segments, const Saved* saved) override {
    record_ = record;
    segments_ = &segments;
    context_.notices(sample().notices);
    working_.lap();
    if (saved != nullptr) {
      const std::size_t count = state_.tasks.size();
      saved->state.read(state_);
      store::expect(state_.tasks.size() == count &&
                    (state_.search.is_null() || state_.current < count));
      earlier_seconds_ = state_.seconds;
    }
    if (saved == nullptr || state_.search.is_null()) return go_on();
    const Saved own{state_.search, saved->shards, {}, saved->revision};
    begin_search(&own);
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }
  [[nodiscard]] bool is_interruptible() const override { return true; }
  void step() override {
    if (search_) search_->step();
  }

  // Many short searches are long together.
  std::vector<std::uint64_t> contribution() override {
    Counts votes = search_ ? search_->contribution() : Counts();
    votes.push_back(verify::wishes_for_gpu(context_, working_));
    return votes;
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (!search_) {
      write_bounds(context_, given_.output,
                   {record_, Document::of(result()), sample().domain, std::nullopt, 1}, *segments_);
      return Next::finish;
    }
    if (const Next next = search_->on_reduced(sums.first(sums.size() - 1)); next != Next::finish)
      return next;
    const InversionResult found = search_->result();
    Task& task = state_.tasks[state_.current];
    task.share = intersect(task.share, Enclosed(found.share));
    task.is_spent = task.is_due();
    task.digest = found.digest;
    state_.evaluated += found.boxes_evaluated;
    search_.reset();
    if (sums.back() > 0) context_.offer_gpu();
    state_.anytime.tighten(probability(0), earlier_seconds_ + working_.seconds());
    go_on();
    return Next::go_on;
  }

  [[nodiscard]] bool writes_segments() const override { return !given_.output.empty() && search_; }

  Document save(store::Writer& shard) override {
    state_.seconds = earlier_seconds_ + working_.seconds();
    state_.search = search_ ? search_->save(shard) : Document();
    return Document::of(state_);
  }

  [[nodiscard]] std::string phase() const override { return "search"; }

  [[nodiscard]] Progress progress() const override {
    const Progress own = search_ ? search_->progress() : Progress{};
    const Enclosed now = probability(0);
    // A search counts the boxes that contraction spares, and a finished one does not.
    const double kept = own.kept.value_or(own.done);
    return {static_cast<double>(state_.evaluated) + own.done, 0,
            fmt::format("pass {}, search {} of {}, gap {:.3g}", state_.passes, state_.current + 1,
                        state_.tasks.size(), now.hi - now.lo),
            static_cast<double>(state_.passes * state_.tasks.size() + state_.current) +
                kept / (kept + 1e6)};
  }

  [[nodiscard]] Report report() const override {
    const InversionResult own = result();
    return {Document::of(own), own.describe(sample().is_comparison)};
  }

  [[nodiscard]] InversionResult result() const override {
    InversionResult own;
    Digest digest;
    for (const Task& task : state_.tasks)
      digest.add(task.digest).add<double>(std::array{task.share.lo, task.share.hi});
    own.digest = digest.hex();
    const Bounds bounds(probability(0), {});
    own.share = bounds.share;
    own.gap = bounds.gap;
    own.relative_gap = bounds.relative_gap;
    own.reached = is_met();
    if (!search_) own.ending = own.reached ? Ending::gap : Ending::stalled;
    own.boxes_evaluated = state_.evaluated;
    own.rounds = state_.passes;
    own.precision = "double";
    own.name_inputs(sample().inputs);
    InversionResult::Probability& about = own.probability.emplace(statement_of(sample().domain));
    if (!measure_.statement.empty()) about.statement = measure_.statement;
    about.fitted = measure_.fitted;
    about.has_boxes = false;
    if (!measure_.groups[0].empty()) about.condition = range_of(chance(0));
    if (measure_.groups.size() == 1) return own;
    const Enclosed first = probability(0), second = probability(1);
    about.versus = {range_of(second), range_of(chance(1)), range_of(first - second),
                    OpenRange::of(second.hi > 0 ? first / second : Enclosed{0, HUGE_VAL})};
    if (second.lo == 0) about.versus->ratio.upper.reset();
    return own;
  }

 private:
  [[nodiscard]] std::size_t components() const { return measure_.distribution.size(); }
  [[nodiscard]] const Problem& sample() const {
    return *sample_;
  }  // NOLINT(*unchecked-optional-access)

  [[nodiscard]] Problem problem_of(std::size_t task) const {
    const std::size_t sum = task / components();
    Problem problem = event_.problem(
        {&measure_.distribution[task % components()], measure_.groups[sum / 2], sum % 2 == 0});
    problem.is_property = false;
    problem.is_part = true;
    return problem;
  }

  // This also finds any fault in the options, before a search has begun.
  void weigh_component(std::size_t k) {
    Enclosed& weight = weights_.emplace_back(measure_.distribution[k].weight);
    const auto tasks = [&](const auto& visit) {
      for (std::size_t sum = 0; sum < 2 * measure_.groups.size(); ++sum)
        visit(sum, state_.tasks[sum * components() + k]);
    };
    try {
      Problem problem = problem_of(components() + k);
      bool is_cut = false;
      for (const Variable& variable : problem.domain) {
        weight = weight * variable.distribution->kept;
        is_cut = is_cut || variable.distribution->range.lo > -HUGE_VAL ||
                 variable.distribution->range.hi < HUGE_VAL;
      }
      tasks([&](std::size_t sum, Task& task) {
        if (sum % 2 == 0 && measure_.groups[sum / 2].empty() && !is_cut) task.share = {1, 1};
        if (!sample_ && task.share.lo == 0)
          check_search(search_for(default_gap), problem_of(sum * components() + k));
      });
      if (!sample_) sample_ = std::move(problem);
    } catch (const OutOfReach&) {
      if (components() == 1) throw;
      weight = weight * Enclosed{0, 2 * least_mass};
      tasks([](std::size_t /*sum*/, Task& task) { task.is_spent = true; });
    }
  }

  // Over the components, with weights that add up to 1.
  [[nodiscard]] Enclosed sum_of(std::size_t sum) const {
    Enclosed total{0, 0}, weight{0, 0};
    for (std::size_t k = 0; k < components(); ++k) {
      total = total + weights_[k] * state_.tasks[sum * components() + k].share;
      weight = weight + weights_[k];
    }
    return intersect(total / weight, Enclosed{0, 1});
  }
  [[nodiscard]] Enclosed chance(std::size_t group) const { return sum_of(2 * group); }
  [[nodiscard]] Enclosed probability(std::size_t group) const {
    const Enclosed given = chance(group), both = sum_of(2 * group + 1);
    return given.lo > 0 ? min(both / given, point(1.0)) : Enclosed{0, 1};
  }

  [[nodiscard]] bool is_met(std::size_t group) const {
    const Bounds bounds(probability(group), {});
    return goal_.is_met({.gap = bounds.gap, .relative_gap = bounds.relative_gap});
  }
  [[nodiscard]] bool is_met() const { return is_met(0) && is_met(measure_.groups.size() - 1); }

  // A light component may have a wider gap.
  void want(std::size_t sum, double gap) {
    double total = 0, roots = 0;
    for (const Enclosed& weight : weights_) {
      total += weight.hi;
      roots += std::sqrt(weight.hi);
    }
    for (std::size_t k = 0; k < components(); ++k)
      state_.tasks[sum * components() + k].gap =
          std::max(gap * total / roots / std::sqrt(weights_[k].hi), min_task_gap);
  }

  // The gap of N / D is about that of N over D, plus N / D times the relative gap of D.
  void plan_pass(std::size_t group) {
    const Enclosed given = chance(group), both = sum_of(2 * group + 1), now = probability(group);
    const std::string flag = group == 0 ? "--given" : "--versus";
    require(
        given.hi > min_task_gap * scouting_factor,
        measure_.groups[group].empty()
            ? "the distribution has no mass in the domain, or too little"
            : flag + " has a probability of 0, or too near it, so nothing is conditional on it");
    if (is_met(group)) return;
    if (given.hi > 2 * given.lo) return want(2 * group, given.hi / scouting_factor);
    const double allowed = std::max(goal_.gap, std::min(goal_.relative_gap, 1.0) * now.lo);
    const double scouting = both.hi / scouting_factor;
    if (both.hi > 2 * both.lo && scouting > allowed * given.lo)
      return want(2 * group + 1, scouting);
    const double spent = (given.hi - given.lo) * now.hi, budget = 0.98 * allowed * given.lo;
    const double for_given = std::min(spent, budget / 4);
    if (spent > for_given) want(2 * group, for_given / now.hi);
    want(2 * group + 1, budget - for_given);
  }

  void go_on() {
    const auto due = [&] { return std::ranges::find_if(state_.tasks, &Task::is_due); };
    if (due() == state_.tasks.end()) {
      for (std::size_t group = 0; group < measure_.groups.size(); ++group) plan_pass(group);
      state_.passes += due() == state_.tasks.end() ? 0 : 1;
    }
    if (due() == state_.tasks.end()) {
      if (!is_met()) context_.notice(result().shortfall());
      return;
    }
    state_.current = due() - state_.tasks.begin();
    begin_search(nullptr);
  }

  [[nodiscard]] SearchParameters search_for(double gap) const {
    SearchParameters own = given_;
    own.gap = 0.999 * gap;
    own.relative_gap.reset();
    own.listed.reset();
    own.output.clear();
    return own;
  }

  void begin_search(const Saved* saved) {
    Problem problem = problem_of(state_.current);
    problem.notices.clear();
    search_ =
        make_search(context_, search_for(state_.tasks[state_.current].gap), std::move(problem));
    search_->start(record_, *segments_, saved);
  }

  Context& context_;
  SearchParameters given_;
  Event event_;
  Measure measure_;
  Goal goal_;
  std::vector<Enclosed> weights_;  // of the components, within the domain
  std::optional<Problem> sample_;  // of the first that has any
  ProbabilityState state_;
  std::unique_ptr<Inversion> search_;
  Document record_;
  Segments* segments_ = nullptr;
  Stopwatch working_;
  double earlier_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Inversion> make_probability_job(Context& context, const SearchParameters& given,
                                                Event event, Measure measure) {
  return std::make_unique<ProbabilityJob>(context, given, std::move(event), std::move(measure));
}

std::optional<Chart> probability_chart(const Document& state) {
  if (!state.as<std::map<std::string, Document>>().contains("tasks")) return std::nullopt;
  return state.as<ProbabilityState>().anytime.chart();
}

}  // namespace tessera::prove
