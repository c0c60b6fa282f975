// `tessera validity`: Adam and others' measures of a classifier's domain of validity, as Nasiotis
// gives them in "Accelerating SIVIA (Set Inversion via Interval Analysis)". The job is one set
// inversion for each class of each model.
#include <fmt/core.h>

#include "api/columns.hpp"
#include "api/models.hpp"
#include "api/proofs.hpp"
#include "core/digest.hpp"
#include "kernels/interval/elementary.hpp"
#include "sivia/invert.hpp"
#include "sivia/outputs.hpp"
#include "sivia/result.hpp"
#include "sivia/settings.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

using kernels::point;

Json ends_of(Enclosed x) { return {{"lower", x.lo + 0.0}, {"upper", x.hi + 0.0}}; }
Enclosed from_ends(const Json& ends) { return {ends.at("lower"), ends.at("upper")}; }

// A model, and the patterns as it has them.
class Candidate {
 public:
  Candidate(Context& context, const Options& options, const std::string& path)
      : name(std::filesystem::path(path).filename()),
        model(load_model(path, plain_device())),
        level_(fmt::format("1 - {}", options.real("beta"))) {
    const datasets::Readers readers = datasets::readers_of(context);
    const datasets::Table table(readers, options.texts("files").back(), datasets::Reading(options),
                                &model->schema());
    table.require_labels();
    std::vector<std::string> notices = model->name_classes(readers, table);
    if (model->target().is_regression() || model->score_name() != "probability")
      throw InputError(fmt::format(
          "{} gives {}, and validity is of a classifier whose outputs run from 0 to 1", path,
          model->target().is_regression()  ? "a number"
          : model->score_name() == "votes" ? "votes"
                                           : "unbounded outputs"));
    columns_ = choose_columns(model->schema(), ranges_of(readers, table), options);
    datasets::Truth truth_of(model->target(), table);
    const Enclosed level = point(1.0) - enclose_decimal(fmt::format("{}", options.real("beta")));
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

  [[nodiscard]] sivia::Problem problem(int number) const {
    return sivia::model_problem(model->enclosure(columns_), columns_, std::nullopt,
                                {fmt::format("y{} >= {}", number, level_)});
  }

  // Each inner box's share, times its patterns of this class less those of others.
  [[nodiscard]] double local_score(const sivia::Inversion& inversion, int number) const {
    const std::vector<double> shares = inversion.inner_shares_at(points_);
    double score = 0;
    for (std::size_t i = 0; i < shares.size(); ++i)
      score += labels_[i] == number ? shares[i] : -shares[i];
    return score;
  }

  std::string name;
  std::unique_ptr<Model> model;
  std::uint64_t patterns = 0;
  std::uint64_t surely_wrong = 0, maybe_wrong = 0;  // misclassified or unclassified

 private:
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
        sivia::outputs_at(*sivia::readout_of(model->enclosure(at)), at);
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

  std::string level_;
  Domain columns_;
  std::vector<double> points_, labels_;  // of the patterns within the domain
};

std::vector<Candidate> load_candidates(Context& context, const Options& options) {
  const std::vector<std::string> files = options.texts("files");
  if (files.size() < 2)
    throw InputError(
        "give one or more models and then the table, as in: tessera validity net.h5 rows.csv");
  if (options.real("beta") >= 0.5)
    throw InputError("--beta must be below 0.5, or any point could be valid for several classes");
  std::vector<Candidate> candidates;
  candidates.reserve(files.size());
  for (std::size_t i = 0; i + 1 < files.size(); ++i) {
    const Candidate& last = candidates.emplace_back(context, options, files[i]);
    const datasets::Schema& schema = candidates[0].model->schema();
    columns_for(*last.model, files[i], candidates[0].problem(0).inputs, schema, files[0]);
  }
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const auto is_namesake = [&](const std::filesystem::path& file) {
      return file.filename() == candidates[i].name;
    };
    if (std::ranges::count_if(files, is_namesake) > 1) candidates[i].name = files[i];
  }
  return candidates;
}

