// Where a problem's domain comes from: `--domain`, or the bounds within a property.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "formats/condition.hpp"

namespace tessera {

// For each variable, which of an option's items is for it, if any. An item's name is a variable's,
// a whole vector's, or empty. Those without are one for all, or one for each. Throws InputError.
std::vector<std::optional<std::size_t>> match_items(const Domain& domain,
                                                    const std::vector<std::string>& names,
                                                    const std::string& source, const char* items);

// The text of `--domain`.
class Ranges {
 public:
  // Names take the spelling of a model's `columns`.
  explicit Ranges(const std::string& text, const std::vector<std::string>& columns = {});

  // Empty unless every range has one.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool names(const std::string& variable) const {
    return std::ranges::count(names_, variable) > 0;
  }
  void apply_to(Domain& domain) const;

 private:
  std::string source_;
  std::vector<std::string> names_;
  Domain ends_;
};

// The least box that a condition's bounds on single variables show to hold its set, under `given`.
// Bounds that then hold on all of the domain are taken out of the condition.
void take_domain_from(Condition& condition, const Formula& formula, const Ranges& given,
                      Domain& domain);

// Throws InputError unless the domain can be paved. `source` is where it came from.
void check_domain(const Domain& inputs, const std::string& source);

}  // namespace tessera
