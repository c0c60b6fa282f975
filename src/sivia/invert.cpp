#include "sivia/invert.hpp"

#include <fmt/core.h>

#include <numeric>
#include <thread>
#include <utility>

#include "sivia/cell_table.hpp"
#include "sivia/estimate.hpp"
#include "sivia/listing.hpp"
#include "sivia/paving.hpp"
#include "sivia/result.hpp"
#include "sivia/state.hpp"
#include "sivia/sweep.hpp"
#include "sivia/witness.hpp"

namespace tessera::sivia {
namespace {

using Phase = State::Phase;

// A trial ends with the first round this long, or much longer if the gap shows no trend yet.
constexpr double trial_seconds = 0.5;
constexpr double patient_trial_seconds = 10;
constexpr double glimpse_seconds = 0.1;  // of work, before its pace counts

// The inner boxes that a list is made of.
constexpr std::size_t most_joined = 4096;

class InvertJob final : public Inversion {
 public:
  InvertJob(Context& context, const Options& options, Problem problem)
      : context_(context),
        declared_(options.declared()),
        problem_(std::move(problem)),
        settings_(options, problem_),
        schedule_(settings_),
        sweep_(context, problem_, settings_) {}

  void start(const Json& record, Segments& segments, const Saved* saved) override {
    record_ = record;
    segments_ = &segments;
    if (const auto& earlier = settings_.earlier)
      earlier->require_same_set(record, declared_, problem_);
    context_.notices(problem_.notices);
    const double goal = std::max(settings_.gap, settings_.relative_gap);
    if (goal > 0 && goal < 1e-15)
      context_.notice("the bounds are doubles, so a gap under 1e-15 may never be reached");
    if (goal >= 1)
      context_.notice("a gap is a share, so any bounds meet one of 1 or more; 5% is 0.05");
    if (settings_.grid && record.at("options").value("narrow", "") == "on")
      context_.notice("--narrow on does nothing with --strategy grid");
    if (saved == nullptr) {
      state_.quadratic = settings_.quadratic;
      begin_round();
      return;
    }
    problem_.require_same_reading(saved->revision, "the checkpoint");
    auto [state, settled] = state_from(saved->state);
    state_ = std::move(state);
    require_same_domain(saved->result);
    // Tessera 0.1.0 kept the witness's box, and not its point.
    if (state_.phase != Phase::witness) take_witness_from_list();
    // A job ends with the enclosure that it began with, whatever `auto` has come to mean.
    if (std::exchange(settings_.quadratic, state_.quadratic) != state_.quadratic)
      sweep_.plan(problem_);
    settled_leaves_ = settled.total_leaves();
    sweep_.resume(pass(), std::move(settled), saved->shards);
    open_segments();
    if (state_.phase == Phase::write) begin_output();
    done_at_start_ = progress().done;
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }

  void step() override {
    if (state_.phase != Phase::write) {
      const kernels::Leaves leaves = sweep_.step();
      if (state_.phase == Phase::witness) consider(leaves[static_cast<int>(kernels::Fate::inner)]);
      if (leaves_) leaves_->append(leaves);
    } else if (!unwritten_) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    } else if (file_) {
      unwritten_ = !file_->step();
    } else {
      file_ = std::make_unique<PavingWriter>(
          settings_.output.value_or(""),
          PavingWriter::Header{record_, result(), problem_.domain,
                               settings_.cell_bits(state_.stored_depth.value_or(0))},
          stored_segments_);
    }
  }

  std::vector<std::uint64_t> ballot() override {
    if (state_.phase == Phase::write) return {unwritten_ ? 1U : 0U};
    Counts votes = sweep_.own_leaves();
    votes.push_back(context_.may_move() && context_.cluster().is_root() && gpu_pays() ? 1 : 0);
    return votes;
  }

  Next agree(std::span<const std::uint64_t> sums) override {
    if (state_.phase == Phase::write) return sums[0] == 0 ? Next::finish : Next::go_on;
    if (sums.back() > 0) {
      context_.offer_gpu();
      if (context_.device().gpu) sweep_.move(problem_);
      return Next::go_on;
    }
    const Counts settled = sweep_.settled(sums);
    settled_leaves_ = std::reduce(settled.begin(), settled.end());
    if (!fills_domain(settled)) return Next::go_on;

    const Tally& tally = sweep_.gather();
    if (leaves_) {
      leaves_->seal();
      state_.stored_depth = state_.depth;
      state_.stored_boxes = tally.total_leaves();
    }
    if (state_.phase == Phase::search) return end_search(tally);
    state_.walked_again += tally.total_leaves();
    settled_leaves_ = 0;
    if (state_.phase == Phase::witness) agree_on_largest();
    if (const std::optional<Tally> round = std::exchange(state_.unwitnessed, std::nullopt)) {
      find_witness(*round);
      return end_round(*round);
    }
    take_witness_from_list();
    return begin_output();
  }

