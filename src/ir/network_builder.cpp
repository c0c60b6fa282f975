#include "ir/network_builder.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/interrupt.hpp"

namespace tessera {
namespace {

using kernels::point;

void split_exact(const NetworkBuilder::Row& row, std::vector<double>& nearest,
                 NetworkBuilder::Row& bounds) {
  nearest.reserve(row.size());
  for (const Enclosed& x : row) {
    check_interrupt_at(nearest.size());
    if (!std::isfinite(x.hi - x.lo)) throw InputError("a scaled weight is beyond double precision");
    nearest.push_back(x.lo == x.hi ? x.lo : midpoint(x));
  }
  if (std::ranges::any_of(row, [](Enclosed x) { return x.lo != x.hi; })) bounds = row;
}

}  // namespace

void NetworkBuilder::multiply(Row weights, std::size_t outputs) {
  if (!biases_.empty()) activate(biases_.size(), Activation::identity);
  weights_ = std::move(weights);
  biases_.assign(outputs, point(0.0));
  const std::size_t inputs = scale_.size();
  for (std::size_t w = 0; inputs > 0 && w < weights_.size(); ++w) {
    check_interrupt_at(w);
    biases_[w / inputs] = biases_[w / inputs] + weights_[w] * shift_[w % inputs];
    weights_[w] = weights_[w] * scale_[w % inputs];
  }
  scale_.clear();
  shift_.clear();
}

void NetworkBuilder::rescale(const Row& scale, const Row& shift) {
  if (biases_.empty() && scale_.empty()) {
    scale_.assign(scale.size(), point(1.0));
    shift_.assign(scale.size(), point(0.0));
  }
  Row& factors = biases_.empty() ? scale_ : weights_;
  Row& terms = biases_.empty() ? shift_ : biases_;
  const std::size_t each = factors.size() / terms.size();
  for (std::size_t w = 0; w < factors.size(); ++w) {
    check_interrupt_at(w);
    factors[w] = factors[w] * scale[w / each];
  }
  for (std::size_t j = 0; j < terms.size(); ++j) terms[j] = terms[j] * scale[j] + shift[j];
}

void NetworkBuilder::activate(std::size_t width, Activation activation, double leak) {
  if (biases_.empty()) {
    if (width == 0 || width > 8192)
      throw InputError("it must follow a Gemm or MatMul, or an input of stated size up to 8,192");
    Row identity(width * width, point(0.0));
    for (std::size_t i = 0; i < width; ++i) identity[i * width + i] = point(1.0);
    multiply(std::move(identity), width);
  }
  Layer layer{
      static_cast<int>(weights_.size() / width), static_cast<int>(width), {}, {}, activation, leak};
  split_exact(weights_, layer.weights, layer.weight_bounds);
  split_exact(biases_, layer.biases, layer.bias_bounds);
  network_.layers.push_back(std::move(layer));
  biases_.clear();
}

Network NetworkBuilder::finish(std::size_t width) {
  if (!biases_.empty() || !scale_.empty() || network_.layers.empty())
    activate(width, Activation::identity);
  return std::move(network_);
}

}  // namespace tessera
