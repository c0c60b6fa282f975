#include "learn/tsetlin/temperature.hpp"

#include <cmath>

namespace tessera::tsetlin {
namespace {

// The grid runs from T / 256 to 16 T, with four steps to each doubling.
constexpr int steps = 49;

double temperature_at(const Settings& settings, double step) {
  return settings.threshold * std::exp2(step / 4 - 8);
}

// As in Platt's scaling, a row counts as wrong with a small chance, so that rows that are all right
// do not drive the temperature to 0.
double loss_of(double log_odds, double doubt) {
  return std::log1p(std::exp(-std::abs(log_odds))) +
         std::abs(log_odds) * (log_odds > 0 ? doubt : 1 - doubt);
}

double log_odds_of(std::span<const double> votes, std::size_t truth, double temperature) {
  double most = -HUGE_VAL, total = 0;
  for (std::size_t i = 0; i < votes.size(); ++i)
    most = i == truth ? most : std::max(most, votes[i]);
  for (std::size_t i = 0; i < votes.size(); ++i)
    total += i == truth ? 0 : std::exp((votes[i] - most) / temperature);
  return (votes[truth] - most) / temperature - std::log(total);
}

}  // namespace

void TemperatureLosses::add(const Data& data, Set set, std::span<const double> votes,
                            std::size_t stride, std::size_t all_rows) {
  const std::size_t classes = data.machine.classes();
  const bool is_multi_label = data.machine.target.is_multi_label();
  const double doubt = 1.0 / static_cast<double>(all_rows * (is_multi_label ? classes : 1) + 2);
  sums.resize(steps);
  for (int step = 0; step < steps; ++step) {
    const double temperature = temperature_at(data.machine.settings, step);
    for (std::size_t row = 0; row < votes.size() / classes; ++row) {
      const double truth = data.rows(set).truths[row * stride];
      const std::span own = votes.subspan(row * classes, classes);
      if (!is_multi_label && truth >= 0)
        sums[step] +=
            loss_of(log_odds_of(own, static_cast<std::size_t>(truth), temperature), doubt);
      for (std::size_t i = 0; is_multi_label && i < classes; ++i) {
        const double sign = data.has_class(truth, static_cast<int>(i)) ? 1 : -1;
        sums[step] += loss_of(sign * own[i] / temperature, doubt);
      }
    }
  }
}

// It takes the vertex of a parabola through the least loss and its neighbours. That is rounded, so
// that the last bits of a library's exponential have no say in it.
double TemperatureLosses::best(const Settings& settings) const {
  const auto least = std::ranges::min_element(sums);
  auto step = static_cast<double>(least - sums.begin());
  if (least != sums.begin() && least + 1 != sums.end())
    step += (least[-1] - least[1]) / (2 * (least[-1] - 2 * least[0] + least[1]));
  return static_cast<float>(temperature_at(settings, std::round(8 * step) / 8));
}

}  // namespace tessera::tsetlin
