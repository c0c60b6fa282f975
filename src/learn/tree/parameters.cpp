#include "learn/tree/parameters.hpp"

#include <fmt/core.h>
#include <cmath>
#include "core/require.hpp"
#include "core/text.hpp"

namespace tessera::tree {
namespace {

constexpr int deepest = 1000, streaming_depth = 10, default_centroids = 64;

}  // namespace

Bins Bins::parse(const std::string& text) {
  const std::int64_t count = parse_integer(text).value_or(0);
  require(text == "streaming" || (count >= 2 && count <= kernel::max_bins),
          "--bins must be from 2 to 255, or streaming for a single tree");
  return {static_cast<int>(count)};
}

ColumnShare ColumnShare::parse(const std::string& text) {
  const double share = parse_real(text).value_or(0);
  require(text == "sqrt" || (share > 0 && share <= 1),
          "--column-share must be above 0 and at most 1, or sqrt");
  return {share};
}

std::string ColumnShare::text() const { return share == 0 ? "sqrt" : fmt::format("{}", share); }

Parameters::Parameters(Kind own) : kind(own) {
  holdout = 0;
  if (kind == Kind::tree) return;
  bins = Bins{};
  max_depth = kind == Kind::boost ? 6 : 30;
  if (kind == Kind::forest) {
    row_share = 1;
  } else {
    min_leaf = 20;
    column_share = ColumnShare{};
  }
}

void Parameters::declare(Declarer& d) {
  const bool is_single = kind == Kind::tree;
  declare_files(d, is_single ? Files::several_or_pipe : Files::several);
  if (!is_single) declare_ensemble(d);
  declare_growth(d);
  d.group("Monotone constraints");
  d("increasing", increasing, "COLUMN",
    "Make sure that raising only this column never lowers the prediction, or the probability of "
    "the second of two classes (XGBoost's monotone_constraints). Columns go by name or number, and "
    "are separated by commas. It may be repeated.");
  d("decreasing", decreasing, "COLUMN",
    "Make sure that raising only this column never raises the prediction, or the probability of "
    "the second of two classes. It may be repeated.");
  validation.declare_rows(d);
  if (kind == Kind::boost)
    validation.declare_stopping(
        d,
        "Stop after this many rounds without a better --metric, and keep the best round (XGBoost's "
        "early_stopping_rounds). By default all rounds are run.",
        "What is measured on the validation rows after each round. With auto it is the loss.");
  validation.declare_threshold(d);
  declare_evaluation(d);
  declare_task(d);
  declare_weights(d);
  declare_reading(d);
  if (is_single)
    declare_batch_rows(d,
                       "Number of lines to read from a pipe at a time. The tree grows further from "
                       "each batch. The default is 200,000.");
  d.group("Resources");
  d.choice("merge", scatters, {{"master", false}, {"scatter", true}},
           "With master, rank 0 sums all the histograms and finds the splits. With scatter, each "
           "rank does so for its own share of the columns. The trees are the same.")
      .may_change();
  d("scratch", scratch, "DIR",
    "The folder for out-of-core training, which takes the rows that do not fit in --memory. The "
    "default is $TMPDIR.")
      .as(OptionType::path)
      .may_change();
  if (kind == Kind::forest)
    d("at-once", at_once, "N",
      "Number of a forest's trees to grow at the same time, which does not change them. The "
      "default depends "
      "on the device and the memory.")
        .may_change();
}

void Parameters::declare_ensemble(Declarer& d) {
  const bool boosts = kind == Kind::boost;
  d.group(boosts ? "Boosting" : "Forest");
  d("trees", trees, "N",
    boosts ? "Number of boosting rounds. Each adds one tree, or with softmax one for each class."
           : "Number of trees.")
      .at_most(100000);
  if (boosts) {
    d("learning-rate", learning_rate, "X",
      "The shrinkage that is applied to each tree's leaf values (XGBoost's eta).")
        .positive()
        .at_most(1);
    d.choice(
        "loss", loss,
        {{"auto", {}},
         {"squared", Loss::squared},
         {"logistic", Loss::logistic},
         {"softmax", Loss::softmax},
         {"quantile", Loss::quantile},
         {"poisson", Loss::poisson}},
        "The objective. With auto it is squared error in regression, logistic for two "
        "classes, and softmax for more. With quantile it is the pinball loss, and with poisson "
        "the Poisson deviance, for counts and other labels that are not negative.");
    d("quantile", quantile, "Q",
      "The quantile that --loss quantile predicts, above 0 and below 1 (LightGBM's alpha). The "
      "default is 0.5, the median.");
    d("l2", l2, "X", "L2 regularisation of the leaf values (XGBoost's lambda).").at_least(0);
    d("min-hessian", min_hessian, "X",
      "Minimum sum of Hessians in a leaf (XGBoost's min_child_weight).")
        .at_least(0);
  }
  d("row-share", row_share, "SHARE",
    boosts ? "Fraction of the rows that is sampled in each round (XGBoost's subsample). The "
             "default is 0.8."
           : "Expected size of each tree's bootstrap sample, as a fraction of the rows "
             "(scikit-learn's max_samples).")
      .positive()
      .at_most(1);
  d("column-share", column_share, "SHARE|sqrt",
    boosts ? "Fraction of the columns that is sampled for each tree (XGBoost's colsample_bytree), "
             "or sqrt for the square root of their number."
           : "Fraction of the columns that each split chooses from (scikit-learn's max_features). "
             "The default is sqrt, the square root of their number, or 1 in regression.");
}

void Parameters::declare_growth(Declarer& d) {
  using enum kernel::Criterion;
  const bool is_single = kind == Kind::tree;
  d.group("Tree growth");
  d("max-depth", max_depth, "N",
    is_single
        ? "Maximum depth of the tree. By default it is grown in full and pruned to the size that "
          "did best on a quarter of the rows in a trial; with streaming bins the default is 10."
        : "Maximum depth of a tree.")
      .at_most(deepest);
  d("max-leaves", max_leaves, "N",
    "Maximum number of leaves in a tree. The splits with the most gain are then made first.");
  d("min-leaf", min_leaf, "ROWS",
    is_single ? "Minimum number of rows in a leaf. Without --max-depth or --max-leaves, a value of "
                "1 is raised by one for every 100,000 rows."
              : "Minimum number of rows in a leaf.");
  d("min-gain", min_gain, "X",
    kind == Kind::boost
        ? "Minimum gain of a split, which is twice the fall in the summed loss (XGBoost's gamma)."
        : "Minimum fall in the whole tree's impurity that a split must bring (scikit-learn's "
          "min_impurity_decrease). With --criterion chi-square, it is the split's minimum "
          "statistic.")
      .at_least(0);
  if (kind != Kind::boost)
    d.choice(
        "criterion", criterion,
        {{"auto", {}},
         {"gini", gini},
         {"entropy", entropy},
         {"chi-square", chi_square},
         {"variance", variance}},
        "The measure by which splits are chosen. With auto it is gini, or variance in regression.");
  d("category-penalty", category_penalty, "X",
    "Strength of the penalty on splits that group several categories, which guards against "
    "overfitting. 0 turns it off.")
      .at_least(0);
  d("bins", bins, is_single ? "N|streaming" : "N",
    is_single
        ? "Number of histogram bins for each column, from 2 to 255, or streaming for histograms "
          "that each node builds as the rows go by. The default is 255, or streaming for a pipe."
        : "Number of histogram bins for each column, from 2 to 255 (XGBoost's max_bin).");
  if (is_single) {
    d("centroids", centroids, "N",
      "Number of centroids in each streaming histogram. The default is 64.")
        .range(2, kernel::max_bins);
    d.flag("prune", prunes,
           "Apply cost-complexity pruning, to the size that does best on the validation rows, or "
           "else on rows that it sets aside.");
    d("prune-share", prune_share, "SHARE",
      "Fraction of the training rows that --prune sets aside. The default is 0.2.")
        .fraction();
  }
  declare_seed(
      d, is_single ? "Random seed, which chooses the rows that are set aside." : "Random seed.");
}

void Parameters::check() const {
  TrainParameters::check();
  const bool from_pipe = reads_pipe();
  if (kind != Kind::tree) {
    require(!from_pipe,
            "a pipe is read only once, which only a lone tree can do with; save it to a file");
    require(!is_streaming(), "--bins streaming is for a lone tree");
  }
  const bool is_regression = task == datasets::Task::regression;
  if (loss && task && TreeEnsemble::is_for_regression(*loss) != is_regression)
    throw InputError(fmt::format("--loss {} is not for --task {}",
                                 loss_names.at(static_cast<std::size_t>(*loss)),
                                 is_regression ? "regression" : "classification"));
  require(!quantile || loss == Loss::quantile, "--quantile needs --loss quantile");
  require(!quantile || (quantile > 0 && quantile < 1), "--quantile must be above 0 and below 1");
  require(!is_constrained() || !is_streaming(),
          "--increasing and --decreasing need exact histograms, so they go with neither a pipe nor "
          "--bins streaming");
  require(!is_constrained() || loss != Loss::softmax,
          "--increasing and --decreasing do not go with --loss softmax; for two classes, use "
          "--loss logistic");
  require(!from_pipe || is_streaming(), "a pipe is read only once, so it needs --bins streaming");
  require(!from_pipe || (holdout == 0 && !prunes),
          "a pipe is read only once, so no rows can be kept out of it; use --test, or save it to a "
          "file");
  require(is_streaming() || !centroids, "--centroids needs --bins streaming");
  require(from_pipe || !batch_rows, "--batch-rows is for a pipe; a file is learnt from whole");
  require(!prune_share || !validation.has_rows(),
          "--prune takes the validation rows where there are any, so it needs no --prune-share");
  require(!prune_share || (prunes && prune_share > 0),
          "--prune-share needs --prune, and must be above 0");
}

Settings::Settings(const Parameters& parameters)
    : given(parameters),
      bins(streaming ? given.centroids.value_or(default_centroids)
                     : given.bins.value_or(Bins{}).count),
      max_depth(given.max_depth.value_or(streaming ? streaming_depth : deepest)),
      chooses_size(kind == Kind::tree && !streaming && !given.max_depth && !given.max_leaves &&
                   !given.prunes),
      tuning_share(given.prunes && !given.validation.has_rows() ? given.prune_share.value_or(0.2)
                                                                : 0) {
  if (!task && (given.criterion || given.loss))
    task = given.criterion == kernel::Criterion::variance ||
                   TreeEnsemble::is_for_regression(given.loss.value_or(Loss::none))
               ? datasets::Task::regression
               : datasets::Task::classification;
}

int Settings::picks_among(std::size_t columns, bool regression) const {
  const double share = given.column_share.value_or(ColumnShare{regression ? 1.0 : 0.0}).share;
  const auto all = static_cast<double>(columns);
  const double picks =
      std::max(share == 0 ? std::floor(std::sqrt(all)) : std::round(share * all), 1.0);
  return picks < all ? static_cast<int>(picks) : 0;
}

kernel::Criterion Settings::criterion_for(bool regression) const {
  using enum kernel::Criterion;
  if (kind == Kind::boost) return newton;
  const kernel::Criterion chosen = given.criterion.value_or(regression ? variance : gini);
  if (regression != (chosen == variance))
    throw InputError(fmt::format("this --criterion is not for {}; see --task",
                                 regression ? "regression" : "classification"));
  return chosen;
}

}  // namespace tessera::tree
