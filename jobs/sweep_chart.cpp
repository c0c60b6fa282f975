// A sweep's chart: the settings from the best down, and then a panel for each varied option.
#include <cmath>

#include "core/json.hpp"
#include "core/text.hpp"
#include "jobs/sweep_result.hpp"

namespace tessera {
namespace {

using Style = Chart::Series::Style;

// The names along an axis have room for about so many characters in all.
constexpr std::size_t max_named_values = 12, axis_characters = 80;

// Returns each setting's place along the axis, which is a number itself if there are many.
std::vector<double> places_on(Axis& axis, const std::vector<Document>& values) {
  const bool are_numbers =
      std::ranges::all_of(values, [](const Document& value) { return value.json().is_number(); });
  std::vector<Json> distinct;
  for (const Document& value : values) {
    if (std::ranges::count(distinct, value.json()) == 0 &&
        (!are_numbers || distinct.size() <= max_named_values))
      distinct.push_back(value.json());
  }
  std::vector<double> places;
  places.reserve(values.size());
  if (are_numbers && distinct.size() > max_named_values) {
    for (const Document& value : values) places.push_back(value.json());
    const auto [least, most] = std::ranges::minmax(places);
    axis.is_logarithmic = least > 0 && most > 20 * least;
    for (double& place : places) place = axis.is_logarithmic ? std::log10(place) : place;
    return places;
  }
  if (are_numbers) std::sort(distinct.begin(), distinct.end());
  for (const Document& value : values)
    places.push_back(
        static_cast<double>(std::ranges::find(distinct, value.json()) - distinct.begin()));
  for (const Json& value : distinct) {
    const std::string name = plain_text(Document(value));
    const bool fits = (name.size() + 1) * distinct.size() <= axis_characters;
    axis.names.push_back(fits || distinct.size() > 2 * max_named_values
                             ? (fits ? name : "")
                             : "#" + std::to_string(axis.names.size() + 1));
  }
  return places;
}

}  // namespace

std::optional<Chart> SweepResult::chart() const {
  std::vector<const Setting*> drawn = ranked();
  const std::vector<std::string> names = columns(true);
  const auto name = std::ranges::find_if(names, [&](const std::string& own) {
    return std::ranges::any_of(drawn,
                               [&](const Setting* one) { return one->spread_of(own) != nullptr; });
  });
  if (name == names.end()) return std::nullopt;
  std::erase_if(drawn, [&](const Setting* one) { return one->spread_of(*name) == nullptr; });
  const std::string label = replaced(*name, "_", " ");
  Chart made{"Sweep of " + counted(settings.size(), "setting"),
             best ? "rank of the setting" : "setting",
             {}};

  const bool has_spread = runs > settings.size();
  Chart::Series mean{has_spread ? "mean" : "", {}},
      above{"one standard deviation", {}, Style::guide}, below{"", {}, Style::guide};
  for (const Setting* setting : drawn) {
    const Spread& spread = *setting->spread_of(*name);
    const auto place = static_cast<double>(mean.points.size() + 1);
    mean.points.push_back({place, spread.mean});
    above.points.push_back({place, spread.mean + spread.deviation});
    below.points.push_back({place, spread.mean - spread.deviation});
  }
  made.panels.push_back({label, has_spread ? std::vector{mean, above, below} : std::vector{mean}});

  for (std::size_t i = 0; i < settings[0].options.size(); ++i) {
    // Words stand in the order in which they were given.
    std::vector<const Setting*> given = drawn;
    std::ranges::sort(given);
    std::vector<Document> values;
    values.reserve(given.size());
    for (const Setting* setting : given) values.push_back(setting->options.at(i).second);
    Axis axis{settings[0].options[i].first};
    const std::vector<double> places = places_on(axis, values);
    Chart::Series all{"each setting", {}, Style::dots}, first{"the best", {}, Style::dots};
    for (std::size_t k = 0; k < given.size(); ++k)
      (given[k]->rank == 1 ? first : all)
          .points.push_back({places[k], given[k]->spread_of(*name)->mean});
    made.panels.push_back({label, best ? std::vector{all, first} : std::vector{all}, false, axis});
  }
  return made;
}

}  // namespace tessera
