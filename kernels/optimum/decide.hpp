// Bounds a box from its planes, clips it, and chooses its probe and the side to split. Any
// multipliers that are not negative give a sound bound, so no error of the simplex method matters.
#pragma once

#include "kernels/interval/special.hpp"
#include "kernels/optimum/simplex.hpp"

namespace tessera::kernels::optimum {

class Decider {
 public:
  TESSERA_RULE Decider(const BoxBatch& batch, int column)
      : batch_(batch),
        n_(batch.variables),
        results_(batch.at<double>(0, column)),
        sides_(batch.at<double>(batch.tape_row(), column)),
        smear_(batch.at<double>(batch.scores_row(), column)),
        program_(batch, column),
        slopes_(program_.spare),
        ranges_(program_.spare.from(n_)) {}

  TESSERA_RULE void run() {
    for (int i = 0; i < n_; ++i) set(ranges_, i, {-1, 1});
    const bool is_feasible = program_.solve(false),
               has_objective = is_feasible && program_.is_finite(program_.plane(0));
    double lower = vmax(program_.plane(0)[PlaneRow::least], results_[ResultRow::lower]);
    const double least = clip(has_objective, 0, program_.rows, true);
    if (has_objective) lower = vmax(least, lower);
    bool is_closed = lower >= batch_.cutoff || (!has_objective && least > 0);
    bool is_pressed = !is_feasible;
    for (int row = 0; row < program_.rows; ++row) {
      is_closed = is_closed || clip(false, row, row + 1, false) > 0;
      is_pressed = is_pressed || program_.multipliers[row] > 0;
    }
    if (!is_closed) score_sides(has_objective);
    if (!is_closed && is_pressed && !program_.solve(true)) program_.solve(false);
    for (int i = 0; i < n_ && !is_closed; ++i) is_closed = !place_side(i, is_pressed);
    results_.set(ResultRow::is_closed, is_closed ? 1 : 0);
    results_.set(ResultRow::lower, lower);
    if (!is_closed) results_.set(ResultRow::side, side_to_split());
  }

 private:
  TESSERA_RULE static Interval<double> get(Reals<double> rows, int i) {
    return {rows[2 * i], rows[2 * i + 1]};
  }
  TESSERA_RULE static void set(Reals<double> rows, int i, Interval<double> x) {
    rows.set(2 * i, x.lo);
    rows.set(2 * i + 1, x.hi);
  }

  // Adds up some rows less their limits, and perhaps the objective. Returns a lower bound on that
  // sum, and keeps t to where it can be at most 0, or the cutoff.
  [[nodiscard]] TESSERA_RULE double clip(bool has_objective, int first, int end,
                                         bool is_weighted) const {
    double constant = 0, size = 0;
    for (int i = 0; i < n_; ++i) slopes_.set(i, 0);
    for (int row = has_objective ? -1 : first; row < end; ++row) {
      const int j = row < 0 ? 0 : program_.inequality(row);
      const double weight = row < 0 || !is_weighted ? 1 : program_.multipliers[row],
                   limit = row < 0 ? 0 : batch_.inequalities[j].outer;
      if (weight == 0) continue;
      const Reals<double> plane = program_.plane(j);
      constant += weight * (plane[PlaneRow::constant] - limit);
      size += weight * (vabs(plane[PlaneRow::constant]) + vabs(limit) + program_.reach(plane));
      for (int i = 0; i < n_; ++i)
        slopes_.set(i, slopes_[i] + weight * plane[PlaneRow::slopes + i]);
    }
    if (!(size < 1e300)) return -infinity<double>();
    for (int i = 0; i < n_; ++i)
      constant += slopes_[i] * ranges_[slopes_[i] > 0 ? 2 * i : 2 * i + 1];
    const double least =
        constant - ((n_ + end - first + 8) * 0x1p-51 * size + Format<double>::speck);
    const double room = sub_up(has_objective ? batch_.cutoff : 0, least);
    for (int i = 0; i < n_ && room >= 0; ++i) {
      if (!(room < 2 * vabs(slopes_[i]))) continue;
      const double reach = room / vabs(slopes_[i]) + 0x1p-49;
      const Interval<double> t = get(ranges_, i);
      set(ranges_, i,
          slopes_[i] > 0 ? Interval<double>{t.lo, vmin(t.hi, t.lo + reach)}
                         : Interval<double>{vmax(t.lo, t.hi - reach), t.hi});
    }
    return least;
  }

