#include "learn/train_job.hpp"

#include "datasets/first_revision.hpp"
#include "jobs/record.hpp"

namespace tessera {
namespace {

class TrainJob final : public Job {
 public:
  TrainJob(Context& context, std::shared_ptr<const TrainParameters> parameters,
           std::unique_ptr<Learner> learner)
      : context_(context), parameters_(std::move(parameters)), learner_(std::move(learner)) {}

  void start(const Document& record, Segments& segments, const Saved* saved) override {
    record_ = record;
    learner_->start(saved, segments);
  }

  void end_early() override {
    if (!learner_->end_early()) throw no_model_yet();
  }

  void step() override {
    if (!learner_->is_trained()) return learner_->step();
    is_finished_ = learner_->finish({context_, parameters_->output, record_});
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (is_finished_) return Next::finish;
    if (!learner_->is_trained()) learner_->on_reduced(sums);
    return Next::go_on;
  }

  [[nodiscard]] bool in_lockstep() const override {
    return learner_->is_trained() || learner_->in_lockstep();
  }
  [[nodiscard]] Stage stage() const override {
    return learner_->is_restoring() ? Stage::restoring : Stage::working;
  }
  std::vector<std::uint64_t> contribution() override { return learner_->contribution(); }
  Document save(store::Writer& shard) override { return learner_->save(shard); }
  [[nodiscard]] std::string phase() const override { return learner_->phase(); }
  [[nodiscard]] Seconds timings() const override { return learner_->timings(); }
  [[nodiscard]] Progress progress() const override { return learner_->progress(); }
  [[nodiscard]] Report report() const override { return learner_->report(); }

 private:
  Context& context_;
  std::shared_ptr<const TrainParameters> parameters_;
  std::unique_ptr<Learner> learner_;
  Document record_;
  bool is_finished_ = false;
};

}  // namespace

void ModelWriter::write(store::Format format, const Document& result, const Body& body) const {
  if (!is_wanted() || !context_.cluster().is_root()) return;
  store::Writer file(path_, format, context_.device().threads);
  file.record("job", record_);
  file.record("result", result);
  body(file);
  file.commit();
}

std::unique_ptr<Job> make_train_job(Context& context,
                                    std::shared_ptr<const TrainParameters> parameters,
                                    std::unique_ptr<Learner> learner) {
  return std::make_unique<TrainJob>(context, std::move(parameters), std::move(learner));
}

void check_start_of_job(const Options& options, const TrainParameters& parameters,
                        store::Format format, bool reads_all) {
  require_kept_options(options, format);
  if (!reads_all) datasets::check_first_lines(parameters.paths(), parameters.table_reading());
}

// A pipe cannot be read twice, and a model that is trained further keeps its columns.
std::string reading_difference(Context& context, const TrainParameters& parameters) {
  if (!parameters.start_model.empty() ||
      !context.cluster().first_given(parameters.reads_pipe() ? "pipe" : "").empty())
    return {};
  return datasets::reading_difference(datasets::readers_of(context), parameters.paths(),
                                      parameters.table_reading());
}

}  // namespace tessera
