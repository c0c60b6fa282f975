#include "learn/class_names.hpp"

#include <fmt/core.h>

#include <set>

#include "core/text.hpp"

namespace tessera {

std::vector<std::string> name_classes_from(const datasets::Readers& readers,
                                           const datasets::Table& table, const std::string& model,
                                           datasets::Target& target) {
  if (target.is_regression() || !table.has_labels()) return {};
  std::vector<std::string> labels;
  for (const auto& entry :
       profile(readers, table, datasets::Partition::all_for_training(table.rows()),
               datasets::Samples::none)
           .label.counts)
    labels.push_back(table.schema().label_column().spell(entry.first));
  const std::set outputs(target.classes.begin(), target.classes.end());
  const auto is_output = [&](const std::string& label) { return outputs.contains(label); };
  if (std::ranges::all_of(labels, is_output)) return {};
  if (labels.size() != target.classes.size())
    throw InputError(
        fmt::format("{} has {}, but {} has {}: {}. It does not name its classes, so give rows of "
                    "each, or number the labels from 0",
                    model, counted(target.classes.size(), "output"), table.path(),
                    counted(labels.size(), "class", "classes"), some_of(labels)));
  target.classes = labels;
  return {fmt::format("{} does not name its classes, so its outputs are taken to be, in order: {}",
                      model, some_of(labels))};
}

}  // namespace tessera
