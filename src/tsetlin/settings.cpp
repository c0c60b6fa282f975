#include "tsetlin/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "datasets/binarizer.hpp"
#include "datasets/learner_options.hpp"
#include "datasets/target.hpp"
#include "tsetlin/image.hpp"

namespace tessera::tsetlin {
namespace {

constexpr int heaviest_weight = 65535;
constexpr std::int64_t most_seeds = 100000;

}  // namespace

std::vector<Option> train_options() {
  using enum OptionType;
  std::vector<Option> options{
      datasets::training_rows_option(),
      datasets::model_file_option(),
      {"epochs", count, "N", "passes over the rows", "50"},
      {"clauses", count, "N",
       "of each class, half of them for it and half against (default: 500, or 20 if fuzzy)"},
      {"threshold", count, "T",
       "the votes at which a row teaches no more (default: from the clauses)"},
      {"specificity", positive, "S",
       "higher gives longer clauses (default: 8, or 5 with --threshold or --unweighted, 3 in "
       "regression; from the bits if fuzzy)"},
      {"states", count, "N",
       "of each automaton, for both actions together, up to 65536 (default: 256)"},
      {"boost", choice, "on|off",
       "whether a true clause always reinforces its true literals (default: on)"},
      {"weighted", flag, "",
       "learn a whole-number weight for each clause; this is the default, unless classes are "
       "learnt with --threshold or --fuzzy"},
      {"unweighted", flag, "", "learn no weights"},
      {"fuzzy", count, "LF",
       "a clause votes up to this many times, less one for each literal that fails"},
      {"max-literals", whole, "N",
       "a longer clause stops growing; 0 for no budget (default: 0, or twice --fuzzy)"},
      {"drop-clause", share, "SHARE", "rest this share of the clauses in each epoch (default: 0)"},
      {"tune-specificity", positive, "STEP",
       "search for the specificity while training, in steps of this size"},
      {"tune-share", share, "SHARE",
       "of the training rows, kept out to judge that search (default: 0.2)"},
      {"seed", whole, "N", "of all random choices (default: 1)"},
      {"seeds", text, "FIRST:LAST", "train once with each seed, and give the mean and spread"},
      {"from", input, "MODEL",
       "go on training this model, with its encoders and, unless given, its settings"},
      datasets::task_option(),
  };
  options = joined({options, image_options(), datasets::binarizer_options(),
                    datasets::column_options(), datasets::format_options()});
  const std::vector<Option> tests = datasets::test_options();
  options.insert(options.begin() + 1, tests.begin(), tests.end());
  return options;
}

void Settings::apply(const Options& options) {
  const auto take = [&](const std::string& name, int& value, int least, int most) {
    if (!options.has(name)) return;
    if (options.integer(name) < least || options.integer(name) > most)
      throw InputError(fmt::format("--{} must be from {} to {}", name, least, most));
    value = static_cast<int>(options.integer(name));
  };
  take("clauses", clauses, 1, kernel::most_clauses);
  take("threshold", threshold, 1, most_threshold);
  take("states", states, 2, kernel::most_states);
  take("max-literals", max_literals, 0, 2 * kernel::most_features);
  take("fuzzy", fuzzy, 1, kernel::most_fuzzy);
  int epochs = 0;
  take("epochs", epochs, 1, 1 << 24);
  for (const auto& [name, value] : {std::pair{"specificity", &specificity},
                                    {"drop-clause", &drop_clause},
                                    {"tune-specificity", &tuning_step},
                                    {"tune-share", &tuning_share},
                                    {"holdout", &holdout}}) {
    if (options.has(name)) *value = options.real(name);
  }
  if (options.has("boost")) boost = options.text("boost") == "on";
  if (options.has("seed")) seed = options.integer("seed");
  if (options.flag("weighted") && options.flag("unweighted"))
    throw InputError("--weighted and --unweighted exclude each other; give one");
  weighted = (weighted || options.flag("weighted")) && !options.flag("unweighted");
  if (options.has("tune-share") && tuning_step == 0)
    throw InputError("--tune-share needs --tune-specificity STEP");
  datasets::check_test_options(options);
  if (fuzzy > 0 && options.has("patch"))
    throw InputError("--fuzzy and --patch exclude each other; fuzzy clauses take the whole image");
  if (std::int64_t{clauses} * fuzzy > most_threshold)
    throw InputError(fmt::format("--clauses times --fuzzy must be at most {}", most_threshold));
  if (specificity > 0 && specificity < 1 && tuning_step == 0)
    throw InputError("--specificity must be 1 or more, as 1/s is a probability");
}

// Without weights, regression works only in a narrow band of thresholds that depends on the data;
// and the clauses that a class can spare settle on rare bits, whose rows they then outvote. A given
// threshold is taken to count unweighted votes, as in the papers.
void Settings::complete(int classes, int features, const Options& options) {
  const bool regression = classes == 1;
  const bool is_usual = !regression && fuzzy == 0 && !options.is_first_revision();
  if (regression || (is_usual && threshold == 0)) weighted = !options.flag("unweighted");
  if (clauses == 0) clauses = fuzzy > 0 ? 20 : 500;
  if (specificity == 0)
    specificity = fuzzy > 0                                ? std::max(features / 4, 5)
                  : regression                             ? 3
                  : is_usual && weighted && threshold == 0 ? 8
                                                           : 5;
  if (fuzzy > 0 && !options.has("max-literals")) max_literals = 2 * fuzzy;
  const int votes = fuzzy > 0 ? clauses * fuzzy / 2 : clauses;
  const int plain = std::max(regression ? votes / 4 : static_cast<int>(std::sqrt(votes)), 1);
  const int factor = !weighted ? 1 : is_usual ? 32 : 16;
  if (threshold == 0) threshold = std::min(plain, most_threshold / factor) * factor;
}

kernel::Rule Settings::rule(int classes) const {
  const int least = classes == 1 ? 0 : -threshold;
  const auto span = static_cast<std::uint64_t>(std::int64_t{threshold} - least);
  // A class's votes must fit in 32 bits.
  const int heaviest = weighted ? std::min(heaviest_weight, std::numeric_limits<int>::max() /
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
          fuzzy > 0};
}

Json to_json(const Settings& settings) {
  Json json{{"clauses", settings.clauses},
            {"threshold", settings.threshold},
            {"specificity", settings.specificity},
            {"states", settings.states},
            {"boost", settings.boost},
            {"weighted", settings.weighted},
            {"max_literals", settings.max_literals},
            {"drop_clause", settings.drop_clause},
            {"tune_specificity", settings.tuning_step},
            {"tune_share", settings.tuning_share},
            {"holdout", settings.holdout},
            {"seed", settings.seed}};
  if (settings.fuzzy > 0) json["fuzzy"] = settings.fuzzy;
  return json;
}

Settings settings_from(const Json& json) {
  return {json.at("clauses"),      json.at("threshold"),   json.at("specificity"),
          json.at("states"),       json.at("boost"),       json.at("weighted"),
          json.at("max_literals"), json.at("drop_clause"), json.at("tune_specificity"),
          json.at("tune_share"),   json.at("holdout"),     json.at("seed"),
          json.value("fuzzy", 0)};
}

std::vector<std::uint64_t> seeds_of(const Options& options) {
  if (!options.has("seeds")) return {};
  const std::vector<std::string> ends = split(options.text("seeds"), ':');
  const std::int64_t first = parse_integer(ends.front()).value_or(-1);
  const std::int64_t last = parse_integer(ends.back()).value_or(-1);
  if (ends.size() != 2 || first < 0 || last < first || last - first >= most_seeds) {
    throw InputError(
        fmt::format("--seeds must be FIRST:LAST, such as 1:20, for at most {} seeds, not '{}'",
                    format_count(most_seeds), options.text("seeds")));
  }
  if (options.has("seed")) throw InputError("--seed and --seeds exclude each other; give one");
  if (options.has("output"))
    throw InputError(
        "--seeds makes many models, and -o holds one; train with --seed N to keep that seed's");
  std::vector<std::uint64_t> seeds;
  for (std::int64_t offset = 0; offset <= last - first; ++offset) seeds.push_back(first + offset);
  return seeds;
}

}  // namespace tessera::tsetlin