  [[nodiscard]] Stage stage() const override {
    return state_.phase == Phase::write ? Stage::publishing : Stage::working;
  }

  [[nodiscard]] bool writes_segments() const override {
    return settings_.output && settings_.store != Settings::Store::none &&
           state_.phase != Phase::write;
  }

  void seal_segments() override {
    if (leaves_) leaves_->seal();
  }

  Json save(store::Writer& shard) override {
    if (state_.phase == Phase::witness) agree_on_largest();
    return to_json(state_, sweep_.save(shard));
  }

  [[nodiscard]] std::string phase() const override {
    return state_.phase == Phase::search || state_.phase == Phase::witness ? "search" : "store";
  }

  [[nodiscard]] Progress progress() const override {
    const double per_leaf = settings_.grid ? 1 : 2;
    double before = 0;
    for (const Round& round : state_.rounds) before += static_cast<double>(round.evaluated);
    const std::optional<Tally>& waiting = state_.unwitnessed;
    if (waiting) before += per_leaf * static_cast<double>(waiting->total_leaves());
    const double done = before + per_leaf * static_cast<double>(settled_leaves_);
    const double kept = done + per_leaf * static_cast<double>(state_.walked_again);
    if (state_.phase == Phase::write)
      return {0, 0, "writing " + settings_.output.value_or(""), kept + 1};
    if (state_.phase != Phase::search) {
      const Counts boxes = (waiting ? *waiting : state_.best).leaves_if_cut_off();
      return {done, before + per_leaf * static_cast<double>(boxes.at(state_.depth)),
              state_.phase == Phase::pave ? "storing the paving" : "finding a point", kept};
    }
    const auto forecast = schedule_.forecast(state_.rounds);
    return {done, forecast ? before + forecast->evaluations : 0,
            fmt::format("round {}, gap {:.3g}, {:.3g} boxes", state_.rounds.size() + 1,
                        state_.rounds.empty() ? 1 : state_.rounds.back().gap, done),
            kept};
  }

  [[nodiscard]] Report report() const override {
    Report report{result(), {}};
    const bool compares = record_.is_object() && record_.at("command") == "compare";
    (compares ? describe_comparison : describe_result)(report.values, report);
    return report;
  }

  [[nodiscard]] std::vector<double> inner_shares_at(
      const std::vector<double>& points) const override {
    const Domain& domain = problem_.domain;
    kernels::Cells codes(points.size());
    for (std::size_t at = 0; at < points.size(); ++at)
      codes[at] = static_cast<std::uint64_t>(
          std::min(domain[at % domain.size()].code_of(points[at]).lo, 0x1p52 - 1));
    const auto boxes = inner_boxes_at(problem_, settings_, codes);
    std::vector<double> shares(boxes.size());
    std::ranges::transform(boxes, shares.begin(), [&](const kernels::Cells& box) {
      return box.empty() ? 0 : share_of(domain, box);
    });
    return shares;
  }

 private:
  [[nodiscard]] kernels::Pass pass() const {
    kernels::Pass pass = schedule_.pass_at(state_.level);
    pass.depth = state_.depth;
    pass.keeps_boxes = state_.keeps_boxes || state_.phase == Phase::witness;
    pass.takes_shares = state_.unwitnessed && !state_.unwitnessed->first_inner_depth();
    return pass;
  }

  // The same options have not always given the same domain. A result's digest covers its ends, and
  // on a model's own grid a fixed value is a double too.
  void require_same_domain(const Json& saved) const {
    if (saved.is_null()) return;
    const Json now = report().values;
    if (saved.at("digest") != now.at("digest") ||
        (saved.contains("volume") &&
         saved["volume"].at("domain") != midpoint(volume_of(problem_.domain))) ||
        (settings_.own_grid &&
         saved.value("parameters", Json()) != now.value("parameters", Json())))
      throw InputError(
          "the checkpoint is of another domain than these options give; start in another folder");
  }

