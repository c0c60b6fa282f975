#include "tree/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "datasets/target.hpp"

namespace tessera::tree {
namespace {

constexpr int default_batch_rows = 200000;
constexpr int deepest = 1000;
constexpr int streaming_depth = 10;
constexpr int most_rounds = 100000;
constexpr int default_centroids = 64;

std::vector<Option> options_of_a_tree() {
  using enum OptionType;
  std::vector<Option> options{
      positional("data", inputs, "DATA...",
                 "the training rows: files with the same columns, or - for a pipe"),
      datasets::model_file_option(),
      {"criterion", choice, "auto|gini|entropy|chi-square|variance",
       "auto is gini, or variance in regression", "auto"},
      {"max-depth", count, "N",
       "splits from the root to a leaf (default: as many as do best on rows kept out; 10 with "
       "streaming bins)"},
      {"max-leaves", count, "N", "keep to this many leaves, making the best splits first"},
      {"min-leaf", count, "ROWS", "that a leaf must have", "1"},
      {"min-gain", real, "X",
       "that a split must bring to the whole tree's impurity; or its chi-square", "0"},
      {"category-penalty", real, "X",
       "a split of many categories loses this many times what it could gain by chance; 0 for none",
       "1.5"},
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
       .fallback = "scatter",
       .defines_job = false},
      {.name = "scratch",
       .type = path,
       .value_name = "DIR",
       .help = "for rows that do not fit in --memory (default: TMPDIR)",
       .defines_job = false},
      datasets::task_option(),
  };
  options = joined({options, datasets::column_options(), datasets::format_options()});
  const std::vector<Option> tests = datasets::test_options();
  options.insert(options.begin() + 1, tests.begin(), tests.end());
  std::ranges::find(options, "holdout", &Option::name)->fallback = "0";
  return options;
}

std::vector<Option> forest_options() {
  using enum OptionType;
  return {{"trees", count, "N", "to grow", "100"},
          {"row-share", positive, "SHARE", "how often a tree takes each row, on average", "1"},
          {"column-share", text, "SHARE|sqrt",
           "of the columns, that each node draws to choose its split from (default: sqrt, or 1 in "
           "regression)"},
          {.name = "at-once",
           .type = count,
           .value_name = "N",
           .help = "trees to grow together, which does not change them (default: by the device and "
                   "the memory)",
           .defines_job = false}};
}

std::vector<Option> boost_options() {
  using enum OptionType;
  return {{"trees", count, "N", "rounds, each of one tree, or with softmax of one for each class",
           "100"},
          {"loss", choice, "auto|squared|logistic|softmax",
           "auto is squared in regression, logistic for two classes, and else softmax", "auto"},
          {"learning-rate", positive, "X", "the share of each tree's step that is taken", "0.1"},
          {"l2", real, "X", "is added to each leaf's Hessian", "1"},
          {"min-hessian", real, "X", "that a leaf must have", "0.001"},
          {"row-share", positive, "SHARE", "of the rows, that each round draws (default: 0.8)"},
          {"column-share", text, "SHARE|sqrt", "of the columns, that each tree draws", "1"},
          {"patience", count, "N",
           "stop after so many rounds without a better validation loss, and keep the best"},
          {"validation", share, "SHARE",
           "of the training rows, kept out for that loss (default: 0.15 with --patience)"}};
}

}  // namespace

std::vector<Option> train_options(Kind kind) {
  std::vector<Option> options = options_of_a_tree();
  if (kind == Kind::tree) return options;
  const bool boosts = kind == Kind::boost;
  const auto named = [&](const char* name) {
    return std::ranges::find(options, name, &Option::name);
  };
  for (const char* name : {"centroids", "batch-rows", "prune", "prune-share"})
    options.erase(named(name));
  named("data")->help = "the training rows: files with the same columns";
  *named("bins") = {"bins", OptionType::text, "N", "for each column", "255"};
  named("seed")->help = "of all that is drawn";
  named("max-depth")->help = "splits from the root to a leaf";
  named("max-depth")->fallback = boosts ? "6" : "30";
  if (boosts) {
    options.erase(named("criterion"));
    named("min-leaf")->fallback = "20";
    named("min-gain")->help = "that a split must bring: twice the fall in the summed loss";
  }
  const std::vector<Option> own = boosts ? boost_options() : forest_options();
  options.insert(named("max-depth"), own.begin(), own.end());
  return options;
}

