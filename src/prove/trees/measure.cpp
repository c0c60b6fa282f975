#include "prove/trees/measure.hpp"

#include <fmt/core.h>

#include "core/require.hpp"
#include "prove/trees/points.hpp"
#include "prove/trees/search.hpp"
#include "prove/verify/job.hpp"
#include "store/damage.hpp"

namespace tessera::prove::trees {
namespace {

// Each pass measures the set afresh, with a tolerance that is at least this much finer.
constexpr double first_tolerance = 0x1p-8, pass_factor = 8, finest_tolerance = 0x1p-200;
// A paving may have about this many boxes if it only serves --list, and at least so many if stored.
constexpr std::uint64_t listing_boxes = 1 << 16, min_stored_boxes = 1 << 18;

struct MeasureState {
  enum class Stage : std::uint8_t { verdict, measure, boxes };

  void fields(Archive& a) {
    a("trees", search).word("stage", stage, std::array{"verdict", "measure", "boxes"});
    a("goal", goal)("anytime", anytime)("seconds", seconds)("passes", passes)("factor", factor);
    a("evaluated", evaluated)("last", last)("decided", decided)("paving", paving);
  }

  SearchState search;
  Stage stage = Stage::measure;
  Goal goal;
  Anytime anytime;
  double seconds = 0, factor = pass_factor;
  std::uint64_t passes = 0, evaluated = 0;
  std::optional<Standing> last, decided;  // the last pass, and the search for a verdict
  Document paving;
};

Goal goal_of(const SearchParameters& given) {
  Goal goal;
  goal.gap = given.gap.value_or(0);
  goal.relative_gap = given.relative_gap.value_or(0);
  goal.seeks_verdict = given.seeks_verdict;
  return goal;
}

// The volume of thousands of columns may be beyond a double. It is then given as a share.
Domain measured_domain(const Domain& domain) {
  const Enclosed whole = volume_of(domain);
  return std::isfinite(whole.hi) && whole.lo > 1e-290 ? domain : Domain();
}

class MeasureJob final : public Inversion {
 public:
  MeasureJob(Context& context, const SearchParameters& given, Problem problem)
      : context_(context), given_(given), problem_(std::move(problem)), search_(context) {
    check_search(given, problem_);
    if (has_distribution(problem_.domain)) slack_ += Compiled(*problem_.trees).slack;
    if (!problem_.unpaved.empty() && (stores() || lists()))
      problem_.notices.push_back("the result has bounds but no boxes, as " + problem_.unpaved);
  }

  void start(const Document& record, Segments& segments, const Saved* saved) override {
    record_ = record;
    segments_ = &segments;
    context_.notices(problem_.notices);
    if (measured_domain(problem_.domain).empty())
      context_.notice(
          "the domain's volume is beyond double precision, so volumes are shares of it");
    if (saved != nullptr) {
      check_measure_goal(given_, saved->state);
      saved->state.read(state_);
    }
    const Goal earlier = std::exchange(state_.goal, goal_of(given_));
    earlier_seconds_ = state_.seconds;
    working_.lap();
    const bool lacks_verdict = given_.seeks_verdict && !state_.decided;
    if (saved != nullptr && state_.stage != Stage::boxes &&
        lacks_verdict == (state_.stage == Stage::verdict))
      return search_.resume(state_.search, saved->shards,
                            [&](std::uint64_t /*number*/) { return problem_.trees; });
    if (saved == nullptr || state_.paving.is_null() || !wants_paving() || lacks_verdict ||
        earlier.gap != state_.goal.gap || earlier.relative_gap != state_.goal.relative_gap)
      return go_on();
    const Saved paving{state_.paving, saved->shards, {}, saved->revision};
    start_paving(&paving);
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }
  [[nodiscard]] bool is_interruptible() const override { return true; }
  void step() override {
    if (state_.stage != Stage::boxes) return search_.step();
    if (paves()) paving_->step();
  }

  std::vector<std::uint64_t> contribution() override {
    if (state_.stage == Stage::boxes) return paves() ? paving_->contribution() : Words();
    Words votes = search_.contribution();
    votes.push_back(verify::wishes_for_gpu(context_, working_));
    return votes;
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (state_.stage == Stage::boxes) return paves() ? paving_->on_reduced(sums) : write_bounds();
    if (sums.back() > 0) context_.offer_gpu();
    const auto ended = search_.advance(sums);
    if (ended && ended->empty()) search_.begin_round();
    if (!ended || ended->empty()) return Next::go_on;
    take(ended->front());
    go_on();
    if (state_.stage == Stage::boxes && !problem_.is_part && !result().shortfall().empty())
      context_.notice(result().shortfall());
    return Next::go_on;
  }

