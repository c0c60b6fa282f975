// The one job that trains any learner, and what a learner registers.
#pragma once

#include "jobs/kind.hpp"
#include "jobs/trial_pool.hpp"
#include "learn/learner.hpp"
#include "learn/parameters.hpp"

namespace tessera {

class Memory;
class Model;

std::unique_ptr<Job> make_train_job(Context& context,
                                    std::shared_ptr<const TrainParameters> parameters,
                                    std::unique_ptr<Learner> learner);

// Makes the job that trains one model with these parameters, which it completes.
template <class Parameters>
using MakeTrial = std::unique_ptr<Job> (*)(Context& context,
                                           const std::shared_ptr<Parameters>& parameters);

template <class Own, class Parameters>
std::unique_ptr<Job> train_one(Context& context, const std::shared_ptr<Parameters>& parameters) {
  return make_train_job(context, parameters, std::make_unique<Own>(context, *parameters));
}

struct LearnerKind {
  using LoadModel = std::unique_ptr<Model>(const std::filesystem::path& path,
                                           const kernels::Device& device);
  using OpenMemory = std::unique_ptr<Memory>(const std::filesystem::path& path);

  JobKind job;
  store::Format format{};  // The format of its model's file.
  // One of these opens that file, and throws InputError. `device` must outlast the model.
  LoadModel* load_model = nullptr;
  OpenMemory* open_memory = nullptr;
  // It is `job.make`, for a job that may be a trial of a sweep.
  std::unique_ptr<Job> (*make)(Context&, Options&, const std::optional<TrialRows>& trial) = nullptr;
};

// Throws InputError if the parameters or the first lines of the table are wrong.
void check_start_of_job(const Options& options, const TrainParameters& parameters,
                        store::Format format, bool reads_all);
// Collective. It implements JobKind::rereading for all learners.
std::string reading_difference(Context& context, const TrainParameters& parameters);

// `Own` is a Learner with the types `Parameters` and `Result` (see `job_kind`), the `format` of its
// file, and a static `check(context, parameters)` that reads its data as its constructor would. A
// `check` that also takes a JobCheck decides for itself whether to read. Parameters that ask
// for several models have `is_list()`, and their job comes from a static `make_list`.
template <class Own>
LearnerKind learner_kind(const CommandHelp& help, Scaling scaling,
                         LearnerKind::LoadModel* load = nullptr,
                         LearnerKind::OpenMemory* open = nullptr) {
  using Parameters = typename Own::Parameters;
  JobKind job = job_kind<Parameters, typename Own::Result>(help, std::move(scaling));
  const auto make = [](Context& context, Options& options, const std::optional<TrialRows>& trial) {
    const auto parameters = std::make_shared<Parameters>(options.bind<Parameters>());
    parameters->trial = trial;
    parameters->check();
    check_start_of_job(options, *parameters, Own::format, true);
    std::unique_ptr<Job> made;
    if constexpr (requires { parameters->is_list(); }) {
      if (parameters->is_list()) made = Own::make_list(context, *parameters);
    }
    if (!made) made = train_one<Own>(context, parameters);
    options.update(*parameters);
    return made;
  };
  job.make = [make](Context& context, Options& options) { return make(context, options, {}); };
  job.check = [](Context& context, const Options& options, JobCheck how) {
    const auto parameters = options.bind<Parameters>();
    parameters.check();
    check_start_of_job(options, parameters, Own::format, how.reads_all);
    if constexpr (requires { Own::check(context, parameters, how); }) {
      Own::check(context, parameters, how);
    } else if (how.reads_all) {
      Own::check(context, parameters);
    }
  };
  job.rereading = [](Context& context, const Options& options) {
    return reading_difference(context, options.bind<Parameters>());
  };

  return {std::move(job), Own::format, load, open, make};
}

}  // namespace tessera
