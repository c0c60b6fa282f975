#include "art/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "art/network.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "jobs/record.hpp"

namespace tessera::art {
namespace {

constexpr std::size_t usual_batch_rows = 10000;

std::vector<double> parse_vigilances(const std::string& list) {
  std::vector<double> found;
  for (const std::string& typed : split(list, ',')) {
    const double vigilance = parse_real(typed).value_or(-1) + 0.0;
    require(
        vigilance >= 0 && vigilance <= 1,
        fmt::format("--vigilance must be from 0 to 1, or a list such as 0.6,0.7, not '{}'", typed));
    require(std::ranges::count(found, vigilance) == 0,
            fmt::format("--vigilance has {} twice", typed));
    found.push_back(vigilance);
  }
  return found;
}

std::vector<std::array<double, 2>> parse_domain(const std::string& list) {
  std::vector<std::array<double, 2>> found;
  for (const std::string& typed : split(list, ',')) {
    const std::vector<std::string> ends = split(typed, ':');
    const double width =
        ends.size() != 2 ? 0
                         : parse_real(ends[1]).value_or(NAN) - parse_real(ends[0]).value_or(NAN);
    require(width > 0 && std::isfinite(width),
            fmt::format("--domain must be LO:HI with LO below HI, or a list of those, not '{}'",
                        typed));
    found.push_back({parse_real(ends[0]).value_or(0), parse_real(ends[1]).value_or(0)});
  }
  return found;
}

}  // namespace

std::vector<Option> train_options(bool supervised) {
  using enum OptionType;
  std::vector<Option> options{
      positional("data", inputs, "DATA",
                 "the training rows, in order: files with the same columns, or - for a pipe"),
      datasets::model_file_option(),
      {"vigilance", text, "R,R,...",
       "the match from 0 to 1 that a category must reach; a list trains a network for each, and -o "
       "m.h5 then writes m-R.h5",
       supervised ? "0" : "0.75"},
      {"variant", choice, "fuzzy|art1", "art1 is for columns of 0 and 1, or of categories",
       "fuzzy"},
      {"complement", choice, "auto|yes|no",
       "whether each input x comes with 1 - x; auto is yes, but no for art1", "auto"},
      {"learning-rate", positive, "B",
       "1 takes a row into its category at once, and less moves the category towards it", "1"},
      {"choice", positive, "A",
       "the choice parameter; more favours small boxes (default: 0.001, or 1 for art1)"},
      {"epochs", count, "N", "passes over the rows, at most; one that changes nothing is the last",
       "1"},
      {"domain", text, "LO:HI,...",
       "the range of all columns of numbers, or of each (default: what they span, or in a pipe its "
       "first batch)"},
      {.name = "max-categories",
       .type = count,
       .value_name = "N",
       .help = "a network that needs more has run away",
       .fallback = "20000",
       .defines_job = false},
      {"from", input, "MODEL",
       "go on with this network's categories and ranges; a setting at its default is the model's"},
      {"batch-rows", count, "N",
       fmt::format("lines of a pipe to read at a time (default: {})", usual_batch_rows)}};
  if (supervised) {
    std::ranges::copy(datasets::test_options(), std::back_inserter(options));
    options.push_back({"relabel", choice, "on|off",
                       "on lets a category predict the commonest class of the training rows that "
                       "choose it in the end; off, the class that founded it",
                       "on"});
    options.push_back({"seed", whole, "N", "of the rows that are held out", "1"});
    options.push_back({"task", choice, "auto|classification",
                       "classification takes labels as classes even if they look like amounts",
                       "auto"});
  }
  return joined({options, datasets::column_options(), datasets::format_options()});
}

Settings::Settings(const Options& options, bool is_supervised)
    : supervised(is_supervised),
      relabels(supervised && options.text("relabel") == "on"),
      task(options.is_first_revision() ? "classification" : options.text_or("task")),
      binary(options.text("variant") == "art1"),
      complements(options.text("complement") == "auto" ? !binary
                                                       : options.text("complement") == "yes"),
      vigilances(parse_vigilances(options.text("vigilance"))),
      alpha(options.has("choice") ? options.real("choice")
            : binary              ? 1
                                  : kernel::Law{}.alpha),
      rate(std::lround(std::min(options.real("learning-rate"), 2.0) * kernel::Law{}.rate)),
      epochs(options.integer("epochs")),
      most_categories(
          static_cast<int>(std::min<std::int64_t>(options.integer("max-categories"), 1 << 24))),
      holdout(options.real_or("holdout", 0)),
      seed(supervised ? options.integer("seed") : 0),
      batch_rows(options.integer_or("batch-rows", usual_batch_rows)) {
  datasets::check_test_options(options);
  require(options.real("learning-rate") >= 0.001 && options.real("learning-rate") <= 1,
          "--learning-rate must be from 0.001 to 1");
  require(alpha >= 1e-9 && alpha <= 1e9, "--choice must be from 1e-9 to 1e9");
  require(!binary || options.real("learning-rate") == 1,
          "--learning-rate is for --variant fuzzy, as art1's templates are bits");
  require(!binary || !options.has("domain"), "--domain is for --variant fuzzy");
  if (options.has("from")) go_on_from(options);
  if (options.has("domain")) domain = parse_domain(options.text("domain"));
  for (const std::string& path : options.texts("data")) from_pipe = from_pipe || is_pipe(path);
  require(!from_pipe || options.texts("data").size() == 1, "a pipe must be the only training data");
  require(!from_pipe || (epochs == 1 && holdout == 0),
          "a pipe is read only once, so it takes no --epochs or --holdout; save it to a file");
  require(from_pipe || !options.has("batch-rows"), "--batch-rows is for a pipe");
}

void Settings::go_on_from(const Options& options) {
  const std::string& path = options.text("from");
  earlier = std::make_shared<const Network>(read_network(path));
  require(earlier->supervised == supervised,
          fmt::format("{} goes on with train {}", path, supervised ? "art" : "artmap"));
  require_kept_options(options,
                       {"variant", "complement", "domain", "ignore", "categorical", "include"});
  binary = earlier->encoder.binary;
  complements = earlier->encoder.complements;
  if (!options.is_changed("vigilance")) vigilances = {earlier->law.vigilance};
  if (!options.has("choice")) alpha = earlier->law.alpha;
  if (!options.is_changed("learning-rate") || binary) rate = earlier->law.rate;
  require(std::cmp_less_equal(earlier->learnt.founded.size(), most_categories),
          fmt::format("{} already has {}; raise --max-categories", path,
                      counted(earlier->learnt.founded.size(), "category", "categories")));
}

}  // namespace tessera::art
