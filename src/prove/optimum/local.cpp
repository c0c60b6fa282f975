// Limited-memory BFGS within the bounds minimises an augmented Lagrangian. Samples along each axis
// lead out of a local minimum, and Newton steps at the end restore feasibility.
#include "prove/optimum/local.hpp"

#include <deque>
#include <numeric>

namespace tessera::prove::optimum {
namespace {

constexpr double allowed_cost = 2e8;  // in the units of Bounder::point_cost
constexpr std::size_t remembered_steps = 12, max_restored = 200;

double dot(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_to(Numbers& sum, double factor, const Numbers& more) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * more[i];
}

class LocalSearch {
 public:
  LocalSearch(const Block& block, Bounder& bounder, verify::Box start)
      : block_(block),
        bounder_(bounder),
        n_(block.sides.size()),
        count_(block.inequalities.size()),
        seed_(start[verify::BoxWord::id]),
        points_(n_ * lanes),
        multipliers_(count_),
        scales_(count_, 1),
        left_(std::max(allowed_cost / bounder.point_cost(), 12.0)) {
    for (std::size_t i = 0; i < n_; ++i) {
      const Enclosed side = window(start.side(static_cast<int>(i)), 0, 10);
      x_.push_back(within(i, side.lo + (side.hi - side.lo) * random()));
      const Enclosed whole = block.sides[i].inner;
      units_.push_back(block.sides[i].is_integer
                           ? 0
                           : std::min(whole.hi - whole.lo, std::max(std::abs(x_[i]), 1.0)));
    }
  }

  Numbers run() {
    if (count_ > 1) {
      restore();
      choose_scales();
    }
    for (int turn = 0; turn < 4 && left_ > 0; ++turn) {
      for (int update = 0; update < (count_ > 1 ? 10 : 1) && left_ > 0; ++update) {
        descend();
        if (update_multipliers()) break;
      }
      if (count_ > 1) restore();
      if (!scan()) break;
    }
    return best_;
  }

 private:
  double random() { return static_cast<double>(verify::mixed(seed_, ++draws_) >> 11U) * 0x1p-53; }

  // Of a huge range, the part around a value.
  static Enclosed window(Enclosed side, double value, double reach) {
    if (side.hi - side.lo < 1e5 * std::max(abs(side).lo, 1.0)) return side;
    const double middle = std::clamp(value, std::max(side.lo, -1e290), std::min(side.hi, 1e290)),
                 size = reach * std::max(std::abs(middle), 1.0);
    return intersect(side, Enclosed{middle - size, middle + size});
  }

  [[nodiscard]] double within(std::size_t i, double value) const {
    const Side& side = block_.sides[i];
    return std::clamp(std::isnan(value) ? 0
                      : side.is_integer ? std::floor(value + 0.5)
                                        : value,
                      side.inner.lo, side.inner.hi) +
           0.0;
  }

  [[nodiscard]] Numbers lane_of(const Numbers& rows, int lane) const {
    Numbers own(rows.size() / lanes);
    for (std::size_t i = 0; i < own.size(); ++i) own[i] = rows[i * lanes + lane];
    return own;
  }

  [[nodiscard]] double excess(std::size_t j, int lane) const {
    return values_[j * lanes + lane] - block_.inequalities[j].inner;
  }
  [[nodiscard]] double pressure(std::size_t j, int lane) const {
    return std::max(multipliers_[j] + penalty_ * excess(j, lane) * scales_[j], 0.0);
  }
  // Rounding may take this much off a limit.
  [[nodiscard]] double margin(std::size_t j) const {
    return 0x1p-46 * std::abs(block_.inequalities[j].inner) + std::min(0x1p-44 / scales_[j], 1e-9);
  }

  // Evaluates `point(variable, lane)`, and returns the lane with the least merit, and that merit.
  template <class Point>
  std::pair<int, double> evaluate(const Point& point) {
    for (std::size_t i = 0; i < n_; ++i) {
      for (int lane = 0; lane < lanes; ++lane) points_[i * lanes + lane] = point(i, lane);
    }
    bounder_.evaluate(points_, values_);
    --left_;
    std::pair least{0, HUGE_VAL};
    for (int lane = 0; lane < lanes; ++lane) {
      double merit = values_[lane] * scales_[0];
      bool is_feasible = values_[lane] < best_value_ && std::isfinite(values_[lane]);
      for (std::size_t j = 1; j < count_; ++j) {
        merit += pressure(j, lane) * pressure(j, lane) / (2 * penalty_);
        is_feasible = is_feasible && excess(j, lane) <= -margin(j) / 2;
      }
      if (merit < least.second && std::isfinite(merit)) least = {lane, merit};
      if (!is_feasible) continue;
      best_value_ = values_[lane];
      best_ = lane_of(points_, lane);
    }
    return least;
  }

