// Parameters from options as a user would type them.
#pragma once

#include "core/options.hpp"

namespace tessera::test {

using Flags = std::vector<std::pair<std::string, std::string>>;

template <class Parameters>
Parameters parsed(const Flags& flags) {
  Options options(options_of<Parameters>());
  for (const auto& [name, value] : flags) options.set(name, value);
  return options.bind<Parameters>();
}

}  // namespace tessera::test
