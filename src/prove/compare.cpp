#include "prove/compare.hpp"

#include <fmt/core.h>
#include <numeric>
#include "core/files.hpp"
#include "core/text.hpp"
#include "formats/onnx/read.hpp"
#include "formats/trees/import.hpp"
#include "prove/matching.hpp"

namespace tessera::prove {
namespace {

// Classes are matched by name, or in order for a network that has only numbers for them.
std::vector<int> match_classes(const std::array<std::string, 2>& paths,
                               const datasets::Target& first, const datasets::Target& second,
                               std::vector<std::string>& notices) {
  std::vector<int> found;
  for (const std::string& name : first.classes) {
    const auto place =
        static_cast<std::size_t>(std::ranges::find(second.classes, name) - second.classes.begin());
    found.push_back(place < second.classes.size() ? static_cast<int>(place) : -1);
  }
  const auto is_bare = [&](int i, const datasets::Target& target) {
    return (is_onnx(paths.at(i)) || holds_foreign_trees(paths.at(i))) && !target.is_regression() &&
           target.classes[0] == "0";
  };
  if (first.classes != second.classes && first.classes.size() == second.classes.size() &&
      (is_bare(0, first) || is_bare(1, second))) {
    std::iota(found.begin(), found.end(), 0);
    notices.push_back(fmt::format("the classes are matched in order: {} with {}",
                                  some_of(first.classes), some_of(second.classes)));
  }
  if (first.is_regression() != second.is_regression() ||
      (!found.empty() && std::ranges::max(found) < 0)) {
    const auto describe = [](const datasets::Target& target) {
      return target.is_regression() ? "a number" : "one of " + some_of(target.classes);
    };
    throw InputError(fmt::format("{} gives {}, but {} gives {}; they have no answer in common",
                                 paths[0], describe(first), paths[1], describe(second)));
  }
  return found;
}

}  // namespace

Event comparison_of(const NamedModel& first, const NamedModel& second, const ColumnChoice& choice,
                    std::optional<double> tolerance) {
  const std::array paths{first.path, second.path};
  const std::array models{first.model, second.model};
  // The columns go by the names of a model that has some.
  const int lead =
      !models[0]->schema().named && (models[1]->schema().named || is_onnx(paths[0])) ? 1 : 0;
  datasets::Schema schema = models.at(lead)->schema();
  std::array<std::vector<int>, 2> places;
  places.at(lead) = in_order(schema.features.size());
  places.at(1 - lead) = match_columns(lead == 0 ? second : first, schema, paths.at(lead));
  const Facts facts =
      facts_about({models.at(lead).get(), models.at(1 - lead).get()}, schema, choice);
  std::vector<std::string> notices;
  for (const int i : {0, 1}) {
    std::ranges::copy(models.at(i)->remarks(), std::back_inserter(notices));
    std::vector<std::string> others = names_of(schema.features);
    for (const int place : places.at(i)) others[place].clear();
    std::erase(others, "");
    if (!others.empty())
      notices.push_back(
          fmt::format("{} does not have these columns: {}", paths.at(i), some_of(others)));
  }
  const std::vector<int> counterparts =
      match_classes(paths, models[0]->target(), models[1]->target(), notices);
  if (counterparts.empty() != tolerance.has_value())
    throw InputError(
        counterparts.empty()
            ? "these models predict numbers; say with --tolerance how far they may differ"
            : "--tolerance is for models that predict numbers");
  const auto problem_of = [=](const Part& part) {
    datasets::Schema own = schema;
    const Domain columns = choose_columns(own, facts, choice, Ranging::bounded, part.distribution);
    const auto enclosure_of = [&](int i) {
      return models.at(i)->enclosure(recoded(columns, models.at(i)->schema(), places.at(i)),
                                     places.at(i));
    };
    Problem problem = disagreement(enclosure_of(0), enclosure_of(1), columns, counterparts,
                                   tolerance.value_or(0), part);
    problem.owners.insert(problem.owners.end(), models.begin(), models.end());
    if (choice.inputs.is_first_revision) problem.trees.reset();
    problem.notices.insert(problem.notices.end(), notices.begin(), notices.end());
    return problem;
  };
  return {
      problem_of,
      [=]() mutable { return choose_columns(schema, facts, choice, Ranging::may_be_unbounded); },
      schema};
}

}  // namespace tessera::prove
