#include "model/memory.hpp"

#include <fmt/core.h>

#include <climits>

#include "datasets/test_rows.hpp"

namespace tessera {

std::vector<Option> recall_options() {
  return {
      {"steps", OptionType::count, "N",
       "updates of a row, at most (default: 100 in a Hopfield network; 8 in a clique network, "
       "or for glsko as many as it takes)"},
      {"seed", OptionType::whole, "N", "of the random order of updates or losers (default: 1)"}};
}

int most_steps(const Options& options, int usual) {
  return options.has("steps")
             ? static_cast<int>(std::min<std::int64_t>(options.integer("steps"), INT_MAX))
             : usual;
}

std::uint64_t seed_of(const Options& options) {
  return options.has("seed") ? options.integer("seed") : 1;
}

void refuse_options(const Options& options, const std::vector<Option>& unfit,
                    const std::string& reason) {
  for (const Option& option : unfit) {
    if (options.has(option.name)) throw InputError(fmt::format("--{} {}", option.name, reason));
  }
}

datasets::Reading reading_to_store(const Options& options) {
  datasets::Reading reading(options);
  reading.ends_with_label = false;
  return reading;
}

std::vector<Option> options_to_store(const std::string& rows_are) {
  std::vector<Option> options{{.name = "data",
                               .type = OptionType::inputs,
                               .value_name = "DATA",
                               .help = "files with the same columns, whose rows are " + rows_are,
                               .positional = true},
                              datasets::model_file_option()};
  for (const auto& more : {datasets::column_options(), datasets::format_options()})
    options.insert(options.end(), more.begin(), more.end());
  std::erase_if(options, [](const Option& option) { return option.name == "categorical"; });
  std::ranges::find(options, "label", &Option::name)->help =
      "a column that only names the rows, by its name or its number from 1 (default: none)";
  return options;
}

}  // namespace tessera
