#include "model/memory.hpp"

#include <fmt/core.h>

#include <climits>

#include "datasets/learner_options.hpp"

namespace tessera {

std::vector<Option> recall_options() {
  return {
      {"steps", OptionType::count, "N",
       "updates of a row, at most (default: 100 in a Hopfield network; 8 in a clique network, "
       "or for glsko as many as it takes)"},
      {"seed", OptionType::whole, "N", "of the random order of updates or losers (default: 1)"}};
}

int most_steps(const Options& options, int usual) {
  return static_cast<int>(std::min<std::int64_t>(options.integer_or("steps", usual), INT_MAX));
}

std::uint64_t seed_of(const Options& options) { return options.integer_or("seed", 1); }

datasets::Reading reading_to_store(const Options& options) {
  datasets::Reading reading(options);
  reading.ends_with_label = false;
  return reading;
}

std::vector<Option> options_to_store(const std::string& rows_are) {
  std::vector<Option> options{positional("data", OptionType::inputs, "DATA",
                                         "files with the same columns, whose rows are " + rows_are),
                              datasets::model_file_option()};
  options = joined({options, datasets::column_options(), datasets::format_options()});
  std::erase_if(options, [](const Option& option) { return option.name == "categorical"; });
  std::ranges::find(options, "label", &Option::name)->help =
      "a column that only names the rows, by its name or its number from 1 (default: none)";
  return options;
}

}  // namespace tessera