  [[nodiscard]] bool writes_segments() const override {
    return paves() ? paving_->writes_segments()
                   : !given_.output.empty() && state_.stage != Stage::boxes;
  }
  void seal_segments() override {
    if (paves()) paving_->seal_segments();
  }

  Document save(store::Writer& shard) override {
    state_.seconds = seconds();
    state_.search = state_.stage == Stage::boxes ? SearchState() : search_.save(shard);
    state_.paving = paves() ? paving_->save(shard) : Document();
    return Document::of(state_);
  }

  [[nodiscard]] std::string phase() const override {
    return state_.stage == Stage::boxes ? "store" : "search";
  }

  [[nodiscard]] Progress progress() const override {
    const auto done = static_cast<double>(state_.evaluated + search_.evaluated());
    if (paves()) {
      // Its forecast is of the gap, which it need not reach.
      const Progress own = paving_->progress();
      return {own.done, 0, "paving: " + own.text, done + own.kept.value_or(own.done)};
    }
    const Enclosed share = state_.anytime.bounds();
    return {done, 0,
            state_.stage == Stage::verdict
                ? fmt::format("seeking a verdict, {:.3g} boxes", done)
                : fmt::format("round {}, gap {:.3g}, {:.3g} boxes", state_.passes + 1,
                              share.hi - share.lo, done)};
  }

  [[nodiscard]] Report report() const override {
    if (paves()) return paving_->report();
    const InversionResult own = result();
    return {Document::of(own), own.describe(problem_.is_comparison)};
  }

 private:
  using Stage = MeasureState::Stage;

  [[nodiscard]] bool stores() const {
    return !given_.output.empty() && given_.store.kind != StoreChoice::Kind::none;
  }
  [[nodiscard]] bool lists() const { return given_.listed.value_or(0) > 0; }
  [[nodiscard]] bool wants_paving() const {
    return problem_.unpaved.empty() && (stores() || lists());
  }
  [[nodiscard]] bool paves() const { return paving_ != nullptr; }
  [[nodiscard]] double seconds() const { return earlier_seconds_ + working_.seconds(); }

  [[nodiscard]] bool is_refuted() const {
    return state_.decided && state_.decided->witness.empty() &&
           state_.decided->counts[Count::undecided] == 0;
  }

  [[nodiscard]] std::optional<Ending> ending() const {
    if (given_.seeks_verdict && !state_.decided) return std::nullopt;
    const Bounds bounds(state_.anytime.bounds(), measured_domain(problem_.domain));
    if (state_.last && state_.goal.is_met({.gap = bounds.gap, .relative_gap = bounds.relative_gap}))
      return Ending::gap;
    if (state_.last && state_.last->counts[Count::boundary] == 0) return Ending::exact;
    return std::nullopt;
  }

  // A pass that grew little has only slivers left, so the next takes a longer stride.
  void take(const Standing& ended) {
    state_.evaluated += ended.counts[Count::evaluated];
    if (state_.stage == Stage::verdict) state_.decided = ended;
    if (state_.stage == Stage::verdict && !is_refuted()) return;
    const bool has_grown = !state_.last || 2 * ended.counts[Count::evaluated] >
                                               3 * state_.last->counts[Count::evaluated];
    state_.factor = has_grown ? pass_factor : state_.factor * pass_factor;
    state_.last = ended;
    ++state_.passes;
    const auto share = [](std::uint64_t units) {
      return (kernels::point(static_cast<double>(units >> 31U)) +
              kernels::point(static_cast<double>(units & 0x7fffffffU) * 0x1p-31)) *
             kernels::point(0x1p-31);
    };
    const double slack = is_refuted() ? 0 : slack_;
    state_.anytime.tighten(intersect(Enclosed{share(ended.counts[Count::lower]).lo,
                                              share(ended.counts[Count::upper]).hi} +
                                         Enclosed{-slack, slack},
                                     Enclosed{0, 1}),
                           seconds());
  }

  void go_on() {
    segments_->clear();
    state_.stage = ending()                                  ? Stage::boxes
                   : given_.seeks_verdict && !state_.decided ? Stage::verdict
                                                             : Stage::measure;
    if (state_.stage == Stage::boxes && wants_paving()) start_paving(nullptr);
    if (state_.stage == Stage::boxes) return;
    const double tolerance = state_.last ? state_.last->tolerance / state_.factor : first_tolerance;
    search_.ask(0, problem_.trees,
                state_.stage == Stage::verdict ? -1
                : tolerance < finest_tolerance ? 0
                                               : tolerance);
    search_.begin_round();
  }