Settings::Settings(const Options& options, Kind own_kind)
    : kind(own_kind),
      criterion(options.text_or("criterion", "auto")),
      loss(options.text_or("loss", "auto")),
      task(options.text("task")),
      max_depth(static_cast<int>(
          std::min<std::int64_t>(options.integer_or("max-depth", deepest), deepest + 1))),
      max_leaves(options.integer_or("max-leaves", 0)),
      min_leaf(options.integer("min-leaf")),
      min_gain(options.real("min-gain")),
      category_penalty(options.real("category-penalty")),
      batch_rows(options.integer_or("batch-rows", default_batch_rows)),
      streaming(options.text_or("bins") == "streaming"),
      scatters(options.text("merge") == "scatter"),
      holdout(options.real("holdout")),

      seed(options.integer("seed")),
      scratch(options.text_or("scratch")) {
  is_first_revision = options.is_first_revision();
  if (options.flag("prune")) tuning_share = options.real_or("prune-share", 0.2);
  if (task == "auto" && (criterion != "auto" || loss != "auto"))
    task = criterion == "variance" || loss == "squared" ? "regression" : "classification";
  for (const std::string& path : options.texts("data")) from_pipe = from_pipe || is_pipe(path);
  if (kind != Kind::tree) read_ensemble(options);
  if (from_pipe) {
    require(options.texts("data").size() == 1, "a pipe must be the only training data");
    require(streaming || !options.has("bins"),
            "a pipe is read only once, so it needs --bins streaming");
    require(holdout + tuning_share == 0,
            "a pipe is read only once, so no rows can be kept out of it; use --test, or save it to "
            "a file");
    streaming = true;
  }
  if (streaming && !options.has("max-depth")) max_depth = streaming_depth;
  chooses_size = kind == Kind::tree && !streaming && !options.has("max-depth") && max_leaves == 0 &&
                 !options.flag("prune");
  const std::int64_t size = !streaming ? parse_integer(options.text_or("bins", "255")).value_or(0)
                            : options.has("centroids") ? options.integer("centroids")
                                                       : default_centroids;
  require(size >= 2 && size <= kernel::most_bins, streaming ? "--centroids must be from 2 to 255"
                                                  : kind == Kind::tree
                                                      ? "--bins must be from 2 to 255, or streaming"
                                                      : "--bins must be from 2 to 255");
  bins = static_cast<int>(size);
  require(streaming || !options.has("centroids"), "--centroids needs --bins streaming");
  require(max_depth <= deepest, fmt::format("--max-depth must be at most {}", deepest));
  require(from_pipe || !options.has("batch-rows"),
          "--batch-rows is for a pipe; a file is learnt from whole");
  require(min_gain >= 0, "--min-gain must not be negative");
  require(category_penalty >= 0, "--category-penalty must not be negative");
  require(options.flag("prune") ? tuning_share > 0 : !options.has("prune-share"),
          "--prune-share needs --prune, and must be above 0");
  datasets::check_test_options(options);
  require(!options.has("labels") || options.texts("data").size() == 1,
          "--labels is for one file of images");
}

void Settings::read_ensemble(const Options& options) {
  require(!from_pipe,
          "a pipe is read only once, which only a lone tree can do with; save it to a file");
  require(!streaming, "--bins streaming is for a lone tree");
  require(options.integer("trees") <= most_rounds,
          "--trees must be at most " + format_count(most_rounds));
  rounds = static_cast<int>(options.integer("trees"));
  if (options.has("at-once"))
    at_once = static_cast<int>(std::min<std::int64_t>(options.integer("at-once"), 1024));
  row_share = options.real_or("row-share", 0.8);
  require(row_share <= 1, "--row-share must be at most 1");
  if (options.has("column-share")) {
    const std::string& typed = options.text("column-share");
    const double share = parse_real(typed).value_or(0);
    require(typed == "sqrt" || (share > 0 && share <= 1),
            "--column-share must be above 0 and at most 1, or sqrt");
    column_share = share;
  }
  if (kind != Kind::boost) return;
  learning_rate = options.real("learning-rate");
  l2 = options.real("l2");
  min_hessian = options.real("min-hessian");
  require(learning_rate <= 1, "--learning-rate must be at most 1");
  require(l2 >= 0 && min_hessian >= 0, "--l2 and --min-hessian must not be negative");
  require(loss == "auto" || (loss == "squared") == (task == "regression"),
          fmt::format("--loss {} is not for --task {}", loss, task));
  if (options.has("patience")) patience = options.integer("patience");
  tuning_share = options.has("validation") ? options.real("validation") : patience > 0 ? 0.15 : 0;
  require(patience == 0 || tuning_share > 0, "--patience needs a --validation share above 0");
}

int Settings::picks_among(std::size_t columns, bool regression) const {
  const double share = column_share.value_or(kind == Kind::forest && !regression ? 0 : 1);
  const auto all = static_cast<double>(columns);
  const double picks =
      std::max(share == 0 ? std::floor(std::sqrt(all)) : std::round(share * all), 1.0);
  return picks < all ? static_cast<int>(picks) : 0;
}

kernel::Criterion Settings::criterion_for(bool regression) const {
  if (kind == Kind::boost) return kernel::Criterion::newton;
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
