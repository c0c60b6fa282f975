// A point that is proved to lie in a set.
#pragma once

#include <span>

#include "core/document.hpp"
#include "prove/problem.hpp"

namespace tessera::prove {

// An input's value: a number, or the category that a fixed column has.
struct InputValue {
  void fields(Archive& a) { a.reads_text() || category ? a.value(category) : a.value(number); }
  double number = 0;
  std::optional<std::string> category;
};

struct Witness {
  // An end that is not finite is left out.
  using Outputs = std::vector<std::array<std::optional<double>, 2>>;

  void fields(Archive& a) { a("names", names)("point", point).optional("outputs", outputs); }

  std::vector<std::string> names;
  std::vector<InputValue> point;
  Outputs outputs;
};

Witness::Outputs ends_of(const std::vector<Enclosed>& outputs);
// `point` is the problem's inputs, with each fixed.
Witness witness_at(const Problem& problem, const Domain& point);

// Returns the point, and for a network the bounds on its `outputs` there. It has the fewest
// decimals that are proved to lie in the middle half of the inner box. If the box is too small for
// that, it is a double beside it at which the condition is proved; if there is none, there is no
// witness.
std::optional<Witness> witness_in(const Problem& problem, std::span<const std::uint64_t> box);
// For a box with a proved share that cannot be halved into an inner one: some doubles across it are
// tried one by one.
std::optional<Witness> witness_across(const Problem& problem, std::span<const std::uint64_t> box);

}  // namespace tessera::prove