  double evaluate_here() {
    return evaluate([&](std::size_t i, int /*lane*/) { return x_[i]; }).second;
  }

  // In the variables' units. All lanes must hold one point.
  std::vector<Numbers> gradients_of(const std::vector<std::size_t>& wanted) {
    std::vector<Numbers> rows;
    for (std::size_t first = 0; first < wanted.size(); first += lanes) {
      const auto count = static_cast<int>(std::min<std::size_t>(lanes, wanted.size() - first));
      Numbers weights(count_ * lanes);
      for (int lane = 0; lane < count; ++lane) weights[wanted[first + lane] * lanes + lane] = 1;
      bounder_.gradients(weights, slopes_);
      for (int lane = 0; lane < count; ++lane) rows.push_back(scaled_slopes(lane));
    }
    return rows;
  }

  [[nodiscard]] Numbers scaled_slopes(int lane) const {
    Numbers own = lane_of(slopes_, lane);
    for (std::size_t i = 0; i < n_; ++i)
      own[i] = std::abs(own[i] * units_[i]) < 1e150 ? own[i] * units_[i] : 0;
    return own;
  }

  Numbers merit_gradient(int lane) {
    Numbers weights(count_ * lanes);
    for (std::size_t j = 0; j < count_; ++j)
      weights[j * lanes + lane] = scales_[j] * (j == 0 ? 1 : pressure(j, lane));
    bounder_.gradients(weights, slopes_);
    --left_;
    return scaled_slopes(lane);
  }

  void choose_scales() {
    std::vector<std::size_t> all(std::min(count_, max_restored));
    std::iota(all.begin(), all.end(), 0);
    evaluate_here();
    const std::vector<Numbers> rows = gradients_of(all);
    for (const std::size_t j : all)
      scales_[j] = dot(rows[j], rows[j]) > 1e-20 ? 1 / std::sqrt(dot(rows[j], rows[j])) : 1;
  }

  [[nodiscard]] bool is_blocked(std::size_t i, double move) const {
    return move < 0 ? x_[i] <= block_.sides[i].inner.lo : x_[i] >= block_.sides[i].inner.hi;
  }

  // Each line search tries eight lengths at once.
  void descend() {
    constexpr std::array<double, lanes> lengths{1, 8, 2.5, 0.5, 0.2, 0.05, 0.008, 0.001};
    std::deque<std::array<Numbers, 2>> history;  // each step, and the change in the gradient
    double merit = evaluate_here(), reach = 0.1;
    Numbers gradient = merit_gradient(0);
    for (int turn = 0, idle = 0; turn < (count_ > 1 ? 100 : 3000) && idle < 4 && left_ > 0;
         ++turn) {
      Numbers direction(n_), factors;
      for (std::size_t i = 0; i < n_; ++i)
        direction[i] = is_blocked(i, -gradient[i]) ? 0 : -gradient[i];
      const double size = std::sqrt(dot(direction, direction));
      if (!(size > 0)) return;
      for (const auto& [step, change] : history)
        add_to(direction, -factors.emplace_back(dot(step, direction) / dot(step, change)), change);
      const double scale =
          history.empty() ? reach / size
                          : dot(history[0][0], history[0][1]) / dot(history[0][1], history[0][1]);
      for (double& part : direction) part *= scale;
      for (std::size_t k = history.size(); k-- > 0;)
        add_to(direction,
               factors[k] - dot(history[k][1], direction) / dot(history[k][0], history[k][1]),
               history[k][0]);
      const auto [lane, found] = evaluate([&](std::size_t i, int own) {
        return is_blocked(i, -gradient[i])
                   ? x_[i]
                   : within(i, x_[i] + lengths.at(own) * direction[i] * units_[i]);
      });
      idle = found < merit - 1e-13 * std::abs(merit) - 1e-18 ? 0 : idle + 1;
      if (!(found < merit)) {
        reach = history.empty() ? reach * 1e-3 : std::sqrt(dot(history[0][0], history[0][0]));
        history.clear();
        continue;
      }
      const Numbers next = lane_of(points_, lane);
      Numbers step(n_), change = merit_gradient(lane);
      for (std::size_t i = 0; i < n_; ++i) {
        step[i] = units_[i] > 0 ? (next[i] - x_[i]) / units_[i] : 0;
        change[i] -= std::exchange(gradient[i], change[i]);
        if (step[i] == 0) change[i] = 0;
      }
      if (history.empty()) reach *= lengths.at(lane);
      if (dot(step, change) > 1e-12 * std::sqrt(dot(step, step) * dot(change, change)))
        history.push_front({step, change});
      if (history.size() > remembered_steps) history.pop_back();
      x_ = next;
      merit = found;
    }
  }

