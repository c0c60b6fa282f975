#include "tree/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/files.hpp"
#include "core/text.hpp"
#include "datasets/target.hpp"
#include "datasets/test_rows.hpp"

namespace tessera::tree {
namespace {

constexpr int default_batch_rows = 200000;
constexpr int deepest = 1000;
constexpr int default_centroids = 64;

}  // namespace

std::vector<Option> train_options() {
  using enum OptionType;
  std::vector<Option> options{
      {.name = "data",
       .type = inputs,
       .value_name = "DATA...",
       .help = "the training rows: files with the same columns, or - for a pipe",
       .positional = true},
      datasets::model_file_option(),
      {"criterion", choice, "auto|gini|entropy|chi-square|variance",
       "auto is gini, or variance in regression", "auto"},
      {"max-depth", count, "N", "splits from the root to a leaf", "10"},
      {"max-leaves", count, "N", "keep to this many leaves, making the best splits first"},
      {"min-leaf", count, "ROWS", "that a leaf must have", "1"},
      {"min-gain", real, "X",
       "that a split must bring to the whole tree's impurity; or its chi-square", "0"},
      {"bins", text, "N|streaming",
       "for each column, fixed beforehand; or made for each node as rows go by (default: 255; from "
       "a pipe, streaming)"},
      {"centroids", count, "N",
       fmt::format("of each streaming histogram (default: {})", default_centroids)},
      {"batch-rows", count, "N",
       fmt::format("lines of a pipe to grow from at a time (default: {})", default_batch_rows)},
      {"weights", text, "COLUMN", "that holds each row's weight"},
      {"class-weights", text, "balanced|NAME=W,...", "weigh the classes; those not named weigh 1"},
      {"prune", flag, "",
       "cut the tree back to the size that does best on rows kept out of growing"},
      {"prune-share", share, "SHARE", "of the training rows, to keep out for that (default: 0.2)"},
      {"seed", whole, "N", "that chooses the rows kept out", "1"},
      {.name = "merge",
       .type = choice,
       .value_name = "master|scatter",
       .help = "merge and search histograms on rank 0, or some columns on each rank",
       .fallback = "master",
       .defines_job = false},
      {.name = "scratch",
       .type = path,
       .value_name = "DIR",
       .help = "for rows that do not fit in --memory (default: TMPDIR)",
       .defines_job = false},
      datasets::task_option(),
  };
  for (const auto& more : {datasets::column_options(), datasets::format_options()})
    options.insert(options.end(), more.begin(), more.end());
  const std::vector<Option> tests = datasets::test_options();
  options.insert(options.begin() + 1, tests.begin(), tests.end());
  std::ranges::find(options, "holdout", &Option::name)->fallback = "0";
  return options;
}

Settings::Settings(const Options& options)
    : criterion(options.text("criterion")),
      max_depth(
          static_cast<int>(std::min<std::int64_t>(options.integer("max-depth"), deepest + 1))),
      max_leaves(options.has("max-leaves") ? options.integer("max-leaves") : 0),
      min_leaf(options.integer("min-leaf")),
      min_gain(options.real("min-gain")),
      batch_rows(options.has("batch-rows") ? options.integer("batch-rows") : default_batch_rows),
      streaming(options.text_or("bins") == "streaming"),
      scatters(options.text("merge") == "scatter"),
      holdout(options.real("holdout")),
      prune_share(!options.flag("prune")       ? 0
                  : options.has("prune-share") ? options.real("prune-share")
                                               : 0.2),
      seed(options.integer("seed")),
      scratch(options.text_or("scratch")) {
  const auto require = [](bool holds, const std::string& message) {
    if (!holds) throw InputError(message);
  };
  for (const std::string& path : options.texts("data")) from_pipe = from_pipe || is_pipe(path);
  if (from_pipe) {
    require(options.texts("data").size() == 1, "a pipe must be the only training data");
    require(streaming || !options.has("bins"),
            "a pipe is read only once, so it needs --bins streaming");
    require(holdout + prune_share == 0,
            "a pipe is read only once, so no rows can be kept out of it; use --test, or save it to "
            "a file");
    streaming = true;
  }
  const std::int64_t size = !streaming ? parse_integer(options.text_or("bins", "255")).value_or(0)
                            : options.has("centroids") ? options.integer("centroids")
                                                       : default_centroids;
  require(size >= 2 && size <= kernel::most_bins,
          streaming ? "--centroids must be from 2 to 255"
                    : "--bins must be from 2 to 255, or streaming");
  bins = static_cast<int>(size);
  require(streaming || !options.has("centroids"), "--centroids needs --bins streaming");
  require(max_depth <= deepest, fmt::format("--max-depth must be at most {}", deepest));
  require(from_pipe || !options.has("batch-rows"),
          "--batch-rows is for a pipe; a file is learnt from whole");
  require(min_gain >= 0, "--min-gain must not be negative");
  require(options.flag("prune") ? prune_share > 0 : !options.has("prune-share"),
          "--prune-share needs --prune, and must be above 0");
  datasets::check_test_options(options);
  require(!options.has("labels") || options.texts("data").size() == 1,
          "--labels is for one file of images");
}

kernel::Criterion Settings::criterion_for(bool regression) const {
  if (criterion != "auto" && regression != (criterion == "variance")) {
    throw InputError(fmt::format("--criterion {} is not for {}; see --task", criterion,
                                 regression ? "regression" : "classification"));
  }
  using enum kernel::Criterion;
  return regression                  ? variance
         : criterion == "entropy"    ? entropy
         : criterion == "chi-square" ? chi_square
                                     : gini;
}

}  // namespace tessera::tree
