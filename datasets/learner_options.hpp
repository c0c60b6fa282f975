// What every learner takes: its rows, its file, and the rows that it is measured on.
#pragma once

#include "datasets/table.hpp"

namespace tessera::datasets {

// A learner's table, and its model's file.
Option training_rows_option();
Option model_file_option();
// For a scaling study: names each file of `data` so many times.
void repeat_files(Options& options, int factor);

std::vector<Option> test_options();
// Throws InputError if they do not fit together.
void check_test_options(const Options& options);

// For --from: a notice if rows are held out that that model may have trained on.
std::vector<std::string> holdout_notices(const Options& options, const std::string& model);

// Collective. Null if there is no --test. `training` has the columns that it must have.
std::unique_ptr<Table> open_tests(const Readers& readers, const Options& options,
                                  const Schema& training);

}  // namespace tessera::datasets