  // Returns whether they have settled.
  bool update_multipliers() {
    evaluate_here();
    double change = 0;
    for (std::size_t j = 1; j < count_; ++j) {
      const double next = std::isfinite(pressure(j, 0)) ? pressure(j, 0) : 0;
      change = std::max(change, std::abs(next - std::exchange(multipliers_[j], next)) / penalty_);
    }
    if (change > std::exchange(last_change_, change) / 4) penalty_ = std::min(penalty_ * 10, 1e8);
    return change < 1e-9;
  }

  // Along each axis, it samples the whole range and all scales near the point, and then closes in
  // on the best sample. Returns whether that led anywhere.
  bool scan() {
    double merit = evaluate_here();
    bool has_moved = false;
    const auto offset = static_cast<std::size_t>(random() * static_cast<double>(n_));
    for (std::size_t turn = 0; turn < n_ && left_ > 0; ++turn) {
      const std::size_t axis = (offset + turn) % n_;
      const Enclosed side = window(block_.sides[axis].inner, x_[axis], 16);
      const double width = side.hi - side.lo;
      double best = HUGE_VAL, place = x_[axis], reach = 0;
      for (int pass = 0; pass < 10; ++pass) {
        std::array<double, lanes> tried{};
        const double near = pass < 4   ? width / 32
                            : pass < 7 ? std::ldexp(width, 6 - 2 * pass)
                                       : reach;
        for (int lane = 0; lane < lanes; ++lane)
          tried.at(lane) = within(
              axis, pass < 4 ? side.lo + near * (pass * lanes + lane + random())
                             : (pass < 7 ? x_[axis] : place) + near * ((lane + random()) / 4 - 1));
        const auto [lane, found] =
            evaluate([&](std::size_t i, int own) { return i == axis ? tried.at(own) : x_[i]; });
        if (found < best || pass >= 7) reach = pass < 4 ? near : near / 4;
        if (found < best) std::tie(best, place) = std::pair(found, tried.at(lane));
      }
      if (!(best < merit - 1e-10 * std::abs(merit))) continue;
      merit = best;
      x_[axis] = place;
      has_moved = true;
    }
    return has_moved;
  }

  // Each step is the shortest that meets the linearised constraints which have been violated, by
  // Hildreth's method.
  void restore() {
    for (int turn = 0; turn < 12; ++turn) {
      evaluate_here();
      std::vector<std::size_t> near;
      bool is_feasible = true;
      for (std::size_t j = 1; j < count_; ++j) {
        if (std::isnan(excess(j, 0))) return;
        is_feasible = is_feasible && excess(j, 0) <= -margin(j) / 2;
        if (near.size() < max_restored && (count_ <= max_restored || excess(j, 0) > -margin(j)))
          near.push_back(j);
      }
      if (is_feasible) return;
      const Numbers step = shortest_step(near, gradients_of(near));
      for (std::size_t i = 0; i < n_; ++i) x_[i] = within(i, x_[i] + step[i] * units_[i]);
    }
    evaluate_here();
  }

  // It aims a little past each limit that is violated, but within an equality's tolerance.
  [[nodiscard]] Numbers shortest_step(const std::vector<std::size_t>& near,
                                      const std::vector<Numbers>& rows) const {
    Numbers step(n_), duals(rows.size()), pushes(n_);
    const double sweeps = std::clamp(2e6 / static_cast<double>(rows.size() * n_), 5.0, 300.0);
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      for (std::size_t k = 0; k < rows.size(); ++k) {
        const double miss = excess(near[k], 0), size = dot(rows[k], rows[k]);
        if (!(size > 0) || std::isinf(miss)) continue;
        const double change = std::max(
            (miss + margin(near[k]) + std::clamp(miss / 8, 0.0, 4e-9) + dot(rows[k], step)) / size,
            -duals[k]);
        duals[k] += change;
        add_to(step, -change, rows[k]);
      }
      for (std::size_t i = 0; i < n_; ++i) {
        if (units_[i] == 0) continue;
        const double wanted = step[i] + pushes[i];
        step[i] = std::clamp(wanted, (block_.sides[i].inner.lo - x_[i]) / units_[i],
                             (block_.sides[i].inner.hi - x_[i]) / units_[i]);
        pushes[i] = wanted - step[i];
      }
    }
    return step;
  }

  const Block& block_;
  Bounder& bounder_;
  std::size_t n_, count_;
  std::uint64_t seed_, draws_ = 0;
  Numbers x_, units_, points_, values_, slopes_, multipliers_, scales_, best_;
  double left_;  // evaluations
  double penalty_ = 10, last_change_ = HUGE_VAL, best_value_ = HUGE_VAL;
};

}  // namespace

Numbers search_locally(const Block& block, Bounder& bounder, verify::Box start) {
  return LocalSearch(block, bounder, start).run();
}

}  // namespace tessera::prove::optimum
