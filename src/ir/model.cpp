#include "ir/model.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace tessera {

std::vector<std::string> new_categories(const datasets::Schema& known,
                                        const datasets::Table& table) {
  std::vector<std::string> found;
  for (std::size_t i = 0; i < known.features.size(); ++i) {
    const datasets::Column& column = table.schema().features[i];
    for (std::size_t k = known.features[i].categories.size(); k < column.categories.size(); ++k)
      found.push_back(
          fmt::format("{} in {}", quoted_text(column.categories[k]), quoted_text(column.name)));
  }
  return found;
}

}  // namespace tessera
