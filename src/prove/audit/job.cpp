#include "prove/audit/job.hpp"

#include <fmt/core.h>

#include <deque>

#include "core/digest.hpp"
#include "prove/audit/pictures.hpp"
#include "prove/outputs.hpp"
#include "store/atomic.hpp"
#include "store/damage.hpp"

namespace tessera::prove::audit {
namespace {

// The nearest point is known to within this share of its distance for trees, and of the radius for
// networks.
constexpr double tree_precision = 1e-9, network_precision = 0.01;

// No hard row may keep a network's other rows waiting. So each first gets so many boxes, and one
// that needs more starts again after the rest, with this many times more.
constexpr std::uint64_t first_boxes = 1 << 10, more_boxes = 8;
// The search for a nearer point gives up after so many, or after the first number if the inputs are
// many.
constexpr std::uint64_t refining_boxes = 1 << 14;
constexpr std::size_t many_inputs = 32;

// What is known of one row, or of an audit's only instance. Distances are in units of the radius.
struct Knowledge {
  void fields(Archive& a) {
    a.word("verdict", verdict, verify::verdict_words)("digest", digest)("rows", rows);
    a("reach", reach)("safe", safe)("unsafe", unsafe)("max_boxes", max_boxes);
  }

  std::optional<Verdict> verdict;
  std::string digest;
  std::vector<std::vector<std::optional<double>>> rows;  // of the counterexample
  double reach = 1;                                      // of the search that is due or under way
  // No point up to the first distance changes the row, and one at the second does.
  double safe = 0, unsafe = 1;
  std::uint64_t max_boxes = UINT64_MAX;
};

struct AuditState {
  void fields(Archive& a) {
    a("known", known)("due", due)("open", open)("evaluated", evaluated)("seconds", seconds)(
        "prover", prover);
  }

  std::vector<Knowledge> known;
  std::vector<std::uint64_t> due;
  std::uint64_t open = 0, evaluated = 0;
  double seconds = 0;
  Document prover;
};

class AuditJob final : public Job {
 public:
  AuditJob(Context& context, verify::VerifyParameters general, const AuditParameters& given,
           AuditSetup setup)
      : context_(context),
        general_(std::move(general)),
        seeks_nearest_(given.seeks_nearest),
        unit_(given.radius.size() == 1 ? given.radius[0].second : 1),
        audit_(given, std::move(setup.model)),
        folder_(given.pictures),
        draw_png_(std::move(setup.draw_png)),
        prover_(has_trees() ? make_tree_prover(context, audit_)
                            : make_network_prover(context, audit_)) {
    state_.known.resize(std::max<std::size_t>(audit_.rows.size(), 1));
    for (Knowledge& known : state_.known)
      known.max_boxes = audit_.rows.size() > 1 && !has_trees() ? first_boxes : UINT64_MAX;
    if (setup.float32_steps) require_no_overflow(*setup.float32_steps, audit_.hull_of_rows());
    if (!folder_.empty()) pictures_.emplace(audit_, given.image);
  }

  void start(const Document& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    context_.notices(audit_.notices);
    working_.lap();
    if (pictures_ && context_.cluster().is_root()) {
      store::make_folder(folder_);
      store::require_writable(picture_path(0));
    }
    const std::size_t count = state_.known.size();
    if (saved == nullptr) {
      for (std::size_t row = 0; row < count; ++row) due_.push_back(row);
      return ask();
    }
    saved->state.read(state_);
    earlier_seconds_ = state_.seconds;
    due_.assign(state_.due.begin(), state_.due.end());
    store::expect(state_.known.size() == count &&
                  std::ranges::all_of(due_, [&](std::uint64_t row) { return row < count; }));
    for (const Knowledge& known : state_.known) {
      for (const auto& row : known.rows) store::expect(row.size() == audit_.columns.size());
    }
    prover_->resume({state_.prover, saved->shards}, [&](std::uint64_t row) {
      store::expect(row < count);
      return instance(row);
    });
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }
  [[nodiscard]] bool is_interruptible() const override { return true; }
  void step() override {
    const InterruptScope scope = also_interrupt([this] { return is_overdue(); });
    prover_->step();
  }

