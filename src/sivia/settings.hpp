// The options of `tessera invert`, and what they come to for one problem.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/options.hpp"
#include "sivia/problem.hpp"

namespace tessera::sivia {

std::vector<Option> invert_options();

// With `--store auto`, a paving is kept to the greatest depth that gives no more boxes than this.
inline constexpr std::uint64_t default_stored_boxes = std::uint64_t{1} << 22;

struct Settings {
  enum class Store : std::uint8_t { none, automatic, to_depth };

  // Throws InputError.
  Settings(const Options& options, const Problem& problem);

  [[nodiscard]] bool seeks_gap() const { return gap > 0 || relative_gap > 0; }
  [[nodiscard]] int deepest() const;

  double gap = 0, relative_gap = 0, eps = 0;  // 0 where not asked for
  std::vector<int> halvings;                  // allowed, for each variable
  bool stops_at_eps = false;                  // whether eps is what sets all of those
  bool single = false;
  bool linear = true;
  bool grid = false;
  bool estimate = false;
  std::uint64_t patience = 0;
  std::optional<std::string> output;
  Store store = Store::none;
  int store_depth = kernels::deepest_box;
};

}  // namespace tessera::sivia
