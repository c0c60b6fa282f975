#include "prove/validity.hpp"
#include "formats/onnx/read.hpp"

#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/files.hpp"
#include "kernels/interval/elementary.hpp"
#include "prove/invert.hpp"
#include "prove/matching.hpp"
#include "prove/outputs.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

using kernels::point;

// What the inversion for one class has found.
struct ClassResult {
  void fields(Archive& a) {
    a("digest", digest)("share", share)("reached", reached)("boxes_evaluated", boxes_evaluated)(
        "e_net", e_net);
  }

  std::string digest;
  Range share;
  bool reached;
  std::uint64_t boxes_evaluated;
  double e_net;
};

struct JobState {
  void fields(Archive& a) { a("done", done)("inversion", inversion); }
  std::vector<ClassResult> done;
  Document inversion;
};

// A model, and the patterns as it has them.
class Candidate {
 public:
  Candidate(Context& context, const ValidityParameters& given, const NamedModel& named)
      : name(file_name_of(named.path)),
        model(named.model),
        choice_(given.columns),
        beta_(given.beta) {
    const std::string& path = named.path;
    const datasets::Readers readers = datasets::readers_of(context);
    const datasets::Table table(readers, given.files.back(), given.reading, &model->schema());
    table.require_labels();
    require_same_axes(*model, table);
    std::vector<std::string> notices = model->name_classes(readers, table);
    if (model->target().is_regression() || model->score_kind() != ScoreKind::probability)
      throw InputError(fmt::format(
          "{} gives {}, and validity is of a classifier whose outputs run from 0 to 1", path,
          model->target().is_regression()           ? "a number"
          : model->score_kind() == ScoreKind::votes ? "votes"
                                                    : "unbounded outputs"));
    facts_ = facts_in(table);
    columns_ = columns_under(nullptr);
    if (given.distribution.is_given()) measure.emplace(given.distribution, event(0));
    datasets::Truth truth_of(model->target(), table);
    const Enclosed level = point(1.0) - enclose_decimal(fmt::format("{}", beta_));
    table.read_all([&](const datasets::Batch& batch) {
      for (std::size_t row = 0; row < batch.rows; ++row)
        add(batch, row, truth_of(batch.labels[row], batch.places[row]), level);
    });
    if (patterns == 0)
      throw InputError(table.path() + " has no row with a label and all its numbers");
    if (patterns < table.rows())
      notices.push_back(fmt::format("{}: left out for a missing number or label: {}", table.path(),
                                    counted(table.rows() - patterns, "row")));
    for (const auto& more : {table.notices(), truth_of.notices()})
      notices.insert(notices.end(), more.begin(), more.end());
    context.notices(notices);
  }

  [[nodiscard]] int classes() const { return static_cast<int>(model->target().classes.size()); }

  [[nodiscard]] Problem problem(int number) const {
    return confidence_problem(model->enclosure(columns_, in_order(columns_.size())), columns_,
                              number, beta_);
  }

  [[nodiscard]] Event event(int number) const {
    const auto under = [this, number](const Part& part) {
      const Domain own = columns_under(part.distribution);
      return confidence_problem(model->enclosure(own, in_order(own.size())), own, number, beta_,
                                part);
    };
    return {under, [this] { return columns_; }, model->schema()};
  }

  // Each inner box's share, times its patterns of this class less those of others.
  [[nodiscard]] double local_score(const SearchParameters& search, int number) const {
    const std::vector<double> shares = inner_shares_at(problem(number), search, points_);
    double score = 0;
    for (std::size_t i = 0; i < shares.size(); ++i)
      score += labels_[i] == number ? shares[i] : -shares[i];
    return score;
  }

  std::string name;
  std::shared_ptr<Model> model;
  std::optional<Measure> measure;
  std::uint64_t patterns = 0;
  std::uint64_t surely_wrong = 0, maybe_wrong = 0;  // misclassified or unclassified

 private:
  [[nodiscard]] Domain columns_under(const Component* distribution) const {
    datasets::Schema schema = model->schema();
    return choose_columns(schema, facts_, choice_, Ranging::continuous, distribution);
  }

  // A pattern is right if its own class's output alone reaches the level.
  void add(const datasets::Batch& batch, std::size_t row, double label, Enclosed level) {
    Domain at = columns_;
    std::vector<double> free;
    bool within = true;
    for (std::size_t i = 0; i < at.size(); ++i) {
      const double cell = batch.cell(row, i);
      if (std::isnan(label) || !std::isfinite(cell)) return;
      within = within && at[i].lower.lo <= cell && cell <= at[i].upper.hi;
      if (!at[i].is_fixed()) free.push_back(cell);
      at[i].lower = at[i].upper = point(cell);
    }
    const std::vector<Enclosed> outputs =
        outputs_at(*readout_of(model->enclosure(at, in_order(at.size()))), at);
    bool surely = label < 0;
    bool maybe = label < 0;
    for (int number = 0; number < classes(); ++number) {
      const bool reaches = outputs[number].lo >= level.hi;
      const bool falls_short = outputs[number].hi < level.lo;
      surely = surely || (number == label ? falls_short : reaches);
      maybe = maybe || !(number == label ? reaches : falls_short);
    }
    ++patterns;
    surely_wrong += surely ? 1 : 0;
    maybe_wrong += maybe ? 1 : 0;
    if (!within) return;
    points_.insert(points_.end(), free.begin(), free.end());
    labels_.push_back(label);
  }