void describe_result(const Json& result, Report& report) {
  for (const Json& model : result.at("models")) {
    const bool several = result.at("models").size() > 1;
    report.say(several ? fmt::format("rank {}", model.at("rank").get<int>()) : "model",
               model.at("model"));
    report.say("  G_net", sivia::bracket(model.at("g_net"), 5));
    report.say("  E_net", fmt::format("{:.5g}", model.at("e_net").get<double>()));
    report.say("  M_net", sivia::bracket(model.at("m_net"), 5));
    for (const Json& one : model.at("classes"))
      report.say("  class", fmt::format("{}: {} of the domain", one.at("class").get<std::string>(),
                                        sivia::bracket(one.at("share"), 5)));
    report.say("  patterns",
               fmt::format("{} of {} misclassified or unclassified",
                           format_count(model.at("wrong")), format_count(model.at("patterns"))));
  }
  if (result.at("digest").is_null()) return report.say("validity", "under way");
  if (!result.at("ranking_proved"))
    report.say("note", "some bounds overlap, so that order is not proved; lower --gap");
  if (!result.at("reached"))
    report.say("note", "the gap was not reached; these are the best bounds");
  report.say("digest", result.at("digest"));
}

class ValidityJob final : public Job {
 public:
  ValidityJob(Context& context, const Options& options)
      : context_(context), options_(options), candidates_(load_candidates(context, options)) {
    for (const Candidate& candidate : candidates_) {
      for (int number = 0; number < candidate.classes(); ++number)
        tasks_.emplace_back(&candidate, number);
    }
    // Each task asks for a GPU if it is long, but many short ones are long too.
    if (tasks_.size() > 4) context.offer_gpu();
  }

  void start(const Json& record, Segments& segments, const Saved* saved) override {
    record_ = record;
    segments_ = &segments;
    if (saved == nullptr) return begin_task(nullptr);
    done_ = saved->state.at("done");
    store::expect(done_.size() <= tasks_.size());
    const Saved own{saved->state.at("inversion"), saved->shards, {}, saved->revision};
    begin_task(&own);
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }

  void step() override {
    if (inversion_) inversion_->step();
  }

  std::vector<std::uint64_t> ballot() override {
    return inversion_ ? inversion_->ballot() : std::vector<std::uint64_t>{};
  }

  Next agree(std::span<const std::uint64_t> sums) override {
    if (!inversion_) return Next::finish;
    if (const Next next = inversion_->agree(sums); next != Next::finish) return next;
    const Task& task = tasks_[done_.size()];
    Json found = inversion_->report().values;
    found["e_net"] = task.first->local_score(*inversion_, task.second);
    done_.push_back(found);
    begin_task(nullptr);
    return inversion_ ? Next::go_on : Next::finish;
  }

  Json save(store::Writer& shard) override {
    return {{"done", done_}, {"inversion", inversion_ ? inversion_->save(shard) : Json()}};
  }

  [[nodiscard]] std::string phase() const override { return "search"; }

  [[nodiscard]] Progress progress() const override {
    const auto finished = static_cast<double>(done_.size());
    if (!inversion_) return {finished, finished, "done"};
    const Progress own = inversion_->progress();
    const Task& task = tasks_[done_.size()];
    const double boxes = own.kept.value_or(own.done);
    return {finished + own.share(), static_cast<double>(tasks_.size()),
            fmt::format("{}, class {}: {}", task.first->name,
                        task.first->model->target().classes[task.second], own.text),
            finished + boxes / (boxes + 1e6)};
  }

  [[nodiscard]] Report report() const override {
    std::vector<Json> models;
    for (std::size_t first = 0; first < done_.size(); first += tasks_[first].first->classes()) {
      if (first + tasks_[first].first->classes() <= done_.size()) models.push_back(measure(first));
    }
    const std::string& key = options_.text("rank-by");
    std::ranges::stable_sort(models, std::greater(),
                             [&](const Json& model) { return midpoint(from_ends(model.at(key))); });
    Report report{
        {{"digest", nullptr}, {"reached", true}, {"ranking_proved", true}, {"boxes_evaluated", 0}},
        {}};
    Json& values = report.values;
    Digest digest;
    double gap = 0;
    for (std::size_t place = 0; place < models.size(); ++place) {
      models[place]["rank"] = place + 1;
      const Enclosed g_net = from_ends(models[place]["g_net"]);
      digest.add<double>(std::array{g_net.lo, g_net.hi, models[place]["e_net"].get<double>()});
      gap = std::max(gap, kernels::sub_up(g_net.hi, g_net.lo));
      if (place > 0 && from_ends(models[place][key]).hi >= from_ends(models[place - 1][key]).lo)
        values["ranking_proved"] = false;
    }
    for (const Json& one : done_) {
      digest.add(one.at("digest").get<std::string>());
      if (!one.at("reached")) values["reached"] = false;
      values["boxes_evaluated"] = values["boxes_evaluated"].get<std::uint64_t>() +
                                  one.at("boxes_evaluated").get<std::uint64_t>();
    }
    if (!inversion_) values.update({{"digest", digest.hex()}, {"gap", gap}});
    values["models"] = models;
    describe_result(values, report);
    return report;
  }

