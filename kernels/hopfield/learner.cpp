#include <cmath>

#include "kernels/hopfield/learn_rule.hpp"
#include "kernels/hopfield/network.hpp"

namespace tessera::kernels::hopfield {

MatrixLearner::MatrixLearner(const Device& device, int neurons, bool storkey)
    : device_(device),
      neurons_(neurons),
      stride_((neurons + Learn::strip - 1) / Learn::strip * Learn::strip),
      storkey_(storkey),
      matrix_(device, std::size_t{1} * stride_ * stride_),
      field_(device, stride_) {
  device.zero(matrix_.view());
}

// With x a pattern and h its field, Storkey's rule is W += (x x' - x h' - h x' + 2 W) / N off the
// diagonal, and the projection grows by r r' / r'r, where r = x - h.
void MatrixLearner::learn(std::span<const BitWord> patterns) {
  // A pattern is in the span if its squared distance from it is under this fraction of x'x.
  constexpr double in_span = 1e-10;
  const std::size_t words = words_for(neurons_);
  const std::size_t count = patterns.size() / words;
  std::vector<double> vectors(std::size_t{3} * stride_);
  double* u = vectors.data();
  double* v = u + stride_;
  double* x = v + stride_;
  double keep = 1;
  for (std::size_t next = 0;; ++next) {
    for (int i = 0; next < count && i < neurons_; ++i)
      x[i] = has_bit(&patterns[next * words], i) ? 1 : -1;
    const double* there = upload_to(vectors_, device_, vectors);
    run_tasks(device_, Teams::for_tasks(device_, Learn::strip), stride_ / Learn::strip,
              Learn{matrix_.data(), neurons_, stride_, storkey_, keep, there, there + stride_,
                    there + 2 * stride_, field_.data()});
    if (next == count) return;
    const std::vector<double> h = device_.download(field_.view());
    double square = 0;
    for (int i = 0; i < neurons_; ++i) {
      v[i] = (storkey_ ? x[i] / 2 : x[i]) - h[i];
      square += v[i] * v[i];
    }
    for (int i = 0; i < neurons_; ++i)
      u[i] = storkey_ ? x[i] / neurons_ : square > in_span * neurons_ ? v[i] / (2 * square) : 0;
    if (storkey_) keep = 1 + 2.0 / neurons_;
  }
}

Weights MatrixLearner::weights() const {
  std::vector<double> matrix = device_.download(matrix_.view());
  double max_row_sum = 1;
  for (std::size_t i = 0; i < std::size_t{1} * neurons_; ++i) {
    matrix[i * stride_ + i] = 0;
    double sum = 0;
    for (int j = 0; j < neurons_; ++j) sum += std::abs(matrix[i * stride_ + j]);
    max_row_sum = std::max(max_row_sum, sum);
  }
  const std::size_t width = std::size_t{64} * words_for(neurons_);
  Weights made{std::vector<int>(neurons_ * width), std::ldexp(1, std::ilogb(max_row_sum) - 28)};
  for (std::size_t i = 0; i < std::size_t{1} * neurons_; ++i) {
    for (int j = 0; j < neurons_; ++j)
      made.values[i * width + j] = static_cast<int>(std::rint(matrix[i * stride_ + j] / made.unit));
  }
  return made;
}

}  // namespace tessera::kernels::hopfield
