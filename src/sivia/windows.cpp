// Turns constraints into windows, moving the function's link to the other side.
#include <algorithm>

#include "kernels/interval/elementary.hpp"
#include "sivia/problem.hpp"

namespace tessera::sivia {
namespace {

using kernels::point;

constexpr double infinity = Constraint::infinity;

// Where the link reaches `level`. ReLU is 0 over a whole half-line; `from_above` takes its end.
Enclosed invert_link(Activation link, double level, bool from_above) {
  if (link == Activation::identity) return point(level);
  if (link == Activation::relu)
    return point(level > 0 || (level == 0 && from_above) ? level : -infinity);
  const double least = link == Activation::tanh ? -1 : 0;
  if (level <= least) return point(-infinity);
  if (level >= 1) return point(infinity);
  const Enclosed odds = (point(level) - point(least)) / (point(1.0) - point(level));
  return kernels::log_image(odds).range * point(link == Activation::tanh ? 0.5 : 1.0);
}

Limit before_link(Activation link, const Limit& limit, bool is_upper) {
  const bool from_above = is_upper != limit.strict;
  return {{invert_link(link, limit.value.lo, from_above).lo,
           invert_link(link, limit.value.hi, from_above).hi},
          limit.strict};
}

// The least `T` that meets a lower limit at `level`.
template <class T>
T least_allowed(double level, bool strict) {
  const T least = kernels::narrow_up<T>(level);
  return strict && least == level && level > -infinity && level < infinity ? kernels::next_up(least)
                                                                           : least;
}

}  // namespace

std::vector<int> Problem::outputs() const {
  std::vector<int> found;
  for (const Constraint& constraint : constraints) {
    if (std::ranges::find(found, constraint.subject) == found.end())
      found.push_back(constraint.subject);
  }
  return found;
}

template <class T>
std::vector<kernels::Window<T>> Problem::windows() const {
  constexpr T all = kernels::Format<T>::infinity;
  const std::vector<int> subjects = outputs();
  std::vector<kernels::Window<T>> found(subjects.size(), {-all, all, -all, all});
  std::vector<Enclosed> allowed(subjects.size(), {-infinity, infinity});
  for (const Constraint& constraint : constraints) {
    const std::size_t output = std::ranges::find(subjects, constraint.subject) - subjects.begin();
    kernels::Window<T>& window = found[output];
    const Limit lower = before_link(function->link(), constraint.lower, false);
    const Limit upper = before_link(function->link(), constraint.upper, true);
    window.inner_lo = std::max(window.inner_lo, least_allowed<T>(lower.value.hi, lower.strict));
    window.outer_lo = std::max(window.outer_lo, least_allowed<T>(lower.value.lo, lower.strict));
    window.inner_hi = std::min(window.inner_hi, -least_allowed<T>(-upper.value.lo, upper.strict));
    window.outer_hi = std::min(window.outer_hi, -least_allowed<T>(-upper.value.hi, upper.strict));
    Enclosed& limits = allowed[output];
    limits = {std::max(limits.lo, lower.value.lo), std::min(limits.hi, upper.value.hi)};
    if (limits.lo > limits.hi) window = {all, -all, all, -all};  // the constraints contradict
  }
  return found;
}

template std::vector<kernels::Window<float>> Problem::windows() const;
template std::vector<kernels::Window<double>> Problem::windows() const;

}  // namespace tessera::sivia
