// Exact points within cells, over a domain whose ends are decimals.
#pragma once

#include <fmt/core.h>

#include <span>

#include "kernels/enclosure/cell.hpp"
#include "tests/reference/functions.hpp"

namespace tessera::test {

struct DecimalDomain {
  DecimalDomain(reference::Random& random, int variables) {
    for (int i = 0; i < variables; ++i) {
      const bool round = random() % 3 == 0;  // so that corners meet 0, where functions break
      ends.emplace_back(round ? "-2" : fmt::format("{:.1f}", reference::uniform(random, -3, 0.5)),
                        round ? "2" : fmt::format("{:.2f}", reference::uniform(random, 0.7, 3)));
    }
  }

  [[nodiscard]] std::string minibex(const std::string& constraints) const {
    std::string text = "variables\n";
    for (std::size_t i = 0; i < ends.size(); ++i)
      text += fmt::format("x{} in [{}, {}];\n", i, ends[i].first, ends[i].second);
    return text + "constraints\n" + constraints + "\nend\n";
  }

  // The point at `t`, which runs from -1 to 1 across the box.
  [[nodiscard]] reference::Point at(std::span<const std::uint64_t> box,
                                    const std::vector<double>& t) const {
    reference::Point point;
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const reference::Exact lower(ends[i].first);
      const reference::Exact code =
          static_cast<double>(box[i]) +
          reference::Exact(t[i]) * static_cast<double>(kernels::half_width(box[i]));
      point.push_back(lower + (reference::Exact(ends[i].second) - lower) * code * 0x1p-52);
    }
    return point;
  }

  std::vector<std::pair<std::string, std::string>> ends;
};

// A corner, where bounds are nearest to failing, or any point.
inline std::vector<double> random_offsets(reference::Random& random, std::size_t variables) {
  const bool corner = random() % 2 == 0;
  std::vector<double> t(variables);
  for (double& offset : t)
    offset = corner ? (random() % 2 == 0 ? -1 : 1) : reference::uniform(random, -1, 1);
  return t;
}

// What the oracle's own rounding could account for.
inline reference::Exact oracle_error() { return 0x1p-900; }

}  // namespace tessera::test
