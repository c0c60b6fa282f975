// Reads the points that `tessera query` locates, as the paving's model would read them.
#pragma once

#include "datasets/reading.hpp"
#include "prove/problem.hpp"

namespace tessera {

class Points {
 public:
  // A paving need not hold its `problem`.
  Points(Domain domain, const std::optional<prove::Problem>& problem);

  // These two throw InputError. A table's notices are returned.
  void add_typed(const std::string& text);
  std::vector<std::string> add_table(const std::string& path, datasets::Reading reading);

  // There is a row for each point, with a value for each variable of the domain.
  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  // These points have another value in a column that the paving holds fixed.
  [[nodiscard]] const std::vector<std::size_t>& strays() const { return strays_; }

 private:
  [[nodiscard]] std::vector<int> places_in(const std::vector<std::string>& header,
                                           const std::string& path,
                                           std::vector<std::string>& notices) const;

  std::size_t free_;  // The domain's variables come first, and then those that are fixed.
  Domain variables_;
  datasets::Schema schema_;  // It has a column for each of them.
  std::vector<double> values_;
  std::vector<std::size_t> strays_;
};

}  // namespace tessera
