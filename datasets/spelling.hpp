// LightGBM writes a blank in a column's name as an underscore, while the user's table and the user
// keep the blank. A name that is spelt exactly always goes first.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "core/text.hpp"

namespace tessera::datasets {

inline std::string underscored(const std::string& name) { return replaced(name, " ", "_"); }

// Returns a model's spelling of a name that the user typed, or that name if the model lacks it.
inline std::string spelt_as_in(std::span<const std::string> model_names, const std::string& typed) {
  const std::string other = underscored(typed);
  const bool has_only_other =
      std::ranges::count(model_names, typed) == 0 && std::ranges::count(model_names, other) > 0;
  return has_only_other ? other : typed;
}

// Returns the place in a table's header of a model's column.
inline std::optional<std::size_t> place_in(std::span<const std::string> header,
                                           const std::string& model_name) {
  auto found = std::ranges::find(header, model_name);
  if (found == header.end() && model_name.find('_') != std::string::npos)
    found = std::ranges::find(header, model_name, underscored);
  if (found == header.end()) return std::nullopt;
  return found - header.begin();
}

}  // namespace tessera::datasets