  // The root's clock decides.
  std::vector<std::uint64_t> contribution() override {
    verify::Words votes = prover_->contribution();
    votes.push_back(context_.cluster().is_root() && is_overdue() ? 1 : 0);
    votes.push_back(verify::wishes_for_gpu(context_, working_));
    return votes;
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (const auto findings = prover_->advance(sums)) {
      for (const Finding& finding : *findings) take(finding);
      ask();
    }
    is_timed_out_ = state_.open > 0 && sums[sums.size() - 2] > 0;
    if (state_.open > 0 && !is_timed_out_) {
      if (sums.back() > 0) context_.offer_gpu();
      return Next::go_on;
    }
    prover_->pause();
    ended_at_ = seconds();
    if (!general_.output.empty() && context_.cluster().is_root())
      store::write_file(general_.output, result().csv());
    if (pictures_ && context_.cluster().is_root()) draw(*pictures_);
    return Next::finish;
  }

  Document save(store::Writer& shard) override {
    state_.prover = prover_->save(shard);
    state_.due.assign(due_.begin(), due_.end());
    state_.seconds = ended_at_.value_or(seconds());
    return Document::of(state_);
  }

  [[nodiscard]] std::string phase() const override { return "search"; }

  [[nodiscard]] Progress progress() const override {
    const std::uint64_t boxes = state_.evaluated + prover_->evaluated();
    const std::string rows = fmt::format("{} of {} left, ", format_count(state_.open + due_.size()),
                                         counted(audit_.rows.size(), "row"));
    return {static_cast<double>(boxes), 0,
            (audit_.rows.empty() ? "" : rows) + format_count(boxes) + " boxes evaluated",
            static_cast<double>(boxes + state_.known.size() - due_.size())};
  }

  [[nodiscard]] Report report() const override { return report_of(result()); }

 private:
  [[nodiscard]] bool has_trees() const { return audit_.function->tree_function() != nullptr; }
  [[nodiscard]] double seconds() const { return earlier_seconds_ + since_launch_.seconds(); }
  [[nodiscard]] bool is_overdue() const {
    return general_.timeout && seconds() >= *general_.timeout;
  }

  [[nodiscard]] Instance instance(std::uint64_t row) const {
    const Knowledge& known = state_.known[row];
    Instance made = audit_.instance(row, known.reach, known.verdict.has_value());
    made.max_boxes = known.max_boxes;
    return made;
  }

  // The searches with the fewest boxes go first.
  void enqueue(std::uint64_t row, std::uint64_t max_boxes) {
    state_.known[row].max_boxes = max_boxes;
    due_.insert(std::ranges::upper_bound(
                    due_, max_boxes, {},
                    [&](std::uint64_t other) { return state_.known[other].max_boxes; }),
                row);
  }

  [[nodiscard]] std::filesystem::path picture_path(std::size_t row) const {
    return folder_ / fmt::format("row-{}.png", row + 1);
  }

  // An earlier picture of a row that now has no counterexample would mislead.
  void draw(const Pictures& pictures) const {
    for (std::size_t row = 0; row < state_.known.size(); ++row) {
      const std::vector<Row> found = rows_of(state_.known[row]);
      if (found.empty()) std::filesystem::remove(picture_path(row));
      if (!found.empty())
        store::write_file(picture_path(row), draw_png_(pictures.of(row, found[0])));
    }
  }

  void ask() {
    for (; !due_.empty() && prover_->has_room(); due_.pop_front(), ++state_.open)
      prover_->ask(due_.front(), instance(due_.front()));
    prover_->begin_round();
  }

  // The nearest point is found by bisection. Trees change only at thresholds, so whenever a half is
  // proved safe, the next search stops just short of the best point, which may well be the nearest.
  void take(const Finding& found) {
    Knowledge& known = state_.known[found.number];
    --state_.open;
    state_.evaluated += found.evaluated;
    if (!known.verdict && found.verdict == Verdict::unknown && found.evaluated >= known.max_boxes)
      return enqueue(found.number, known.max_boxes * more_boxes);
    known.verdict = known.verdict.value_or(found.verdict);
    known.digest = Digest().add(known.digest).add(found.digest).hex();
    if (found.verdict == Verdict::sat) known.rows.clear();
    for (const Row& row : found.rows) {
      auto& kept = known.rows.emplace_back();
      for (const double cell : row)
        kept.push_back(std::isnan(cell) ? std::nullopt : std::optional(cell));
    }
    if (audit_.kind != Kind::robust || known.verdict != Verdict::sat ||
        found.verdict == Verdict::unknown)
      return;
    if (found.verdict == Verdict::unsat) known.safe = known.reach;
    if (found.verdict == Verdict::sat) known.unsafe = audit_.distance(found.number, found.nearest);
    const double short_of =
        has_trees() ? known.unsafe * (1 - tree_precision) : known.unsafe - network_precision;
    // A point that is no nearer than the search reached is a rounding away from the row.
    const bool is_stuck = found.verdict == Verdict::sat && known.reach < 1 &&
                          known.unsafe > known.reach * (1 + tree_precision / 2);
    if (!seeks_nearest_ || known.safe >= short_of || is_stuck) return;
    known.reach =
        has_trees() && found.verdict == Verdict::unsat ? short_of : (known.safe + known.unsafe) / 2;
    enqueue(found.number, has_trees()                           ? UINT64_MAX
                          : audit_.columns.size() > many_inputs ? first_boxes + 1
                                                                : refining_boxes);
  }