  // No one can tell beforehand how many boxes a goal takes, so a job starts on the CPU. Without a
  // forecast, or past one, the time so far is the guide.
  [[nodiscard]] bool gpu_pays() const {
    const double spent = since_start_.seconds();
    if (spent < glimpse_seconds) return false;
    const Progress now = progress();
    const double left = now.total > 0 && now.done > done_at_start_
                            ? spent * (now.total - now.done) / (now.done - done_at_start_)
                            : 2 * spent;
    return std::max(left, spent / 2) > kernels::gpu_start_seconds;
  }

  void consider(std::span<const std::uint64_t> boxes) {
    const bool lists = settings_.listed > 0 && !state_.unwitnessed;
    keep_largest(problem_.domain, lists ? std::max(settings_.listed, most_joined) : 1, boxes,
                 state_.largest);
  }

  void agree_on_largest() {
    for (const std::string& other : context_.cluster().all_gather(Json(state_.largest).dump()))
      consider(Json::parse(other).get<kernels::Cells>());
  }

  [[nodiscard]] bool lacks_witness() const {
    return settings_.seeks_verdict && state_.witness.is_null();
  }

  // A round without an inner box has left the largest box with a proved share.
  void find_witness(const Tally& round) {
    const kernels::Cells box = std::exchange(state_.largest, {});
    if (box.empty()) return;
    const kernels::Cells inner =
        round.first_inner_depth() ? box : inner_box_within(problem_, settings_, box);
    if (!inner.empty()) state_.witness = witness_in(problem_, inner);
    if (state_.witness.is_null()) state_.witness = witness_across(problem_, box);
  }

  void take_witness_from_list() {
    if (lacks_witness() && state_.largest.size() >= problem_.domain.size())
      state_.witness =
          witness_in(problem_, std::span(state_.largest).first(problem_.domain.size()));
  }

  void open_segments() {
    leaves_.reset();
    if (!state_.keeps_boxes || state_.phase == Phase::write) return;
    leaves_.emplace(
        *segments_,
        PavingShape{static_cast<int>(problem_.domain.size()), settings_.cell_bits(state_.depth)},
        context_.device().threads);
  }

  // Storing may fill the disk, so a checkpoint comes first.
  Next begin_pass(Phase phase, int depth, bool keeps_boxes) {
    state_.phase = phase;
    state_.depth = depth;
    state_.keeps_boxes = keeps_boxes;
    settled_leaves_ = 0;
    sweep_.begin(pass());
    open_segments();
    pass_time_.lap();
    return keeps_boxes ? Next::checkpoint : Next::go_on;
  }

  // A round that is known to be the last, and is to be kept whole, stores its boxes as it goes.
  Next begin_round() {
    state_.level = schedule_.next_level(state_.rounds);
    const int depth = schedule_.pass_at(state_.level).depth;
    return begin_pass(
        Phase::search, depth,
        !settings_.seeks_gap() && !settings_.estimate &&
            (!state_.rounds.empty() || settings_.earlier) && depth == settings_.deepest() &&
            settings_.store == Settings::Store::to_depth && settings_.store_depth >= depth);
  }

  Next end_search(const Tally& tally) {
    round_seconds_ = pass_time_.seconds();
    const std::optional<int> proved = tally.first_proved_depth(problem_.domain);
    if (!lacks_witness() || !proved) return end_round(tally);
    state_.unwitnessed = tally;
    const int depth = tally.first_inner_depth().value_or(*proved);
    return begin_pass(Phase::witness, std::max(depth, settings_.least_depth()), false);
  }

  Next end_round(const Tally& tally) {
    const Bounds bounds(tally, problem_.domain);
    const std::uint64_t leaves = tally.total_leaves();
    state_.rounds.push_back(
        {state_.level, settings_.grid ? leaves : 2 * leaves - 1,
         tally.total(kernels::TallyWord::open), bounds.gap, bounds.relative_gap,
         tally.spared() + (settings_.earlier ? settings_.earlier->spared : 0),
         !state_.witness.is_null() || tally.total(kernels::TallyWord::outer) == leaves});
    state_.best = tally;
    settled_leaves_ = 0;
    if (settings_.estimate && end_trial()) return Next::finish;
    if (!schedule_.ending(state_.rounds)) return begin_round();
    if (const std::string missed = shortfall(result()); !missed.empty()) context_.notice(missed);
    const auto depth = state_.best.first_inner_depth();
    if (!depth || settings_.listed == 0) return begin_output();
    return begin_pass(Phase::witness,
                      std::max({*depth, settings_.least_depth(), affordable_depth()}), false);
  }

