// Distributions of a problem's inputs: mixtures, in each component of which the variables are
// independent, apart from one group that is jointly normal.
#pragma once

#include <cmath>

#include "core/error.hpp"
#include "ir/domain.hpp"
#include "kernels/enclosure/density.hpp"

namespace tessera {

struct Marginal {
  enum class Kind : std::uint8_t {
    uniform,
    normal,
    log_normal,
    exponential,
    histogram,
    categorical
  };
  // The ends of a bin, like those of a support, are the doubles nearest to what was written.
  struct Bin {
    double lo = 0, hi = 0;
    Enclosed weight{1, 1};
    std::string category = {};
  };

  // Whether it is uniform on whatever range its variable has.
  [[nodiscard]] bool takes_range() const { return kind == Kind::uniform && bins.empty(); }

  Kind kind = Kind::uniform;
  Enclosed location{0, 0}, scale{1, 1};
  std::vector<Bin> bins = {};
  Enclosed support{-HUGE_VAL, HUGE_VAL};  // to which it is truncated
  std::string text = "uniform";
};

struct Component {
  struct Normal {
    std::vector<std::string> names;
    std::vector<Enclosed> mean;
    std::vector<std::vector<Enclosed>> covariance;
  };

  // It is null for a variable that is uniform by default, or jointly normal.
  [[nodiscard]] const Marginal* marginal_of(const std::string& name,
                                            bool holds_categories = false) const;
  [[nodiscard]] bool correlates(const std::string& name) const;

  Enclosed weight{1, 1};
  // A name may be a whole vector's, or empty for all other numbers. The last that fits counts.
  std::vector<std::pair<std::string, Marginal>> marginals = {};
  Normal normal = {};
  std::vector<std::string> exempt = {};  // These variables are quantified, and so have none.
};

using Distribution = std::vector<Component>;

// A marginal as it is on its variable's side of the domain.
struct SideDistribution {
  [[nodiscard]] kernels::SideMeasure measure(Enclosed from, Enclosed to) const;

  kernels::Density density;
  std::vector<Marginal::Bin> bins;  // if it is flat, with weights that add up to 1
  std::vector<double> faces;        // that the variable's grid must have
  Enclosed kept{1, 1};              // the part of the marginal that the domain's range leaves
  double tail = 0;                  // At most this much of that lies beyond the side.
  std::string text;
  // These are for a correlated variable, as in kernels::ProbabilityView. Its range in the domain
  // does not shorten its side, and becomes a condition.
  std::vector<std::pair<std::string, Enclosed>> loadings;
  Enclosed offset{0, 0}, range{-HUGE_VAL, HUGE_VAL};
};

// A component has no mass in the domain, or less than this.
inline constexpr double least_mass = 1e-250;
struct OutOfReach : InputError {
  using InputError::InputError;
};

// Whether a name is that variable's, or that of its vector.
bool is_named(const std::string& variable, const std::string& name);

// Gives each variable that is not fixed its distribution, truncated to its range, and then narrows
// that range to where all but a negligible tail lies. Throws InputError.
void distribute(Domain& domain, const Component& component);

// The binary tree of a side's cells, as in kernels::ProbabilityView.
std::vector<kernels::SideMeasure> cell_measures(const Variable& variable, int levels);
// The share of a variable's side that lies between two values, by its distribution or its width.
Enclosed share_between(const Variable& variable, Enclosed from, Enclosed to);
// At most this much probability lies beyond the domain.
double tails_of(const Domain& domain);

}  // namespace tessera
