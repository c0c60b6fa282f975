// How a sweep trains and judges a supervised learner: on folds, by a metric.
#pragma once

#include "jobs/sweep.hpp"
#include "learn/train_job.hpp"

namespace tessera {

// Whether a learner has labels to be scored on.
bool is_supervised(const LearnerKind& learner);

std::vector<Option> cross_validation_options();
// `options` are all of the sweep's, and `learner` must outlast it. Throws InputError.
std::unique_ptr<SweepSubject> cross_validation(const LearnerKind& learner, const Options& options);

}  // namespace tessera
