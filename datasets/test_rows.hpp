// The rows that a learner is measured on: --test, --test-labels and --holdout.
#pragma once

#include "datasets/table.hpp"

namespace tessera::datasets {

std::vector<Option> test_options();
// Throws InputError if they do not fit together.
void check_test_options(const Options& options);

// Collective. Null if there is no --test. `training` has the columns that it must have.
std::unique_ptr<Table> open_tests(const Readers& readers, const Options& options,
                                  const Schema& training);

}  // namespace tessera::datasets