  static std::vector<Row> rows_of(const Knowledge& known) {
    std::vector<Row> rows;
    for (const auto& kept : known.rows) {
      Row& row = rows.emplace_back();
      for (const std::optional<double>& cell : kept) row.push_back(cell.value_or(NAN));
    }
    return rows;
  }

  [[nodiscard]] double score_at(const Row& row) const {
    if (audit_.target().is_regression()) return audit_.predict({row}).values[0];
    Domain point;
    for (const double cell : row) point.push_back(Variable().fixed_at(cell));
    const auto outputs = outputs_at(*audit_.model->enclosure(point, in_order(row.size())), point);
    return midpoint(outputs[audit_.score]) -
           (audit_.score_minus < 0 ? 0 : midpoint(outputs[audit_.score_minus]));
  }

  [[nodiscard]] RowResult row_result(std::size_t number, Verdict verdict) const {
    RowResult own{number + 1, verdict,
                  prediction_cell(audit_.target(), audit_.predictions[number])};
    if (!audit_.labels.empty() && !std::isnan(audit_.labels[number]))
      own.is_correct = audit_.labels[number] == audit_.predictions[number];
    const std::vector<Row> found = rows_of(state_.known[number]);
    if (found.empty()) return own;
    own.witness.emplace(audit_, found);
    own.distance = {state_.known[number].safe * unit_, audit_.distance(number, found[0]) * unit_};
    for (std::size_t i = 0; i < found[0].size(); ++i) {
      if (found[0][i] != audit_.rows[number][i] && !std::isnan(found[0][i]))
        own.changed.push_back(audit_.columns[i].name);
    }
    return own;
  }

  // One counterexample refutes the claim, and it is proved only if every instance is.
  [[nodiscard]] AuditResult result() const {
    AuditResult made;
    made.claim = claim_of(audit_) + (general_.is_float32 ? ", in float32 too" : "");
    made.names = names_of(audit_.schema.features);
    made.verdict = Verdict::unsat;
    made.boxes_evaluated = state_.evaluated + prover_->evaluated();
    Digest digest;
    for (std::size_t number = 0; number < state_.known.size(); ++number) {
      const Verdict own = state_.known[number].verdict.value_or(is_timed_out_ ? Verdict::timed_out
                                                                              : Verdict::unknown);
      if (made.verdict != Verdict::sat && own != Verdict::unsat) made.verdict = own;
      digest.add(state_.known[number].digest);
      if (audit_.kind == Kind::robust) made.rows.push_back(row_result(number, own));
    }
    made.digest = digest.hex();
    if (const std::vector<Row> rows = rows_of(state_.known[0]);
        audit_.kind != Kind::robust && !rows.empty()) {
      made.witness.emplace(audit_, rows);
      if (audit_.compares_scores()) made.effect = score_at(rows.back()) - score_at(rows[0]);
    }
    return made;
  }

  Stopwatch since_launch_, working_;
  Context& context_;
  verify::VerifyParameters general_;
  bool seeks_nearest_;
  double unit_;  // of the distances that are reported
  Audit audit_;
  std::filesystem::path folder_;
  std::function<std::string(const Gallery&)> draw_png_;
  std::optional<Pictures> pictures_;
  std::unique_ptr<Prover> prover_;
  AuditState state_;
  std::deque<std::uint64_t> due_;
  double earlier_seconds_ = 0;
  bool is_timed_out_ = false;
  std::optional<double> ended_at_;
};

struct HasClaim {
  void fields(Archive& a) { is_so = a.has("claim"); }
  bool is_so = false;
};

}  // namespace

std::unique_ptr<Job> make_audit_job(Context& context, const verify::VerifyParameters& general,
                                    const AuditParameters& given, AuditSetup setup) {
  return std::make_unique<AuditJob>(context, general, given, std::move(setup));
}

bool is_audit_result(const Document& result) { return result.as<HasClaim>().is_so; }

}  // namespace tessera::prove::audit
