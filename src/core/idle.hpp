// Options that a command takes, but that do nothing for the input or the settings at hand.
#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "core/options.hpp"

namespace tessera {

// A notice for each of those that is not at its default. `where` is such as "for a paving".
inline std::vector<std::string> idle_options(const Options& options,
                                             const std::vector<std::string>& names,
                                             const std::string& where) {
  std::vector<std::string> notices;
  for (const std::string& name : names) {
    if (options.is_changed(name))
      notices.push_back(fmt::format("--{} does nothing {}", name, where));
  }
  return notices;
}

inline std::vector<std::string> option_names(const std::vector<Option>& options) {
  std::vector<std::string> names(options.size());
  std::ranges::transform(options, names.begin(), &Option::name);
  return names;
}

}  // namespace tessera
