// The options of `tessera invert`, and what they come to for one problem.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/options.hpp"
#include "sivia/problem.hpp"
#include "sivia/refine.hpp"

namespace tessera::sivia {

// What the set of `tessera invert` is, and how any set is sought and stored.
std::vector<Option> problem_options();
std::vector<Option> search_options();

// With `--store auto`, a paving is kept to the greatest depth that gives no more boxes than this.
inline constexpr std::uint64_t default_stored_boxes = std::uint64_t{1} << 22;

struct Settings {
  enum class Store : std::uint8_t { none, automatic, to_depth };

  // Throws InputError.
  Settings(const Options& options, const Problem& problem);

  [[nodiscard]] bool seeks_gap() const { return gap > 0 || relative_gap > 0; }
  [[nodiscard]] int deepest() const;

  // The bits that a code needs in a pass of that depth.
  [[nodiscard]] int cell_bits(int depth) const;
  [[nodiscard]] int least_depth() const { return earlier ? earlier->depth : 0; }
  [[nodiscard]] const char* precision() const {
    return half ? "half" : single ? "single" : "double";
  }

  double gap = 0, relative_gap = 0;  // 0 where not asked for
  std::vector<double> eps;           // for each variable, if asked for
  bool seeks_verdict = false;
  std::size_t listed = 0;  // boxes
  bool own_grid = false;   // a box's depth does not give its volume
  bool exact = false;      // the cells of that grid are all decided
  std::optional<Earlier> earlier;
  std::vector<int> halvings;  // allowed, for each variable
  bool stops_at_eps = false;  // whether eps is what sets all of those
  bool single = false;        // the kernels' arithmetic, which half precision has too
  bool half = false;
  bool narrows = true;
  kernels::Compile compile = kernels::Compile::if_long;
  bool linear = true;
  bool quadratic = true;  // where the function has such a rule
  bool grid = false;
  bool estimate = false;
  std::uint64_t patience = 0;
  std::optional<std::string> output;
  Store store = Store::none;
  int store_depth = kernels::deepest_box;
};

}  // namespace tessera::sivia
