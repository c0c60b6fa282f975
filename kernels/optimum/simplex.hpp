// Minimises a plane over the cube from -1 to 1 under the planes of some inequalities, by the dual
// simplex method on a dense tableau. It only finds multipliers and a point, which others check.
#pragma once

#include "kernels/optimum/batch.hpp"

namespace tessera::kernels::optimum {

class Simplex {
 public:
  // It takes the open inequalities that have a plane, as far as there is room.
  TESSERA_RULE Simplex(const BoxBatch& batch, int column)
      : batch_(batch), column_(column), n_(batch.variables) {
    const int most = batch.program_rows();
    solution = batch.at<double>(batch.scratch_row(), column);
    spare = solution.from(n_);
    costs_ = spare.from(3 * n_);
    values_ = costs_.from(n_);
    outside_ = values_.from(n_);
    multipliers = outside_.from(n_);
    taken_ = multipliers.from(most);
    scales_ = taken_.from(most);
    limits_ = scales_.from(most);
    inside_ = limits_.from(most);
    tableau_ = inside_.from(most);
    for (int j = 1; j < batch.count && rows < most; ++j) {
      const Reals<double> own = batch.at<double>(batch.plane_row(j), column);
      if (own[PlaneRow::is_open] == 0 || !is_finite(own)) continue;
      const double size = reach(own);
      if (!(size > 1e-200) ||
          own[PlaneRow::constant] + own[PlaneRow::thickness] + size < batch.inequalities[j].inner)
        continue;
      scales_.set(rows, 1 / size);
      taken_.set(rows++, j);
    }
  }

  [[nodiscard]] TESSERA_RULE int inequality(int row) const { return static_cast<int>(taken_[row]); }
  [[nodiscard]] TESSERA_RULE Reals<double> plane(int j) const {
    return batch_.at<double>(batch_.plane_row(j), column_);
  }
  [[nodiscard]] TESSERA_RULE double reach(Reals<double> own) const {
    double sum = 0;
    for (int i = 0; i < n_; ++i) sum += vabs(own[PlaneRow::slopes + i]);
    return sum;
  }
  [[nodiscard]] TESSERA_RULE bool is_finite(Reals<double> own) const {
    return vabs(own[PlaneRow::constant]) + reach(own) < 1e300;
  }

  // With `is_inner`, the planes are raised by their thickness, so the point is likely to be
  // feasible. Returns false if there is none, and the multipliers then go without the objective.
  TESSERA_RULE bool solve(bool is_inner) {
    begin(is_inner);
    for (int turns = 2 * (n_ + rows) + 8;; --turns) {
      int row = -1;
      double worst = 1e-12, direction = 0;
      for (int r = 0; r < rows; ++r) {
        double value = 0;
        for (int c = 0; c < n_; ++c) value += tableau_[r * n_ + c] * values_[c];
        const auto which = static_cast<int>(inside_[r]);
        if (which < n_) solution.set(which, value);
        const double excess = which < n_ ? vabs(value) - 1 : value - limits_[which - n_];
        if (!(excess > worst)) continue;
        worst = excess;
        row = r;
        direction = which < n_ && value < 0 ? 1 : -1;
      }
      if (row < 0 || turns == 0) return finish(costs_, -1, -1), true;
      const int entering = choose_column(row, direction);
      if (entering < 0)
        return finish(tableau_.from(row * n_), direction, static_cast<int>(inside_[row])), false;
      exchange(row, entering, direction);
    }
  }

  int rows = 0;
  Reals<double> solution{}, multipliers{};
  Reals<double> spare{};  // three rows for each variable, for the caller

 private:
  TESSERA_RULE void begin(bool is_inner) const {
    const bool has_objective = is_finite(plane(0));
    for (int c = 0; c < n_; ++c) {
      costs_.set(c, has_objective ? plane(0)[PlaneRow::slopes + c] : 0);
      values_.set(c, costs_[c] < 0 ? 1 : -1);
      outside_.set(c, c);
    }
    for (int r = 0; r < rows; ++r) {
      const Reals<double> own = plane(inequality(r));
      const Inequality limit = batch_.inequalities[inequality(r)];
      const double margin =
          own[PlaneRow::thickness] + 0x1p-42 * (vabs(limit.inner) + 1 / scales_[r]);
      limits_.set(r, ((is_inner ? limit.inner - margin : limit.outer) - own[PlaneRow::constant]) *
                         scales_[r]);
      inside_.set(r, n_ + r);
      for (int c = 0; c < n_; ++c) tableau_.set(r * n_ + c, own[PlaneRow::slopes + c] * scales_[r]);
    }
  }

  // Of the variables that can move the row back, the one whose cost turns first.
  [[nodiscard]] TESSERA_RULE int choose_column(int row, double direction) const {
    int best = -1;
    double cost = 0, size = 0;
    for (int c = 0; c < n_; ++c) {
      const double move = outside_[c] < n_ && values_[c] < 0 ? 1 : -1;
      const double gain = tableau_[row * n_ + c] * move * direction, own = vabs(costs_[c]);
      if (!(gain > 1e-11) ||
          (best >= 0 && (own * size > cost * gain || (own * size == cost * gain && gain <= size))))
        continue;
      best = c;
      cost = own;
      size = gain;
    }
    return best;
  }

  TESSERA_RULE void exchange(int row, int column, double direction) const {
    const Reals<double> pivot = tableau_.from(row * n_);
    const double inverse = 1 / pivot[column];
    for (int c = 0; c < n_; ++c) pivot.set(c, c == column ? inverse : -pivot[c] * inverse);
    for (int r = -1; r < rows; ++r) {
      const Reals<double> own = r < 0 ? costs_ : tableau_.from(r * n_);
      const double factor = own[column];
      if (r == row || factor == 0) continue;
      own.set(column, 0);
      for (int c = 0; c < n_; ++c) own.set(c, own[c] + factor * pivot[c]);
    }
    const auto leaving = static_cast<int>(inside_[row]);
    inside_.set(row, outside_[column]);
    outside_.set(column, leaving);
    values_.set(column, leaving < n_ ? -direction : limits_[leaving - n_]);
  }

  TESSERA_RULE void finish(Reals<double> factors, double sign, int violated) const {
    for (int r = 0; r < rows; ++r) multipliers.set(r, violated == n_ + r ? scales_[r] : 0);
    for (int c = 0; c < n_; ++c) {
      const auto which = static_cast<int>(outside_[c]);
      which < n_ ? solution.set(which, values_[c])
                 : multipliers.set(which - n_, vmax(sign * factors[c] * scales_[which - n_], 0.0));
    }
  }

  const BoxBatch& batch_;
  int column_, n_;
  // Variables are numbered first, and then the rows. Those `inside_` the basis each have a row of
  // the tableau, in terms of those `outside_`, which are at a bound.
  Reals<double> costs_{}, values_{}, outside_{}, taken_{}, scales_{}, limits_{}, inside_{},
      tableau_{};
};

}  // namespace tessera::kernels::optimum