  // A paving needs far more boxes for the same gap, so unless it is to be exact or its size is
  // given, it gets about as many as the search took.
  void start_paving(const Saved* saved) {
    SearchParameters own = given_;
    own.seeks_verdict = false;
    const std::uint64_t most = 2 * default_stored_boxes;
    if (!stores()) {
      own.max_boxes = listing_boxes;
    } else if (own.store.kind == StoreChoice::Kind::automatic) {
      own.max_boxes =
          state_.goal.seeks_gap() ? std::clamp(state_.evaluated / 4, min_stored_boxes, most) : most;
    }
    Problem paved = problem_;
    paved.notices.clear();
    paved.amend = [this](InversionResult& result) { amend(result); };
    paving_ = make_inversion(context_, own, std::move(paved));
    paving_->start(record_, *segments_, saved);
  }

  Next write_bounds() {
    prove::write_bounds(context_, given_.output,
                        {record_, Document::of(result()), problem_.domain, std::nullopt, 1},
                        *segments_);
    return Next::finish;
  }

  [[nodiscard]] Witness witness(const Standing& found) const {
    const std::vector<double> values = point_in(problem_.inputs, found.picks());
    Domain point = problem_.inputs;
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (!point[i].is_fixed()) point[i] = point[i].fixed_at(values[i]);
    }
    return witness_at(problem_, point);
  }

  void amend(InversionResult& result) const {
    const Domain domain = measured_domain(problem_.domain);
    const Bounds bounds(state_.anytime.bounds(), domain);
    const Standing last = state_.last.value_or(Standing());
    result.digest =
        Digest().add(last.digest()).add(state_.decided ? state_.decided->digest() : "").hex();
    result.volume = bounds.volume;
    result.share = bounds.share;
    result.domain_volume = midpoint(volume_of(domain));
    result.gap = bounds.gap;
    result.relative_gap = bounds.relative_gap;
    result.ending = ending();
    result.reached =
        result.ending == Ending::gap || (result.ending && last.counts[Count::undecided] == 0);
    result.boxes_evaluated = state_.evaluated + search_.evaluated();
    result.rounds = state_.passes;
    if (!given_.seeks_verdict) return;
    using enum InversionResult::Verdict;
    const bool has_witness = state_.decided && !state_.decided->witness.empty();
    result.verdict = has_witness ? somewhere : is_refuted() ? nowhere : undecided;
    if (has_witness && state_.decided) result.witness = witness(*state_.decided);
  }

  // Without a paving, the boxes are the leaves of the last pass.
  [[nodiscard]] InversionResult result() const override {
    InversionResult own;
    own.precision = "double";
    own.name_inputs(problem_.inputs);
    if (has_distribution(problem_.domain)) own.probability = statement_of(problem_.domain);
    amend(own);
    const Standing last = state_.last.value_or(Standing());
    own.boxes = {last.counts[Count::inner], last.counts[Count::outer],
                 last.counts[Count::boundary] + last.counts[Count::undecided]};
    own.box_volume = {own.volume.lo, std::max(own.domain_volume - own.volume.hi, 0.0),
                      own.boxes[2] == 0 && state_.last ? 0 : own.volume.hi - own.volume.lo};
    return own;
  }

  Context& context_;
  SearchParameters given_;
  Problem problem_;
  Search search_;
  double slack_ = problem_.trees->slack;
  std::unique_ptr<Job> paving_;
  MeasureState state_;
  Document record_;
  Segments* segments_ = nullptr;
  Stopwatch working_;
  double earlier_seconds_ = 0;
};

struct HasTrees {
  void fields(Archive& a) { is_so = a.has("trees"); }
  bool is_so = false;
};

}  // namespace

bool suits_search(const SearchParameters& given, const Problem& problem) {
  const bool needs_paving =
      given.estimate || !given.earlier_paving.empty() || given.shapes_paving();
  require(!needs_paving || problem.unpaved.empty(),
          "--estimate, --from, --eps and the options of the search are for a paving, and " +
              problem.unpaved);
  return problem.trees && !needs_paving;
}

std::unique_ptr<Inversion> make_measure_job(Context& context, const SearchParameters& given,
                                            Problem problem) {
  return std::make_unique<MeasureJob>(context, given, std::move(problem));
}

bool is_measure_state(const Document& state) {
  return !state.is_null() && state.as<HasTrees>().is_so;
}

Chart measure_chart(const Document& state) { return state.as<MeasureState>().anytime.chart(); }

void check_measure_goal(const SearchParameters& given, const Document& state) {
  const auto saved = state.as<MeasureState>();
  const Bounds bounds(saved.anytime.bounds(), {});
  static_cast<void>(goal_of(given).change_from(
      saved.goal, {.gap = bounds.gap, .relative_gap = bounds.relative_gap}));
}

}  // namespace tessera::prove::trees