  bool end_trial() {
    std::array seconds{round_seconds_};
    context_.broadcast(host_view(seconds));
    estimate_ = estimate(settings_, state_.rounds, state_.best, seconds[0]);
    return schedule_.ending(state_.rounds) ||
           seconds[0] >= (estimate_.is_null() ? patient_trial_seconds : trial_seconds);
  }

  [[nodiscard]] int depth_to_store() const {
    return settings_.store == Settings::Store::to_depth
               ? std::min(settings_.store_depth, state_.best.depth())
               : affordable_depth();
  }

  [[nodiscard]] int affordable_depth() const {
    const Counts boxes = state_.best.leaves_if_cut_off();
    return static_cast<int>(std::ranges::upper_bound(boxes, default_stored_boxes) - boxes.begin()) -
           1;
  }

  Next begin_output() {
    if (settings_.store != Settings::Store::none && !state_.stored_depth) {
      return begin_pass(Phase::pave, std::max(depth_to_store(), settings_.least_depth()), true);
    }
    state_.phase = Phase::write;
    open_segments();
    if (!settings_.output) return Next::finish;
    for (const SealedFile& segment : segments_->gather())
      stored_segments_.push_back(segments_->path_of(segment));
    unwritten_ = context_.cluster().is_root();
    return state_.stored_depth ? Next::checkpoint : Next::go_on;
  }

  [[nodiscard]] Json result() const {
    Json values = result_values(problem_.domain, settings_, state_.rounds, state_.best,
                                schedule_.ending(state_.rounds), !state_.witness.is_null());
    for (const Variable& variable : problem_.inputs) {
      if (variable.is_fixed())
        values["parameters"][variable.name] =
            variable.category ? Json(*variable.category) : Json(variable.nearest_value());
      if (variable.calendar != Calendar::none)
        values["types"][variable.name] =
            calendar_names.at(static_cast<std::size_t>(variable.calendar));
    }
    if (!state_.witness.is_null()) values["witness"] = state_.witness;
    if (settings_.listed > 0)
      values["largest"] = list_boxes(
          problem_.domain, state_.phase == Phase::witness ? kernels::Cells{} : state_.largest,
          settings_.listed);
    if (settings_.estimate) values["estimate"] = estimate_;
    if (state_.phase == Phase::write && settings_.output) {
      const std::uint64_t boxes = state_.stored_boxes;
      values["stored"] = {{"boxes", boxes},
                          {"level", state_.level},
                          {"depth", state_.stored_depth.value_or(0)},
                          {"whole", boxes == state_.best.total_leaves()}};
    }
    return values;
  }

  Context& context_;
  std::vector<Option> declared_;
  Problem problem_;
  Settings settings_;
  Schedule schedule_;
  Sweep sweep_;
  State state_;
  std::uint64_t settled_leaves_ = 0;  // in the pass under way, by the last ballot
  Stopwatch pass_time_, since_start_;
  double round_seconds_ = 0, done_at_start_ = 0;
  Json record_, estimate_;

  Segments* segments_ = nullptr;
  std::optional<SegmentWriter> leaves_;
  std::vector<std::filesystem::path> stored_segments_;
  std::unique_ptr<PavingWriter> file_;
  bool unwritten_ = false;  // only ever on the root
};

}  // namespace

std::unique_ptr<Inversion> make_inversion(Context& context, const Options& options,
                                          Problem problem) {
  if (options.flag("estimate")) context.offer_gpu();
  return std::make_unique<InvertJob>(context, options, std::move(problem));
}

// The boundary has one dimension less than the domain, and so about eps^(1 - d) boxes. The gap
// shrinks as eps, or with planes as its square.
void enlarge(Options& options, const Problem& problem, int factor) {
  const Settings settings(options, problem);
  const double finer =
      std::pow(factor, 1 / std::max(static_cast<double>(problem.domain.size()) - 1, 1.0));
  const double tighter = settings.linear ? finer * finer : finer;
  for (const auto& [name, goal] : {std::pair{"gap", settings.gap / tighter},
                                   {"relative-gap", settings.relative_gap / tighter}}) {
    if (goal > 0) options.set(name, fmt::format("{}", goal));
  }
  if (!options.has("eps")) return;
  std::vector<std::string> widths;
  for (const auto& item : options.named_reals("eps"))
    widths.push_back(
        fmt::format("{}{}{}", item.first, item.first.empty() ? "" : "=", item.second / finer));
  options.set("eps", join(widths, ","));
}

}  // namespace tessera::sivia