  ColumnChoice choice_;
  double beta_;
  Facts facts_;
  Domain columns_;
  std::vector<double> points_, labels_;  // of the patterns within the domain
};

std::vector<Candidate> load_candidates(Context& context, const ValidityParameters& given,
                                       const std::vector<NamedModel>& models) {
  const std::vector<std::string>& files = given.files;
  std::vector<Candidate> candidates;
  candidates.reserve(files.size());
  for (std::size_t i = 0; i + 1 < files.size(); ++i) {
    candidates.emplace_back(context, given, models[i]);
    datasets::Schema schema = candidates[0].model->schema();
    const std::size_t count = schema.features.size();
    if (match_columns(models[i], schema, files[0]).size() != count ||
        schema.features.size() != count)
      throw InputError(fmt::format(
          "{} and {} have different inputs; train both on the same columns", files[0], files[i]));
    static_cast<void>(candidates.back().problem(0));  // to refuse its domain now
  }
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const auto is_namesake = [&](const std::filesystem::path& file) {
      return file_name_of(file) == candidates[i].name;
    };
    if (std::ranges::count_if(files, is_namesake) > 1) candidates[i].name = files[i];
  }
  return candidates;
}

class ValidityJob final : public Job {
 public:
  ValidityJob(Context& context, const ValidityParameters& given,
              const std::vector<NamedModel>& models)
      : context_(context), given_(given), candidates_(load_candidates(context, given, models)) {
    for (const Candidate& candidate : candidates_) {
      for (int number = 0; number < candidate.classes(); ++number)
        tasks_.push_back({&candidate, number});
    }
    // Each task asks for a GPU if it is long, but many short ones are long too.
    if (tasks_.size() > 4) context.offer_gpu();
  }

  void start(const Document& record, Segments& segments, const Saved* saved) override {
    record_ = record;
    segments_ = &segments;
    if (saved == nullptr) return begin_task(nullptr);
    const auto state = saved->state.as<JobState>();
    done_ = state.done;
    store::expect(done_.size() <= tasks_.size());
    const Saved own{state.inversion, saved->shards, {}, saved->revision};
    begin_task(&own);
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }
  [[nodiscard]] bool is_interruptible() const override { return true; }

  void step() override {
    if (inversion_) inversion_->step();
  }

  std::vector<std::uint64_t> contribution() override {
    return inversion_ ? inversion_->contribution() : std::vector<std::uint64_t>{};
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (!inversion_) return Next::finish;
    if (const Next next = inversion_->on_reduced(sums); next != Next::finish) return next;
    const Task& task = tasks_[done_.size()];
    const InversionResult found = inversion_->result();
    done_.push_back({found.digest, found.share, found.reached, found.boxes_evaluated,
                     task.candidate->local_score(search_for(task), task.class_number)});
    begin_task(nullptr);
    return inversion_ ? Next::go_on : Next::finish;
  }

  Document save(store::Writer& shard) override {
    return Document::of(JobState{done_, inversion_ ? inversion_->save(shard) : Document()});
  }

  [[nodiscard]] std::string phase() const override { return "search"; }

  [[nodiscard]] Progress progress() const override {
    const auto finished = static_cast<double>(done_.size());
    if (!inversion_) return {finished, finished, "done"};
    const Progress own = inversion_->progress();
    const Task& task = tasks_[done_.size()];
    const double boxes = own.kept.value_or(own.done);
    return {finished + own.share(), static_cast<double>(tasks_.size()),
            fmt::format("{}, class {}: {}", task.candidate->name,
                        task.candidate->model->target().classes[task.class_number], own.text),
            finished + boxes / (boxes + 1e6)};
  }

  [[nodiscard]] Report report() const override {
    using Measures = ValidityResult::Measures;
    ValidityResult result;
    if (const auto& measure = candidates_[0].measure)
      result.distribution =
          measure->statement.empty()
              ? statement_of(candidates_[0].event(0).problem({measure->distribution.data()}).domain)
                    .statement
              : measure->statement;
    std::vector<Measures>& models = result.models;
    for (std::size_t first = 0; first < done_.size(); first += tasks_[first].candidate->classes()) {
      if (first + tasks_[first].candidate->classes() <= done_.size())
        models.push_back(measure(first));
    }
    const auto key = [&](const Measures& model) -> Enclosed {
      return given_.ranks_by_m_net ? model.m_net : model.g_net;
    };
    std::ranges::stable_sort(models, std::greater(),
                             [&](const Measures& model) { return midpoint(key(model)); });
    Digest digest;
    double gap = 0;
    for (std::size_t place = 0; place < models.size(); ++place) {
      Measures& model = models[place];
      model.rank = place + 1;
      digest.add<double>(std::array{model.g_net.lo, model.g_net.hi, model.e_net});
      gap = std::max(gap, kernels::sub_up(model.g_net.hi, model.g_net.lo));
      if (place > 0 && key(model).hi >= key(models[place - 1]).lo) result.is_ranking_proved = false;
    }
    for (const ClassResult& one : done_) {
      digest.add(one.digest);
      result.reached = result.reached && one.reached;
      result.boxes_evaluated += one.boxes_evaluated;
    }
    if (!inversion_) {
      result.digest = digest.hex();
      result.gap = gap;
    }
    return report_of(result);
  }

