#include "tests/reference/functions.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace tessera::reference {
namespace {

struct Operation {
  const char* pattern;
  Exact (*value)(const Exact&, const Exact&);
};

using X = const Exact&;

const std::array<Operation, 33> operations{{
    {"({0} + {1})", [](X a, X b) { return a + b; }},
    {"({0} + {1})", [](X a, X b) { return a + b; }},
    {"({0} - {1})", [](X a, X b) { return a - b; }},
    {"({0} * {1})", [](X a, X b) { return a * b; }},
    {"({0} * {1} - {0})", [](X a, X b) { return a * b - a; }},
    {"({0} / {1})", [](X a, X b) { return a / b; }},
    {"min({0}, {1})", [](X a, X b) { return a.apply(mpfr_min, b); }},
    {"max({0}, {1})", [](X a, X b) { return a.apply(mpfr_max, b); }},
    {"({0}^(x0 * 0 + {1}))", [](X a, X b) { return real_power(a, b); }},
    {"((x0 * 0 + {0})^0.3)", [](X a, X) { return real_power(a, Exact("0.3")); }},
    {"({0}^2)", [](X a, X) { return a * a; }},
    {"({0}^3)", [](X a, X) { return a * a * a; }},
    {"({0}^4)", [](X a, X) { return a * a * a * a; }},
    {"({0}^-2)", [](X a, X) { return 1 / (a * a); }},
    {"(-{0})", [](X a, X) { return 0 - a; }},
    {"abs({0})", [](X a, X) { return a.apply(mpfr_abs); }},
    {"sqrt({0})", [](X a, X) { return a.apply(mpfr_sqrt); }},
    {"exp(min({0}, 30))", [](X a, X) { return a.apply(mpfr_min, 30).apply(mpfr_exp); }},
    {"ln({0})", [](X a, X) { return log(a); }},
    {"sin({0})", [](X a, X) { return a.apply(mpfr_sin); }},
    {"cos({0})", [](X a, X) { return a.apply(mpfr_cos); }},
    {"tan({0})", [](X a, X) { return a.apply(mpfr_tan); }},
    {"asin({0})", [](X a, X) { return a.apply(mpfr_asin); }},
    {"acos({0})", [](X a, X) { return a.apply(mpfr_acos); }},
    {"atan({0})", [](X a, X) { return a.apply(mpfr_atan); }},
    {"atan2({0}, {1})", atan2},
    {"sinh(atan({0}) * 3)", [](X a, X) { return (a.apply(mpfr_atan) * 3).apply(mpfr_sinh); }},
    {"cosh(sin({0}) * 3)", [](X a, X) { return (a.apply(mpfr_sin) * 3).apply(mpfr_cosh); }},
    {"sign({0} - 0.123)", [](X a, X) { return sign(a - Exact("0.123")); }},
    {"({0}^-3)", [](X a, X) { return 1 / (a * a * a); }},
    {"({0}^5)", [](X a, X) { return a * a * a * a * a; }},
    {"tanh({0})", [](X a, X) { return a.apply(mpfr_tanh); }},
    {"logistic({0})", [](X a, X) { return logistic(a); }},
}};

}  // namespace

Expression random_expression(Random& random, int variables, int depth) {
  if (depth == 0) {
    const std::size_t i = random() % variables;
    if (random() % 4 != 0) return {fmt::format("x{}", i), [i](const Point& x) { return x[i]; }};
    const std::string decimal = fmt::format("{:.2f}", uniform(random, 0.1, 3));
    return {decimal, [value = Exact(decimal)](const Point&) { return value; }};
  }
  const Operation operation = operations.at(random() % operations.size());
  const Expression a = random_expression(random, variables, depth - 1);
  const Expression b = random_expression(random, variables, static_cast<int>(random() % depth));
  return {fmt::format(fmt::runtime(operation.pattern), a.text, b.text),
          [=](const Point& x) { return operation.value(a.value(x), b.value(x)); }};
}

Network random_network(Random& random, const std::vector<int>& widths,
                       const std::vector<Activation>& activations) {
  Network network;
  for (std::size_t l = 0; l < activations.size(); ++l) {
    Layer& layer =
        network.layers.emplace_back(Layer{widths[l], widths[l + 1], {}, {}, activations[l]});
    if (layer.activation == Activation::relu && l == 1 && activations.size() > 4) layer.leak = 0.1F;
    const double scale = 3 / std::sqrt(layer.inputs);
    for (int w = 0; w < layer.inputs * layer.outputs; ++w)
      layer.weights.push_back(uniform(random, -scale, scale));
    for (int j = 0; j < layer.outputs; ++j) layer.biases.push_back(uniform(random, -1, 1));
  }
  return network;
}

Point evaluate(const Network& network, Point values, bool with_last_activation) {
  for (const Layer& layer : network.layers) {
    const bool plain = &layer == &network.layers.back() && !with_last_activation;
    Point sums(layer.biases.begin(), layer.biases.end());
    for (std::size_t j = 0; j < sums.size(); ++j) {
      Exact& sum = sums[j];
      for (std::size_t i = 0; i < values.size(); ++i)
        sum = sum + layer.weights[j * values.size() + i] * values[i];
      if (plain) continue;
      if (layer.activation == Activation::relu) sum = sum.apply(mpfr_max, sum * layer.leak);
      if (layer.activation == Activation::tanh) sum = sum.apply(mpfr_tanh);
      if (layer.activation == Activation::logistic) sum = logistic(sum);
      if (layer.activation == Activation::softmax) sum = sum.apply(mpfr_exp);
    }
    if (layer.activation == Activation::softmax && !plain) {
      const Exact total = std::accumulate(sums.begin(), sums.end(), Exact());
      for (Exact& sum : sums) sum = sum / total;
    }
    values = sums;
  }
  return values;
}

Exact share_below(const std::vector<double>& slopes, const Exact& height) {
  std::vector<double> sizes;
  for (const double slope : slopes) {
    if (slope != 0) sizes.push_back(std::abs(slope));
  }
  Exact sum;
  for (unsigned corner = 0; corner < 1U << sizes.size(); ++corner) {
    Exact distance = height;
    for (std::size_t i = 0; i < sizes.size(); ++i)
      distance = distance + ((corner >> i & 1U) != 0 ? -sizes[i] : sizes[i]);
    if (distance < 0) continue;
    Exact term = std::popcount(corner) % 2 == 0 ? 1 : -1;
    for (std::size_t i = 0; i < sizes.size(); ++i)
      term = term * distance / (Exact(2.0 * static_cast<double>(i + 1)) * sizes[i]);
    sum = sum + term;
  }
  return sum;
}

}  // namespace tessera::reference
