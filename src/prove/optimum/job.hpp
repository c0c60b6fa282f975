// Global optimisation as a job.
#pragma once

#include "prove/optimum/search.hpp"
#include "prove/result.hpp"

namespace tessera::prove::optimum {

struct OptimumParameters {
  void declare(Declarer& d);
  // The gap that meets the goal while the optimum has these bounds, less a little for rounding.
  [[nodiscard]] double allowed_gap(Enclosed bounds) const;

  std::optional<double> gap, relative_gap;
  double tolerance = 1e-8;
  std::uint64_t patience = 20000000;
};

struct OptimumResult {
  enum class Ending : std::uint8_t { gap, infeasible, stalled, precision };

  OptimumResult() = default;
  // The standing is of the negative if it `maximises`. Its point has a value for each input.
  OptimumResult(const OptimumParameters& given, const Domain& inputs, bool own_maximises,
                const Standing& standing, std::optional<Ending> short_of_goal);

  void fields(Archive& a);
  [[nodiscard]] Lines describe() const;
  [[nodiscard]] Work work() const { return {static_cast<double>(boxes_evaluated)}; }
  // Returns why the goal was missed, or nothing.
  [[nodiscard]] std::string shortfall() const;

  std::string digest;
  bool maximises = false, reached = false;
  OpenRange optimum;
  std::optional<double> gap, tolerance;
  std::optional<Ending> ending;
  std::vector<std::string> names;
  std::optional<std::vector<InputValue>> point;
  std::vector<std::string> shown;  // each value as it is typed, where it is no plain number
  std::uint64_t boxes_evaluated = 0;
};

// These call no collective, and throw InputError. The first is for a formula or a network.
std::unique_ptr<Job> make_optimum_job(Context& context, const OptimumParameters& given,
                                      Draft& draft, Formula::Id objective, bool maximises);
// This one is for trees, and asks the search for trees whether one level after another is reached.
std::unique_ptr<Job> make_level_job(Context& context, const OptimumParameters& given,
                                    std::unique_ptr<Draft> draft, Formula::Id objective,
                                    bool maximises);

}  // namespace tessera::prove::optimum