 private:
  struct Task {
    const Candidate* candidate;
    int class_number;
  };

  // The classes share the gap.
  [[nodiscard]] SearchParameters search_for(const Task& task) const {
    SearchParameters search = given_.search;
    search.gap = given_.gap * 0.9999 / task.candidate->classes();
    return search;
  }

  void begin_task(const Saved* saved) {
    inversion_.reset();
    if (done_.size() == tasks_.size()) return;
    const Task& task = tasks_[done_.size()];
    const std::optional<Measure>& measure = task.candidate->measure;
    inversion_ = measure ? make_probability_job(context_, search_for(task),
                                                task.candidate->event(task.class_number), *measure)
                         : make_inversion(context_, search_for(task),
                                          task.candidate->problem(task.class_number));
    inversion_->start(record_, *segments_, saved);
  }

  // Returns the measures of the model whose tasks begin at `first`.
  [[nodiscard]] ValidityResult::Measures measure(std::size_t first) const {
    const Candidate& candidate = *tasks_[first].candidate;
    ValidityResult::Measures model{candidate.name,
                                   static_cast<std::size_t>(&candidate - candidates_.data() + 1),
                                   candidate.patterns, candidate.maybe_wrong};
    Enclosed valid = point(0.0);
    for (int number = 0; number < candidate.classes(); ++number) {
      const ClassResult& one = done_[first + number];
      valid = valid + Enclosed(one.share);
      model.e_net += one.e_net;
      model.classes.push_back({candidate.model->target().classes[number], one.share});
    }
    const Enclosed g_net = valid - Enclosed{static_cast<double>(candidate.surely_wrong),
                                            static_cast<double>(candidate.maybe_wrong)} /
                                       point(static_cast<double>(candidate.patterns));
    model.g_net = range_of(g_net);
    model.m_net = range_of(g_net * kernels::tanh_at(model.e_net));
    return model;
  }

  Context& context_;
  ValidityParameters given_;
  std::vector<Candidate> candidates_;
  std::vector<Task> tasks_;
  std::vector<ClassResult> done_;  // the results of the tasks so far
  Document record_;
  Segments* segments_ = nullptr;
  std::unique_ptr<Inversion> inversion_;
};

}  // namespace

void ValidityParameters::declare(Declarer& d) {
  d.group("Problem");
  d("files", files, "MODEL... DATA",
    "One or more classifiers whose outputs lie from 0 to 1, followed by a table with labels. Its "
    "columns' ranges are the default domain.")
      .input()
      .linking(onnx_weight_files)
      .argument();
  d("beta", beta, "B",
    "A point is valid for a class where that class's output is at least 1 - B. It must be below "
    "0.5.")
      .fraction();
  d("gap", gap, "SHARE",
    "Stop when the bounds on G_net differ by at most this. G_net is the valid fraction of the "
    "domain, less the fraction of rows that are misclassified or unclassified.")
      .positive();
  d.choice("rank-by", ranks_by_m_net, {{"g_net", false}, {"m_net", true}},
           "The measure by which several models are ranked. M_net is G_net times tanh(E_net), "
           "where E_net rewards large valid boxes around rows of the right class.");
  columns.declare(d, false);
  distribution.declare(d, false);
  search.declare_limits(d);
  reading.declare(d);
}

Lines ValidityResult::describe() const {
  Lines lines;
  for (const std::string& line : distribution)
    lines.say(lines.all.empty() ? "distribution" : "", line);
  for (const Measures& model : models) {
    lines.say(models.size() > 1 ? fmt::format("rank {}", model.rank) : "model", model.name);
    lines.item("G_net", model.g_net.text(5));
    lines.item("E_net", fmt::format("{:.5g}", model.e_net));
    lines.item("M_net", model.m_net.text(5));
    for (const Class& one : model.classes)
      lines.item("class", fmt::format("{}: {} of the {}", one.name, one.share.text(5),
                                      distribution.empty() ? "domain" : "probability"));
    lines.item("patterns", fmt::format("{} of {} misclassified or unclassified",
                                       format_count(model.wrong), format_count(model.patterns)));
  }
  if (digest && !is_ranking_proved)
    lines.say("note", "some bounds overlap, so that order is not proved; lower --gap");
  if (digest && !reached) lines.say("note", "the gap was not reached; these are the best bounds");
  lines.say(digest ? "digest" : "validity", digest.value_or("under way"));
  return lines;
}

std::unique_ptr<Job> make_validity_job(Context& context, const ValidityParameters& given,
                                       const std::vector<NamedModel>& models) {
  return std::make_unique<ValidityJob>(context, given, models);
}

}  // namespace tessera::prove
