#include "ir/model.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace tessera {

void require_same_axes(const Model& model, const datasets::Table& table) {
  std::vector<std::int64_t> wanted = model.input_shape(), given = table.layout().row_shape;
  for (auto* shape : {&wanted, &given})
    std::erase_if(*shape, [](std::int64_t side) { return side <= 1; });
  if (wanted != given && std::ranges::is_permutation(wanted, given))
    throw InputError(
        fmt::format("{} has rows of the shape {}, and the network takes {}; transpose them, or "
                    "flatten them if they are in its order",
                    table.path(), fmt::join(given, "x"), fmt::join(wanted, "x")));
}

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
