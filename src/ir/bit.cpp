#include "ir/bit.hpp"

#include <algorithm>
#include <array>

namespace tessera {

void Bit::fields(Archive& a) {
  constexpr std::array test_names{"set", "above", "equals", "missing"};
  std::string name = test_names.at(static_cast<std::size_t>(test));
  a.tuple(column, name, value);
  if (a.reads()) test = static_cast<Test>(std::ranges::find(test_names, name) - test_names.begin());
}

}  // namespace tessera
