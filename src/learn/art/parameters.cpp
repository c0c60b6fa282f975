#include "learn/art/parameters.hpp"

#include <fmt/core.h>
#include <cmath>
#include <utility>
#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/art/network.hpp"

namespace tessera::art {

Vigilances Vigilances::parse(const std::string& list) {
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
  return {found};
}

ColumnRanges ColumnRanges::parse(const std::string& list) {
  std::vector<std::array<double, 2>> found;
  for (const std::string& typed : split(list, ',')) {
    const std::vector<std::string> ends = split(typed, ':');
    const double lower = parse_real(ends.front()).value_or(NAN);
    const double upper = parse_real(ends.back()).value_or(NAN);
    require(ends.size() == 2 && upper - lower > 0 && std::isfinite(upper - lower),
            fmt::format("--domain must be LO:HI with LO below HI, or a list of those, not '{}'",
                        typed));
    found.push_back({lower, upper});
  }
  return {found, list};
}

std::string Vigilances::text() const {
  std::string list;
  for (const double value : values) list += fmt::format("{}{}", list.empty() ? "" : ",", value);
  return list;
}

void Parameters::declare(Declarer& d) {
  declare_files(d, Files::several_or_pipe);
  declare_start_model(d,
                      "Continue from this network's categories and column ranges. A setting that "
                      "is left at its default is the model's.");
  d.group("Learning");
  d("vigilance", vigilances, "R,R,...",
    "The match, from 0 to 1, that a row must have with a category to join it. Higher values give "
    "more and smaller categories. A list trains one network for each value, and -o m.h5 then "
    "writes m-R.h5.");
  d("epochs", epochs, "N",
    "Maximum number of passes over the rows. Training ends after a pass that changes nothing.");
  d("learning-rate", learning_rate, "B",
    "At 1 (fast learning), a category grows at once to enclose each row that joins it. Lower "
    "values move it only part of the way.")
      .range(0.001, 1);
  d("choice", choice, "A",
    "The choice parameter alpha; higher values favour smaller categories. The default is 0.001, or "
    "1 for art1.")
      .range(1e-9, 1e9);
  d("max-categories", max_categories, "N",
    "Stop with an error if an ART network needs more categories than this.")
      .may_change();
  if (supervised)
    d.choice(
        "relabel", relabels, {{"on", true}, {"off", false}},
        "With on, each category predicts the commonest class among the training rows that choose "
        "it after training. With off, it predicts the class of the row that founded it.");
  d.group("Encoding");
  d.choice("variant", is_art1, {{"fuzzy", false}, {"art1", true}},
           "Fuzzy ART takes any columns. ART1 takes only columns of 0 and 1, or of categories.")
      .kept_by_model();
  d.choice("complement", complements, {{"auto", {}}, {"yes", true}, {"no", false}},
           "Whether to use complement coding, which gives each input x together with 1 - x. With "
           "auto it is used, except for art1.")
      .kept_by_model();
  d("domain", domain, "LO:HI,...",
    "The range that is scaled to [0, 1], for all numeric columns or for each in turn. The default "
    "is each column's range in the table, or in a pipe's first batch.")
      .kept_by_model();
  if (supervised) {
    declare_evaluation(d);
    declare_seed(d, "Random seed, which chooses the rows of --holdout.");
    d.group("Columns");
    d.choice("task", task, {{"auto", {}}, {"classification", datasets::Task::classification}},
             "With classification, the labels are classes even if they look like measurements, "
             "which are otherwise an error.");
  }
  declare_reading(d);
  declare_batch_rows(d, "Number of lines to read from a pipe at a time. The default is 10,000.");
}

void Parameters::check() const {
  TrainParameters::check();
  require(!is_art1 || learning_rate == 1,
          "--learning-rate is for --variant fuzzy, as art1's templates are bits");
  require(!is_art1 || !domain, "--domain is for --variant fuzzy");
  require(!reads_pipe() || (epochs == 1 && holdout.value_or(0) == 0),
          "a pipe is read only once, so it takes no --epochs or --holdout; save it to a file");
  require(reads_pipe() || !batch_rows, "--batch-rows is for a pipe");
  require(!trial || !is_list(), "in a sweep, give the vigilances with --vary vigilance=R,R,...");
}

void Parameters::enlarge(int factor) {
  std::vector<double> all;
  for (const double vigilance :
       is_list() ? vigilances.values : std::vector{Settings(*this).vigilance}) {
    for (int i = 0; i < factor; ++i)
      all.push_back(vigilance + (vigilance < 0.5 ? 1e-9 : -1e-9) * i);
  }
  vigilances = {all};
}

Settings::Settings(const Parameters& parameters)
    : given(parameters), rate(std::lround(given.learning_rate * kernel::Parameters{}.rate)) {
  const std::string& path = given.start_model;
  if (path.empty()) return;
  earlier = std::make_shared<const Network>(read_network(path));
  require(earlier->supervised == supervised,
          fmt::format("{} goes on with train {}", path, supervised ? "art" : "artmap"));
  binary = earlier->encoder.binary;
  complements = earlier->encoder.complements;
  if (!given.is_listed && given.vigilances == Parameters(supervised).vigilances)
    vigilance = earlier->parameters.vigilance;
  if (!given.choice) alpha = earlier->parameters.alpha;
  if (given.learning_rate == 1 || binary) rate = earlier->parameters.rate;
  require(std::cmp_less_equal(earlier->learnt.founded.size(), max_categories),
          fmt::format("{} already has {}; raise --max-categories", path,
                      counted(earlier->learnt.founded.size(), "category", "categories")));
}

}  // namespace tessera::art