 private:
  using Task = std::pair<const Candidate*, int>;  // with a class

  // The classes share the gap.
  void begin_task(const Saved* saved) {
    inversion_.reset();
    if (done_.size() == tasks_.size()) return;
    const Task& task = tasks_[done_.size()];
    Options search = options_.only(sivia::search_options());
    search.set("gap", fmt::format("{}", options_.real("gap") * 0.9999 / task.first->classes()));
    inversion_ = sivia::make_inversion(context_, search, task.first->problem(task.second));
    inversion_->start(record_, *segments_, saved);
  }

  // Of the model whose tasks begin there.
  [[nodiscard]] Json measure(std::size_t first) const {
    const Candidate& candidate = *tasks_[first].first;
    Json model{{"model", candidate.name},
               {"position", &candidate - candidates_.data() + 1},
               {"patterns", candidate.patterns},
               {"wrong", candidate.maybe_wrong}};
    Enclosed valid = point(0.0);
    double e_net = 0;
    for (int number = 0; number < candidate.classes(); ++number) {
      const Json& one = done_[first + number];
      valid = valid + from_ends(one.at("share"));
      e_net += one.at("e_net").get<double>();
      model["classes"].push_back(
          {{"class", candidate.model->target().classes[number]}, {"share", one["share"]}});
    }
    const Enclosed g_net = valid - Enclosed{static_cast<double>(candidate.surely_wrong),
                                            static_cast<double>(candidate.maybe_wrong)} /
                                       point(static_cast<double>(candidate.patterns));
    model.update({{"g_net", ends_of(g_net)},
                  {"e_net", e_net},
                  {"m_net", ends_of(g_net * kernels::tanh_at(e_net))}});
    return model;
  }

  Context& context_;
  Options options_;
  std::vector<Candidate> candidates_;
  std::vector<Task> tasks_;
  Json done_ = Json::array();  // the results of the tasks so far
  Json record_;
  Segments* segments_ = nullptr;
  std::unique_ptr<sivia::Inversion> inversion_;
};

std::vector<Option> validity_options() {
  using enum OptionType;
  std::vector<Option> search = sivia::search_options();
  std::erase_if(search, [](const Option& option) {
    return option.name != "patience" && option.name != "precision" && option.name != "max-depth";
  });
  return joined(
      {{positional("files", inputs, "MODEL... DATA", "classifiers, and then the labelled table"),
        {"beta", share, "B", "a class is valid where its output is at least 1 - B", "0.2"},
        {"gap", positive, "SHARE", "the width that G_net's bounds may have", "0.01"},
        {"rank-by", choice, "g_net|m_net", "the measure that orders several models", "g_net"},
        {"domain", text, "[NAME=]LO:HI[,...]",
         "in the table's units (default: each column's range in it)"}},
       column_choices(false),
       search,
       datasets::format_options()});
}

}  // namespace

JobKind validity_kind() {
  return {"validity",
          "Prove on how much of its domain a classifier is confident, and rank several",
          "tessera validity net.h5 patients.csv --beta 0.2",
          validity_options,
          [](Context& context, const Options& options) -> std::unique_ptr<Job> {
            return std::make_unique<ValidityJob>(context, options);
          },
          describe_result,
          [](Context& context, const Options& options, bool reads_all) {
            if (reads_all) load_candidates(context, options);
          },
          {{"setup", "search"},
           "the boxes, by a tighter gap",
           [](Options& options, int factor) {
             options.set("gap", fmt::format("{}", options.real("gap") / std::sqrt(factor)));
           },
           [](const Json& result) { return Scaling::Work{result.at("boxes_evaluated")}; }}};
}

}  // namespace tessera
