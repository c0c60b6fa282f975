// A block's objective and constraints on one device: their bounds over boxes, and their values and
// gradients at points. Each thread needs its own. All give the same bits on every device.
#pragma once

#include "kernels/device/columns.hpp"
#include "prove/optimum/problem.hpp"
#include "prove/verify/boxes.hpp"

namespace tessera::prove::optimum {

using Numbers = std::vector<double>;

// Points are taken this many at a time, with a row for each variable or inequality.
inline constexpr int lanes = kernels::column_block;

class Bounder {
 public:
  static std::unique_ptr<Bounder> of(const Block& block, const kernels::Device& device);
  virtual ~Bounder() = default;

  // Returns a batch on the host that has the rows up to the end of the sides. A probe's value is
  // only a guide, which `proved_value` must confirm.
  virtual kernels::optimum::BoxBatch bound(verify::Boxes boxes, double cutoff) = 0;
  // These three are for a CPU. The values have each inequality's sign, and are NaN where undefined.
  virtual void evaluate(const Numbers& points, Numbers& values) = 0;
  // At the points of the last evaluation, for the sum of the inequalities times their weights.
  virtual void gradients(const Numbers& weights, Numbers& slopes) = 0;
  // Bounds the objective from above. It is infinite unless the point is proved feasible.
  virtual double proved_value(const Numbers& point) = 0;

  // About the nanoseconds of a core for one box, and for one evaluation.
  [[nodiscard]] virtual double box_cost() const = 0;
  [[nodiscard]] virtual double point_cost() const = 0;
  [[nodiscard]] virtual std::size_t words_per_box() const = 0;
};

}  // namespace tessera::prove::optimum
