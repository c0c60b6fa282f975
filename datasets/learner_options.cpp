#include "datasets/learner_options.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include "store/damage.hpp"
#include "store/file.hpp"

namespace tessera::datasets {

Option training_rows_option() {
  return positional("data", OptionType::input, "DATA",
                    "the training rows: CSV, LIBSVM, IDX or HDF5");
}

Option model_file_option() {
  return {.name = "output",
          .type = OptionType::path,
          .value_name = "FILE",
          .help = "write the model here, as HDF5",
          .letter = 'o',
          .defines_job = false};
}

void repeat_files(Options& options, int factor) {
  const std::vector<std::string> files = options.texts("data");
  for (std::size_t i = files.size(); i < files.size() * factor; ++i)
    options.set("data", files[i % files.size()]);
}

std::vector<Option> test_options() {
  using enum OptionType;
  return {{"test", input, "FILE",
           "rows to measure the accuracy on; nothing is learnt or chosen from them"},
          {"test-labels", input, "FILE", "as --labels, for --test"},
          {"holdout", share, "SHARE",
           "keep this share of the rows, chosen by the seed, to measure on"}};
}

void check_test_options(const Options& options) {
  if (options.has("test-labels") && !options.has("test"))
    throw InputError("--test-labels needs --test FILE");
}

std::vector<std::string> holdout_notices(const Options& options, const std::string& model) {
  const double holdout = options.real_or("holdout", 0);
  if (holdout == 0) return {};
  const auto [seed, share] = store::undamaged(model, [&] {
    const Json before = store::Reader(model).record("job").at("options");
    return std::pair{before.value("seed", std::int64_t{1}), before.value("holdout", 0.0)};
  });
  if (options.integer("seed") == seed && holdout <= share) return {};
  return {fmt::format(
      "other rows are held out than before, so the model may have been trained on some of them; "
      "it had --seed {} and --holdout {}",
      seed, share)};
}

// The label is found as the training file had it, by its name or its place.
std::unique_ptr<Table> open_tests(const Readers& readers, const Options& options,
                                  const Schema& training) {
  if (!options.has("test")) return nullptr;
  Reading reading(options);
  reading.label.clear();
  reading.weights.clear();
  reading.labels_file = options.text_or("test-labels");
  auto tests = std::make_unique<Table>(readers, options.text("test"), reading, &training);
  tests->require_labels();
  return tests;
}

}  // namespace tessera::datasets
