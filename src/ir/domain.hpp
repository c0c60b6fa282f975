// A box of real numbers. Its ends are often decimals that no double holds, so each is enclosed.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/calendar.hpp"
#include "core/text.hpp"
#include "kernels/interval/interval.hpp"

namespace tessera {

using Enclosed = kernels::Interval<double>;

inline Enclosed enclose_decimal(const std::string& literal) {
  return {parse_rounded(literal, Rounding::down), parse_rounded(literal, Rounding::up)};
}

struct SideDistribution;

struct Variable {
  std::string name;
  Enclosed lower, upper;
  // On a model's own grid, with both ends. Each cell but the first lacks its lower face.
  std::vector<double> faces = {};
  std::optional<std::string> category = std::nullopt;  // that a fixed one stands for
  std::array<double, 2> nearest_ends = {};  // the doubles nearest to ends that are none themselves
  Calendar calendar = Calendar::none;       // by which its values are shown and typed
  // It takes only the integers in its range, whose ends lie half-way between two. Each then has a
  // width of 1.
  bool is_integer = false;
  // The integers from 0 stand for these categories of a table, which its cells hold as these codes.
  std::vector<std::string> categories = {};
  std::vector<double> codes = {};
  bool may_be_missing = false, is_missing = false;  // The second is for a fixed one.
  std::shared_ptr<const SideDistribution> distribution = nullptr;
  // Its side is then not its own range, but that of one of the independent variables that it is
  // made of.
  bool is_correlated = false;

  // Whether both ends are one number. It is then a parameter, and no side of any box.
  [[nodiscard]] bool is_fixed() const {
    return !may_be_missing && lower.lo == upper.lo && lower.hi == upper.hi &&
           lower.hi - lower.lo <= 0x1p-48 * (abs(lower).lo + 1);
  }
  // Of a fixed one: the double nearest to its value.
  [[nodiscard]] double nearest_value() const;
  // The same variable with one value, or with NaN for a missing one.
  [[nodiscard]] Variable fixed_at(double value) const;

  [[nodiscard]] bool is_categorical() const { return !codes.empty(); }
  // The ends as doubles that it takes.
  [[nodiscard]] double least_value() const;
  [[nodiscard]] double greatest_value() const;
  // What a table's cell holds where it has this value.
  [[nodiscard]] double cell_at(double value) const;
  // Leaves it only the integers of its range, and returns false if there is none.
  bool keep_integers();
  // With one category, it becomes fixed.
  void set_categories(std::vector<double> own_codes, std::vector<std::string> names);

  // Makes cells with a face at each threshold, and halves the widest until they are a power of two.
  // The ends become the doubles that a table's cells would be.
  // Unless `is_stepwise`, each of a few integers gets a cell of its own.
  void set_grid(std::vector<double> thresholds, bool is_stepwise);
  [[nodiscard]] int grid_bits() const;
  // From a code of 52 bits to its place, and back.
  [[nodiscard]] Enclosed at(double code) const;
  [[nodiscard]] Enclosed code_of(double value) const;

  // A value for a result: a number, or on a calendar its text, with any part of a day.
  [[nodiscard]] std::string spell(double value) const;

  // The integers or the categories of a side, such as "{2, ..., 7}".
  [[nodiscard]] std::string spell_integers(Enclosed side) const;

  [[nodiscard]] Enclosed width() const { return upper - lower; }
  [[nodiscard]] Enclosed radius() const { return width() * kernels::point(0.5); }
  [[nodiscard]] Enclosed middle() const {
    return lower * kernels::point(0.5) + upper * kernels::point(0.5);
  }
};

using Domain = std::vector<Variable>;

inline Variable unbounded(std::string name) {
  const auto far = kernels::infinity<double>();
  return {std::move(name), kernels::point(-far), kernels::point(far)};
}

inline bool has_own_grid(const Domain& domain) {
  return !domain.empty() && !domain[0].faces.empty();
}

inline bool has_distribution(const Domain& domain) {
  return !domain.empty() && domain[0].distribution;
}

inline Domain free_part(Domain inputs) {
  std::erase_if(inputs, [](const Variable& variable) { return variable.is_fixed(); });
  return inputs;
}

// Under a distribution it is 1.
inline Enclosed volume_of(const Domain& domain) {
  Enclosed volume = kernels::point(1.0);
  if (has_distribution(domain)) return volume;
  for (const Variable& variable : domain) volume = volume * variable.width();
  return volume;
}

}  // namespace tessera
