// The steps of a network between its matrix products. Each is a function of a row and a column,
// and on a GPU a thread owns one of those.
//
// A row of activations ends in a 1 and then zeros up to its stride, so a bias is one more weight.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "core/rule.hpp"

namespace tessera::kernels::mlp {

enum class Shape : std::uint8_t { identity, relu, tanh, logistic, softmax };
enum class Loss : std::uint8_t { squares, entropy };

TESSERA_RULE int stride_for(int width) { return (width + 4) / 4 * 4; }

template <class T>
struct Matrix {
  T* data;
  std::ptrdiff_t stride;

  TESSERA_RULE T& operator()(int row, int column) const { return data[row * stride + column]; }
  [[nodiscard]] TESSERA_RULE Matrix from(std::ptrdiff_t row) const {
    return {data + row * stride, stride};
  }
};

// The clock is on the device, so that one CUDA graph serves every training step.
template <class T>
struct Clock {
  std::int64_t updates;  // over all epochs
  int batch;             // within the epoch
  T rate;
  T first_scale, second_scale;  // Adam's bias corrections
};

template <class T>
TESSERA_RULE T activate(Shape shape, T z) {
  if (shape == Shape::tanh) return std::tanh(z);
  if (shape == Shape::logistic) return 1 / (1 + std::exp(-z));
  return shape == Shape::relu && z < 0 ? T{0} : z;
}

// Returns the activation's derivative, given its output y.
template <class T>
TESSERA_RULE T slope(Shape shape, T y) {
  if (shape == Shape::tanh) return 1 - y * y;
  if (shape == Shape::logistic) return y * (1 - y);
  return shape == Shape::identity || y > 0 ? T{1} : T{0};
}

// A column here is four of the row's, which a GPU moves in one instruction.
template <class T>
struct Activate {
  struct alignas(16) Four {
    T values[4];
  };

  Matrix<T> values;
  int width;
  Shape shape;

  TESSERA_RULE void operator()(int row, int column) const {
    Four& stored = *reinterpret_cast<Four*>(&values(row, 4 * column));
    Four four = stored;
    TESSERA_UNROLL
    for (int k = 0; k < 4; ++k)
      four.values[k] =
          4 * column + k < width ? activate(shape, four.values[k]) : T(4 * column + k == width);
    stored = four;
  }
};

template <class T>
struct ScaleBySlope {
  Matrix<T> deltas, values;
  Shape shape;

  TESSERA_RULE void operator()(int row, int column) const {
    deltas(row, column) *= slope(shape, values(row, column));
  }
};

// Copies a batch's rows. An entry of `order` below 0 is a gap, whose weight is 0.
template <class T>
struct Gather {
  Matrix<const T> rows;
  const T* labels;
  const int* order;
  const Clock<T>* clock;
  int capacity, batch_size;
  std::int64_t all_rows;  // summed over all ranks
  Matrix<T> to;
  T *to_labels, *to_weights;

  TESSERA_RULE void operator()(int row, int column) const {
    const int source = order[static_cast<std::ptrdiff_t>(clock->batch) * capacity + row];
    to(row, column) = source < 0 ? T{} : rows(source, column);
    if (column > 0) return;
    const std::int64_t left = all_rows - std::int64_t{clock->batch} * batch_size;
    to_labels[row] = source < 0 ? T{} : labels[source];
    to_weights[row] = source < 0 ? T{} : 1 / static_cast<T>(left < batch_size ? left : batch_size);
  }
};

inline constexpr double first_decay = 0.9, second_decay = 0.999;

// Applies the last activation to a row. With labels, it also adds up the row's loss. With deltas,
// it writes the derivatives of that loss, or of output number `output`, by the row's sums.
template <class T>
struct Finish {
  Matrix<T> values;
  int width;
  Shape shape;
  Loss loss = Loss::squares;
  const T* labels = nullptr;  // a class's number, or for one output its value
  const T* weights = nullptr;
  T* losses = nullptr;
  Matrix<T> deltas = {};
  int output = -1;
  Clock<T>* clock = nullptr;  // if given, this step advances it

  [[nodiscard]] TESSERA_RULE T wanted(int row, int j) const {
    return width == 1 ? labels[row] : T(labels[row] == static_cast<T>(j));
  }

  TESSERA_RULE void operator()(int row, int /*column*/) const {
    if (clock != nullptr && row == 0) tick();
    const T entropy = activate_row(row);
    if (labels == nullptr) return;
    const T weight = weights == nullptr ? T{1} : weights[row];
    T squares = 0;
    T along = 0;  // the outputs, weighted by their derivatives
    for (int j = 0; j < width; ++j) {
      const T error = values(row, j) - wanted(row, j);
      squares += error * error / 2;
      along += (output < 0 ? error : T(j == output)) * values(row, j);
    }
    if (losses != nullptr && weight > 0) losses[row] += loss == Loss::entropy ? entropy : squares;
    for (int j = 0; deltas.data != nullptr && j < width; ++j) {
      const T y = values(row, j);
      const T by_output = output < 0 ? y - wanted(row, j) : T(j == output);
      deltas(row, j) = weight * (loss == Loss::entropy     ? by_output
                                 : shape == Shape::softmax ? y * (by_output - along)
                                                           : by_output * slope(shape, y));
    }
  }

