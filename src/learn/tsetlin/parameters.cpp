#include "learn/tsetlin/parameters.hpp"

#include <fmt/core.h>
#include <cmath>
#include "core/require.hpp"
#include "core/text.hpp"
#include "kernels/tsetlin/sparse.hpp"

namespace tessera::tsetlin {
namespace {

constexpr std::array flip_names{"none", "horizontal", "vertical", "both"};
constexpr int sparse_fuzzy = 32;

// Many clauses that are very fuzzy overshoot the threshold together, and never settle.
int fuzzy_for_edges(int clauses) {
  return clauses == 0 ? 400 : std::clamp(static_cast<int>(1800 / std::sqrt(clauses)), 32, 400);
}

}  // namespace

void Parameters::declare(Declarer& d) {
  declare_files(d, Files::one);
  declare_start_model(d,
                      "Continue training this model. It keeps its Booleanisation, and each of its "
                      "settings that is not given.");
  d.group("Machine");
  d("clauses", clauses, "N",
    "Number of clauses for each class, half of which vote for it and half against it. The default "
    "is 500, or 20 with --fuzzy. With --coalesced it counts all clauses, and the default is 1,000, "
    "or 10 for each class with --fuzzy.")
      .range(1, kernel::max_clauses);
  d("threshold", threshold, "T",
    "The voting margin T: a row gives no more feedback once its class has this many votes. The "
    "default is the square root of --clauses, times 32 with weights; in regression it is a quarter "
    "of --clauses, times 16 with weights. In classification, giving T turns weights off unless you "
    "add --weighted.")
      .range(1, max_threshold);
  d("specificity", specificity, "S",
    "The specificity s; higher values give longer clauses. The default is 8, or 5 with --threshold "
    "or --unweighted, 3 in regression, and a quarter of the input bits, but at least 5, with "
    "--fuzzy. Fuzzy clauses on sparse rows or --edges have 200.")
      .positive();
  d("epochs", epochs, "N", "Number of passes over the rows.").range(1, 1 << 24);
  d.flag("weighted", weighted,
         "Learn an integer weight for each clause. This is the default, except in classification "
         "with --threshold or --fuzzy.");
  d.flag("unweighted", unweighted, "Give every clause one vote.");
  d("max-literals", max_literals, "N",
    "A clause with more literals than this stops growing, and 0 means no limit. The default is 0, "
    "or twice --fuzzy.")
      .range(0, 2.0 * kernel::max_features);
  d("drop-clause", drop_clause, "SHARE",
    "Fraction of the clauses that is left out of each epoch at random, like dropout. The default "
    "is 0.")
      .fraction();
  d("fuzzy", fuzzy, "LF",
    "Train a Fuzzy-Pattern Tsetlin machine, in which a clause gives up to LF votes, less one for "
    "each of its literals that is false. The default is 0, for plain clauses. It is 32 in "
    "classifying "
    "text, or sparse rows without --threshold. With --edges and no --patch it is 400, and less for "
    "more than 20 --clauses.")
      .range(0, kernel::max_fuzzy);
  d.flag("coalesced", coalesced,
         "Train a coalesced Tsetlin machine, whose classes share all clauses, and each have a "
         "positive or negative weight for every one.");
  d.choice("sparse", sparse, {{"auto", {}}, {"on", true}, {"off", false}},
           "Whether rows and clauses are kept as lists, so that they cost by their entries. With "
           "auto they are for --text, and for sparse input of at least 2,048 bits with at most one "
           "entry in 50.");
  d("states", states, "N",
    "Number of states of each Tsetlin automaton, for both actions together. The default is 256.")
      .range(2, kernel::max_states);
  d.choice("boost", boosts, {{"on", true}, {"off", false}},
           "Whether to boost true positive feedback, so that a true clause always reinforces its "
           "true literals. The default is on.");
  declare_seed(d, "Random seed. The default is 1.");
  d.group("Search");
  d("tune-specificity", tuning_step, "STEP",
    "Search for the best specificity during training, in steps of this size.")
      .positive();
  d("tune-share", tuning_share, "SHARE",
    "Fraction of the training rows that is set aside to score that search. The default is 0.2.")
      .fraction();
  d("seeds", seeds, "FIRST:LAST",
    "Train once with each seed in this range, and report the mean and the spread of the scores. No "
    "model is written.");
  validation.declare_rows(d);
  validation.declare_stopping(
      d,
      "Stop after this many epochs without a better --metric, and keep the best epoch's machine. "
      "By "
      "default all epochs are run.",
      "What is measured on the validation rows after each epoch. With auto it is the accuracy, or "
      "rmse in regression.");
  validation.declare_threshold(d);
  declare_evaluation(d);
  bits.declare(d);
  image.declare(d);
  d.choice("flip", flips,
           {{"auto", {}},
            {flip_names[0], Flips::none},
            {flip_names[1], Flips::horizontal},
            {flip_names[2], Flips::vertical},
            {flip_names[3], Flips::both}},
           "Augment the training images by mirroring them at random. With auto there are no flips, "
           "or those of --from.");
  d("shift", shift, "PIXELS",
    "Augment the training images by moving them at random, by up to this much along each axis.")
      .range(0, 1 << 16);
  d("augment-share", augmented_share, "SHARE",
    "Fraction of the training images that get a random --flip and --shift in each epoch. The "
    "default is 0.5.")
      .range(0, 1);
  d.group("Text");
  d("text", reading.text, "COLUMNS",
    "Treat these columns as free text, whose words and runs of words become the features. They are "
    "given by name or number and separated by commas.")
      .kept_by_model();
  text.declare(d);
  declare_task(d);
  d.flag(
       "multi-label", reading.has_label_lists,
       "Let each row have any number of classes. Its label lists them, with a semicolon, a bar or "
       "a comma between two.")
      .kept_by_model();
  declare_weights(d);
  declare_reading(d);
}

void Parameters::check() const {
  TrainParameters::check();
  require(!weighted || !unweighted, "--weighted and --unweighted exclude each other; give one");
  require(!reading.has_label_lists || task != datasets::Task::regression,
          "--multi-label is not for regression");
  require(!seeds || !seed, "--seed and --seeds exclude each other; give one");
  require(!seeds || output.empty(),
          "--seeds makes many models, and -o holds one; train with --seed N to keep that seed's");
  if (!start_model.empty()) return;
  Settings().apply(*this);
  if (reading.text.empty()) refuse_flags(changed_flags(text), "needs --text COLUMN");
  require(image.size.empty() || (reading.text.empty() && sparse != true),
          "--image excludes --text and --sparse on");
  Image::declared(image, bits);
}

// Ranks share seeds, or else classes, of which there cannot be made more.
void Parameters::enlarge(int factor) {
  require(seeds || clauses,
          "to make more work of a Tsetlin machine, give its --clauses or --seeds");
  if (seeds) {
    seeds->count *= factor;
  } else {
    clauses = static_cast<int>(
        std::min<std::int64_t>(std::int64_t{clauses.value_or(1)} * factor, INT32_MAX));
  }
}

void Settings::fields(Archive& a) {
  a("clauses", clauses)("threshold", threshold)("specificity", specificity)("states", states);
  a("boost", boost)("weighted", weighted)("max_literals", max_literals)("drop_clause", drop_clause);
  a("tune_specificity", tuning_step)("tune_share", tuning_share)("holdout", holdout);
  // The result of several seeds has none.
  if (!a.reads() || a.has("seed")) a("seed", seed);
  a.optional("fuzzy", fuzzy).optional("coalesced", coalesced).optional("sparse", sparse);
  if (a.reads() ? a.has("flip") : augments())
    a.word("flip", flips, flip_names)("shift", shift)("augment_share", augmented_share);
}

void Settings::apply(const Parameters& given) {
  *this = {given.clauses.value_or(clauses),
           given.threshold.value_or(threshold),
           given.specificity.value_or(specificity),
           given.states.value_or(states),
           given.boosts.value_or(boost),
           (weighted || given.weighted) && !given.unweighted,
           given.max_literals.value_or(max_literals),
           given.drop_clause.value_or(drop_clause),
           given.tuning_step.value_or(tuning_step),
           given.tuning_share.value_or(tuning_share),
           given.holdout.value_or(holdout),
           given.seed.value_or(seed),
           given.fuzzy.value_or(fuzzy),
           coalesced || given.coalesced,
           given.sparse.value_or(sparse),
           given.flips.value_or(flips),
           given.shift.value_or(shift),
           given.augmented_share.value_or(augmented_share)};
  require(!coalesced || !given.unweighted,
          "--coalesced and --unweighted exclude each other, as the weights tell the classes apart");
  require(!given.augmented_share || augments(), "--augment-share needs --flip or --shift");
  require(!augments() || !given.image.size.empty() || !given.start_model.empty(),
          "--flip and --shift need --image WxH");
  require(!given.tuning_share || tuning_step > 0, "--tune-share needs --tune-specificity STEP");
  require(fuzzy == 0 || given.image.patch.empty(),
          "--fuzzy and --patch exclude each other; fuzzy clauses take the whole image");
  require_room();
  require(specificity == 0 || specificity >= 1 || tuning_step > 0,
          "--specificity must be 1 or more, as 1/s is a probability");
}

void Settings::resolve(Parameters& given) const {
  given.clauses = clauses;
  given.threshold = threshold;
  given.specificity = specificity;
  given.states = states;
  given.boosts = boost;
  (weighted ? given.weighted : given.unweighted) = true;
  given.max_literals = max_literals;
  given.drop_clause = drop_clause;
  given.fuzzy = fuzzy;
  given.sparse = sparse;
}

// Without weights, regression works only in a narrow band of thresholds that depends on the data;
// and the clauses that a class can spare settle on rare bits, whose rows they then outvote. A given
// threshold is taken to count unweighted votes, as in the papers.
void Settings::complete(int classes, int features, const Parameters& given) {
  const bool regression = classes == 1;
  require(!regression || !coalesced,
          "--coalesced shares clauses among classes, so it is not for regression");
  const bool has_edges = given.image.has_edges;
  const bool suits_fuzzy = sparse && !regression && (threshold == 0 || !given.reading.text.empty());
  if (!given.fuzzy && given.image.patch.empty())
    fuzzy = has_edges ? fuzzy_for_edges(clauses) : suits_fuzzy ? sparse_fuzzy : 0;
  const bool is_usual = !regression && fuzzy == 0 && !given.reading.is_first_revision;
  if (regression || coalesced || (is_usual && threshold == 0)) weighted = !given.unweighted;
  if (clauses == 0) clauses = fuzzy > 0 ? (coalesced ? 10 * classes : 20) : coalesced ? 1000 : 500;
  if (specificity == 0)
    specificity = fuzzy > 0 && (sparse || has_edges)       ? 200
                  : fuzzy > 0                              ? std::max(features / 4, 5)
                  : regression                             ? 3
                  : is_usual && weighted && threshold == 0 ? 8
                                                           : 5;
  if (fuzzy > 0 && !given.max_literals) max_literals = (has_edges ? 1 : 2) * fuzzy;
  require_room();
  const int votes = fuzzy > 0 ? clauses * fuzzy / 2 : clauses;
  const int plain = std::max(regression ? votes / 4 : static_cast<int>(std::sqrt(votes)), 1);
  const int factor = weighted                 ? (is_usual    ? 32
                                                 : coalesced ? 128
                                                             : 16)
                     : has_edges && fuzzy > 0 ? 2
                                              : 1;
  if (threshold == 0) threshold = std::min(plain, max_threshold / factor) * factor;
}

void Settings::require_room() const {
  require(std::int64_t{clauses} * fuzzy <= max_threshold,
          fmt::format("--clauses times --fuzzy must be at most {}", max_threshold));
  require(
      !sparse || (states >= kernel::min_sparse_states && clauses <= kernel::max_sparse_clauses),
      fmt::format("sparse rows need at least {} --states and at most {} --clauses; see --sparse",
                  kernel::min_sparse_states, format_count(kernel::max_sparse_clauses)));
}

kernel::Rule Settings::rule(int classes, bool is_multi_label) const {
  const int least = classes == 1 && !is_multi_label ? 0 : -threshold;
  const auto span = static_cast<std::uint64_t>(std::int64_t{threshold} - least);
  // A class's votes must fit in 32 bits.
  const int heaviest = weighted ? std::min(kernel::max_weight, std::numeric_limits<int>::max() /
                                                                   clauses / std::max(fuzzy, 1))
                                : 1;
  return {classes,
          threshold,
          least,
          ((std::uint64_t{1} << 55U) + span - 1) / span,
          static_cast<std::uint32_t>(drop_clause * 0x1p31),
          heaviest,
          max_literals,
          boost,
          fuzzy > 0 || is_multi_label};
}

// As 1/s is a probability, no step goes below 1.
double Search::next(double step) const {
  return tried == 0   ? centre
         : tried == 1 ? std::max(centre - step, std::min(centre, 1.0))
                      : centre + step;
}

void Search::learn(const History& history, double step) {
  if (step == 0 || ++tried < 3) return;
  tried = 0;
  const Epoch* trials = &history.epochs[history.size() - 3];
  const auto merit = [&](int trial) {
    return (history.metric == Metric::accuracy ? 1 : -1) *
           trials[trial].scores[Set::tuning].value_or(0);
  };
  // A tie stays where it is, but not at 1 or below, where clauses forget all that they can.
  int best = centre <= 1 ? 2 : 0;
  for (int trial = 0; trial < 3; ++trial) best = merit(trial) > merit(best) ? trial : best;
  centre = trials[best].specificity.value_or(centre);
}

}  // namespace tessera::tsetlin