  // The bound's own error counts most, and then that of the constraints which it does not yet use.
  // The smear decides where the planes say less than the ranges do.
  TESSERA_RULE void score_sides(bool has_objective) const {
    double total = Format<double>::speck, all_smear = Format<double>::speck;
    for (int i = 0; i < n_; ++i) {
      double effect = has_objective ? program_.plane(0)[PlaneRow::slopes + n_ + i] : 0;
      for (int row = 0; row < program_.rows; ++row)
        effect += program_.multipliers[row] *
                  program_.plane(program_.inequality(row))[PlaneRow::slopes + n_ + i];
      slopes_.set(i, effect < 1e300 ? effect : 0);
      total += slopes_[i];
      all_smear += smear_[i];
    }
    for (int i = 0; i < n_; ++i) smear_.set(i, slopes_[i] / total + 0.5 * smear_[i] / all_smear);
    for (int row = 0; row < program_.rows; ++row) {
      const Reals<double> plane = program_.plane(program_.inequality(row));
      const double size = (plane[PlaneRow::thickness] + program_.reach(plane)) * program_.rows;
      for (int i = 0; i < n_; ++i)
        smear_.set(i, smear_[i] + vmax(plane[PlaneRow::slopes + n_ + i] / size, 0.0));
    }
  }

  // Returns false if nothing is left of it.
  [[nodiscard]] TESSERA_RULE bool place_side(int i, bool is_pressed) const {
    Interval<double> side = get(sides_, i);
    const Interval<double> t = get(ranges_, i);
    const Side whole = batch_.sides[i];
    const double centre = centre_of(side), radius = radius_about(side, centre);
    if (radius < infinity<double>() && (t.lo > -1 || t.hi < 1))
      side = intersect(side, Interval<double>{add_down(centre, mul_down(radius, t.lo)),
                                              add_up(centre, mul_up(radius, t.hi))});
    if (whole.is_integer) side = {-floor_at(-side.lo), floor_at(side.hi)};
    double probe =
        is_pressed && radius < 1e300 ? centre + radius * program_.solution[i] : centre_of(side);
    probe = vmin(vmax(whole.is_integer ? floor_at(probe + 0.5) : probe, side.lo), side.hi);
    results_.set(ResultRow::probe + i, vmin(vmax(probe, whole.inner.lo), whole.inner.hi) + 0.0);
    set(sides_, i, side);
    return side.lo <= side.hi;
  }

  // A side that does not matter is not split, unless none is known to.
  [[nodiscard]] TESSERA_RULE int side_to_split() const {
    int best = -1;
    double most = 0, all = 0;
    for (int i = 0; i < n_; ++i) all += smear_[i];
    for (int i = 0; i < n_; ++i) {
      const Interval<double> side = get(sides_, i);
      const double size = vmin(abs(side).hi, Format<double>::largest),
                   width = vmin(side.hi, size) - vmax(side.lo, -size);
      const double score = all > 0 ? smear_[i] : width;
      if (!(width > 0x1p-50 * size && width > 1e-300 && score > most)) continue;
      best = i;
      most = score;
    }
    return best;
  }

  const BoxBatch& batch_;
  int n_;
  Reals<double> results_, sides_, smear_;
  Simplex program_;
  Reals<double> slopes_, ranges_;
};

// This step has one item.
struct Decide {
  BoxBatch batch;

  template <class V>
  TESSERA_RULE void run(int /*item*/, int first) const {
    for (int column = first; column < first + Lanes<V>::count; ++column) {
      const Reals<double> results = batch.at<double>(0, column);
      for (int i = 0; i < batch.variables; ++i) results.set(ResultRow::probe + i, 0);
      if (results[ResultRow::is_closed] == 0) Decider(batch, column).run();
    }
  }
};

}  // namespace tessera::kernels::optimum
