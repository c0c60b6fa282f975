// How a set is sought and stored: the parameters, and the settings that they come to for one
// problem.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/parameters.hpp"
#include "prove/problem.hpp"
#include "prove/refine.hpp"

namespace tessera::prove {

inline constexpr double default_gap = 0.01;

// With `--store auto`, a paving is kept whole if it has no more boxes than this.
inline constexpr std::uint64_t default_stored_boxes = std::uint64_t{1} << 22;

// How much of a paving to keep.
struct StoreChoice {
  enum class Kind : std::uint8_t { none, automatic, to_depth };

  static StoreChoice parse(const std::string& text);
  [[nodiscard]] std::string text() const;

  Kind kind = Kind::automatic;
  int depth = kernels::deepest_box;
};

struct SearchParameters {
  enum class Bounds : std::uint8_t { quadratic, linear, natural };
  enum class Precision : std::uint8_t { half, single, full };

  void declare(Declarer& d);
  // Declares the options that `validity` takes too.
  void declare_limits(Declarer& d, bool are_goals = false);
  // Whether it asks for something that only a paving has.
  [[nodiscard]] bool shapes_paving() const {
    return !eps.empty() || grid || max_depth || precision || enclosure || contracts;
  }
  // Tightens the goal, so that the problem takes about `factor` times the boxes.
  void enlarge(const Problem& problem, int factor);

  std::optional<double> gap, relative_gap;
  Widths eps;
  bool seeks_verdict = false, estimate = false, grid = false;
  std::optional<int> max_depth;
  std::uint64_t patience = 20000000;
  std::optional<Bounds> enclosure;
  std::optional<bool> contracts;
  std::optional<Precision> precision;
  kernels::Compile compile = kernels::Compile::if_long;
  std::string output, earlier_paving;
  StoreChoice store;
  std::optional<std::size_t> listed;
  // A paving that only shows what another search has measured ends with about so many boxes.
  std::uint64_t max_boxes = UINT64_MAX;
};

void refuse_verdict_on_tails(const SearchParameters& given, const Problem& problem);

struct Settings {
  // Throws InputError.
  Settings(const SearchParameters& given, const Problem& problem);

  [[nodiscard]] bool seeks_gap() const { return gap > 0 || relative_gap > 0; }
  [[nodiscard]] bool stores_boxes() const { return store.kind != StoreChoice::Kind::none; }
  // It is empty if no box is to be written.
  [[nodiscard]] std::string stored_choice() const {
    return stores_boxes() && !output.empty() && !estimate ? store.text() : "";
  }
  [[nodiscard]] int deepest() const;

  // The bits that a code needs in a pass of that depth.
  [[nodiscard]] int cell_bits(int depth) const;
  [[nodiscard]] int min_depth() const { return earlier ? earlier->depth : 0; }
  [[nodiscard]] const char* precision() const {
    return half ? "half" : single ? "single" : "double";
  }

  double gap = 0, relative_gap = 0;  // 0 where not asked for
  std::vector<double> eps;           // for each variable, if asked for
  std::string eps_text;
  // A verdict on a network comes from a verification before the paving, and any other from the
  // paving.
  bool verifies = false, seeks_verdict = false;
  std::size_t listed = 0;
  bool own_grid = false;  // a box's depth does not give its volume
  bool exact = false;     // the cells of that grid are all decided
  std::optional<Earlier> earlier;
  std::vector<int> halvings;  // allowed, for each variable
  bool stops_at_eps = false;  // whether eps is what sets all of those
  bool single = false;        // the kernels' arithmetic, which half precision has too
  bool half = false;
  bool contracts = true;
  kernels::Compile compile = kernels::Compile::if_long;
  bool linear = true;
  bool quadratic = true;  // where the function has such a rule
  bool grid = false;
  bool estimate = false;
  std::uint64_t patience = 0, max_boxes = UINT64_MAX;
  std::string output;
  StoreChoice store;
};

}  // namespace tessera::prove
