#include "jobs/cost_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

namespace tessera {
namespace {

using Vector = std::vector<double>;

constexpr double usual_noise = 0.03;  // of a time
double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void subtract(Vector& from, double times, const Vector& other) {
  for (std::size_t i = 0; i < from.size(); ++i) from[i] -= times * other[i];
}

Vector centred(Vector values) {
  subtract(values, std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()),
           Vector(values.size(), 1));
  return values;
}

// Uses Gram-Schmidt, and leaves the residuals in `wanted`. Returns nothing for dependent columns.
std::optional<Vector> least_squares(std::vector<Vector> columns, Vector& wanted) {
  const std::size_t count = columns.size();
  std::vector upper(count, Vector(count));
  Vector weights(count);
  for (std::size_t j = 0; j < count; ++j) {
    const double before = dot(columns[j], columns[j]);
    for (std::size_t i = 0; i < j; ++i) {
      upper[i][j] = dot(columns[i], columns[j]) / dot(columns[i], columns[i]);
      subtract(columns[j], upper[i][j], columns[i]);
    }
    if (dot(columns[j], columns[j]) <= 1e-12 * before) return std::nullopt;
    weights[j] = dot(columns[j], wanted) / dot(columns[j], columns[j]);
    subtract(wanted, weights[j], columns[j]);
  }
  for (std::size_t i = count; i-- > 0;) weights[i] -= dot(upper[i], weights);
  return weights;
}

// The busiest rank sets the time.
Vector terms_of(const Setting& setting) {
  const auto parts = static_cast<double>(setting.parts);
  const double share = parts > 0 ? std::ceil(parts / setting.ranks) / parts : 1.0 / setting.ranks;
  const double busy = parts > 0 ? std::min<double>(setting.ranks, parts) : setting.ranks;
  return {1,
          setting.work * share,
          setting.work,
          setting.work * share * std::log2(busy),
          setting.waits * std::log2(setting.hosts),
          setting.bytes * 0x1p-20,
          std::log2(setting.ranks),
          setting.ranks - 1.0};
}

// Errors count relative to this.
double scale_of(const Vector& seconds, std::size_t i) {
  return seconds[i] + 0.01 * std::ranges::max(seconds) + 1e-9;
}

// Fits the terms whose bits are in `chosen` to all settings but one.
std::optional<Vector> fit(const std::vector<Setting>& settings, const Vector& seconds,
                          unsigned chosen, std::size_t left_out) {
  std::vector<std::size_t> terms;
  for (std::size_t term = 0; term < PhaseModel::term_names.size(); ++term) {
    if ((chosen >> term & 1U) != 0) terms.push_back(term);
  }
  std::vector<Vector> columns(terms.size());
  Vector wanted;
  for (std::size_t i = 0; i < settings.size(); ++i) {
    if (i == left_out) continue;
    wanted.push_back(seconds[i] / scale_of(seconds, i));
    for (std::size_t j = 0; j < terms.size(); ++j)
      columns[j].push_back(terms_of(settings[i])[terms[j]] / scale_of(seconds, i));
  }
  const std::optional<Vector> found = least_squares(columns, wanted);
  if (!found) return std::nullopt;
  Vector weights(PhaseModel::term_names.size());
  for (std::size_t j = 0; j < terms.size(); ++j) weights[terms[j]] = (*found)[j];
  return weights;
}

}  // namespace

PhaseModel::PhaseModel(const std::vector<Setting>& settings, const Vector& seconds, bool is_start)
    : weights_(term_names.size()) {
  // Where the work follows the ranks, the two cannot be told apart, and the ranks stand for both.
  const auto is_steady = [&](const auto& value) {
    return std::ranges::all_of(settings, [&](const Setting& one) {
      return std::abs(value(one) / value(settings[0]) - 1) < 0.05;
    });
  };
  const unsigned barred =
      is_start ? 0b00111110U
               : 0b11000000U |
                     (is_steady([](const Setting& one) { return terms_of(one)[1]; }) ? 2U : 0U) |
                     (is_steady([](const Setting& one) { return one.work / one.ranks; }) ||
                              is_steady([](const Setting& one) { return one.work; })
                          ? 4U
                          : 0U);
  std::vector<std::pair<double, Vector>> fits;  // each with its error
  for (unsigned chosen = 1; chosen < 1U << term_names.size(); ++chosen) {
    const std::optional<Vector> whole = fit(settings, seconds, chosen, settings.size());
    if ((chosen & barred) != 0 || std::popcount(chosen) > 3 || !whole ||
        std::ranges::min(*whole) < 0)
      continue;
    double squares = 0;
    for (std::size_t i = 0; i < settings.size(); ++i) {
      const std::optional<Vector> weights = fit(settings, seconds, chosen, i);
      squares +=
          weights
              ? std::pow((dot(*weights, terms_of(settings[i])) - seconds[i]) / scale_of(seconds, i),
                         2)
              : INFINITY;
    }
    if (std::isfinite(squares))
      fits.emplace_back(std::sqrt(squares / static_cast<double>(settings.size())), *whole);
  }
  if (fits.empty()) fits.emplace_back(0, weights_).second[0] = seconds[0];
  const double least = std::ranges::min(fits).first;
  std::erase_if(fits, [&](const auto& one) { return one.first > 3 * least + 1e-9; });
  const auto trust = [](double error) { return 1 / (error * error + usual_noise * usual_noise); };
  double all = 0;
  for (const auto& one : fits) all += trust(one.first);
  for (const auto& [error, weights] : fits) subtract(weights_, -trust(error) / all, weights);
}

double PhaseModel::operator()(const Setting& setting) const {
  return dot(weights_, terms_of(setting));
}

double Outlook::network_seconds(const Setting& setting) const {
  const int nodes = nodes_for(setting.ranks);
  if (nodes == 1) return 0;
  return setting.waits * 2 * std::ceil(std::log2(nodes)) * latency + setting.bytes / bandwidth;
}

Regression fit_regression(const std::vector<std::string>& names, const std::vector<Vector>& phases,
                          const Vector& totals) {
  const Vector spread = centred(totals);
  const double variance = std::max(dot(spread, spread), 1e-300);
  Regression found{totals[0] - spread[0]};
  for (std::size_t i = 0; i < phases.size(); ++i)
    found.variance_shares[names[i]] = dot(phases[i], spread) / variance;
  std::vector<Vector> columns{Vector(totals.size(), 1)};
  std::vector<std::size_t> order(phases.size()), chosen;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t phase) {
    return std::abs(found.variance_shares[names[phase]]);
  });
  for (const std::size_t phase : order) {
    if (columns.size() + 1 >= totals.size()) break;
    columns.push_back(phases[phase]);
    Vector residuals = totals;
    const std::optional<Vector> weights = least_squares(columns, residuals);
    if (!weights || 1 - dot(residuals, residuals) / variance <= found.r2 + 1e-3) {
      columns.pop_back();
      continue;
    }
    found.r2 = 1 - dot(residuals, residuals) / variance;
    found.constant = weights->front();
    chosen.push_back(phase);
    for (std::size_t i = 0; i < chosen.size(); ++i)
      found.multiples[names[chosen[i]]] = (*weights)[i + 1];
  }
  return found;
}

}  // namespace tessera