  TESSERA_RULE void tick() const {
    ++clock->batch;
    const auto updates = static_cast<T>(++clock->updates);
    clock->first_scale = -1 / std::expm1(updates * std::log(T(first_decay)));
    clock->second_scale = -1 / std::expm1(updates * std::log(T(second_decay)));
  }

  // Returns the cross-entropy, which is taken from the sums so that it cannot overflow.
  TESSERA_RULE T activate_row(int row) const {
    const bool scored = labels != nullptr && loss == Loss::entropy;
    T entropy = 0;
    T largest = values(row, 0);
    T total = 0;
    for (int j = 1; j < width; ++j) largest = values(row, j) > largest ? values(row, j) : largest;
    for (int j = 0; j < width; ++j) {
      T& value = values(row, j);
      if (scored && shape == Shape::softmax) {
        entropy += wanted(row, j) * (largest - value);
      } else if (scored) {
        entropy += (value > 0 ? value : 0) - wanted(row, j) * value +
                   std::log1p(std::exp(-std::abs(value)));
      }
      value = shape == Shape::softmax ? std::exp(value - largest) : activate(shape, value);
      total += value;
    }
    if (shape != Shape::softmax) return entropy;
    for (int j = 0; j < width; ++j) values(row, j) /= total;
    return entropy + std::log(total);
  }
};

// Kingma and Ba's Adam, or SGD with momentum. Weight decay is decoupled from the gradient.
template <class T>
struct Update {
  T *weights, *first, *second;
  const T* gradient;
  const Clock<T>* clock;
  T momentum, decay;

  TESSERA_RULE void operator()(int /*row*/, int at) const {
    const T g = gradient[at];
    T step = 0;
    if (second == nullptr) {
      step = first[at] = settled(momentum * first[at] + g);
    } else {
      first[at] = settled(T(first_decay) * first[at] + T(1 - first_decay) * g);
      second[at] = settled(T(second_decay) * second[at] + T(1 - second_decay) * g * g);
      step =
          first[at] * clock->first_scale / (std::sqrt(second[at] * clock->second_scale) + T(1e-8));
    }
    weights[at] = settled(weights[at] - clock->rate * (step + decay * weights[at]));
  }

  // Flushes tiny values to 0. They would decay into subnormals, which are slow.
  TESSERA_RULE static T settled(T x) { return std::abs(x) < T(1e-30) ? T{} : x; }
};

// One layer's part of each row's derivatives of one output. The first layer's also adds the error.
template <class T>
struct FillJacobian {
  Matrix<T> jacobian, deltas, inputs;
  int first, error_column;
  Finish<T> last;

  TESSERA_RULE void operator()(int row, int column) const {
    const auto stride = static_cast<int>(inputs.stride);
    jacobian(row, first + column) = deltas(row, column / stride) * inputs(row, column % stride);
    if (first + column == 0)
      jacobian(row, error_column) = last.values(row, last.output) - last.wanted(row, last.output);
  }
};

template <class T>
struct Damp {
  Matrix<T> to, from;
  T damping;

  TESSERA_RULE void operator()(int row, int column) const {
    to(row, column) = from(row, column) + (row == column ? damping : T{});
  }
};

// One step of Gauss-Jordan elimination, on the columns after the pivot. A positive definite system
// needs no pivoting.
template <class T>
struct Eliminate {
  Matrix<T> system;
  int pivot;

  TESSERA_RULE void operator()(int row, int after) const {
    if (row != pivot)
      system(row, pivot + 1 + after) -=
          system(row, pivot) / system(pivot, pivot) * system(pivot, pivot + 1 + after);
  }
};

template <class T>
struct TakeStep {
  T* to;
  const T* from;
  Matrix<T> solved;
  int size;

  TESSERA_RULE void operator()(int /*row*/, int at) const {
    to[at] = from[at] - solved(at, size) / solved(at, at);
  }
};

// clang-format off
#define TESSERA_MLP_STEPS_IN(DO, T) DO(Activate<T>) DO(ScaleBySlope<T>) DO(Finish<T>)
#define TESSERA_MLP_STEPS(DO)                                      \
  TESSERA_MLP_STEPS_IN(DO, float) TESSERA_MLP_STEPS_IN(DO, double) \
  DO(Gather<float>) DO(Update<float>)                              \
  DO(FillJacobian<double>) DO(Damp<double>) DO(Eliminate<double>) DO(TakeStep<double>)
// clang-format on

}  // namespace tessera::kernels::mlp
