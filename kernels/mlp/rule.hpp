// The steps of a network between its matrix products. Each is a function of a row and a column,
// and on a GPU a thread owns one of those.
//
// A table's row ends in a 1 and then zeros, so a bias is one more weight. A layer's values have a
// column for each such row, and likewise end in a row of ones and then zeros.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/interval/elementary.hpp"

namespace tessera::kernels::mlp {

enum class Shape : std::uint8_t { identity, relu, tanh, logistic, softmax };
enum class Loss : std::uint8_t { squares, entropy };

// A batch is cut into runs of this many rows, whatever the ranks and the device. The gradient of
// each is one matrix product, and those are then summed exactly.
inline constexpr int micro_batch = 256;

// The matrix product takes whole vectors of floats.
TESSERA_RULE int padded(int count) { return (count + 15) / 16 * 16; }

template <class T>
struct Matrix {
  T* data;
  std::ptrdiff_t stride;

  TESSERA_RULE T& operator()(int row, int column) const { return data[row * stride + column]; }
};

// The clock is on the device, so that one CUDA graph serves every training step.
struct Clock {
  std::int64_t updates;    // over all epochs
  std::int64_t rows_left;  // in the epoch, on all ranks
  int batch;               // among those that the host has queued
  float rate;
  float first_scale, second_scale;  // Adam's bias corrections
};

// e^x for x <= 0. A tiny result becomes 0, as it would lead to subnormals, which are slow.
template <class T>
TESSERA_RULE T decay(T x) {
  const T limit = either<T>(-50, -500);
  const ExpParts<T> parts = exp_parts(x > limit ? x : limit);
  const T scale = power_of_two<T>(parts.k.integer);
  return x > limit ? fmadd(scale, parts.p, scale) : x <= limit ? T{} : x;
}

template <class T>
TESSERA_RULE T activate(Shape shape, T z) {
  if (shape == Shape::tanh) return vabs(z) >= 0 ? flip_by(tanh_nearly(vabs(z)), z) : z;
  if (shape != Shape::logistic) return shape == Shape::relu && z < 0 ? T{0} : z;
  const T small = decay(-vabs(z));
  return (z < 0 ? small : 1) / (1 + small);
}

// Returns the activation's derivative, given its output y.
template <class T>
TESSERA_RULE T slope(Shape shape, T y) {
  if (shape == Shape::tanh) return 1 - y * y;
  if (shape == Shape::logistic) return y * (1 - y);
  return shape == Shape::identity || y > 0 ? T{1} : T{0};
}

template <class T>
struct Activate {
  Matrix<T> values;
  Shape shape;

  TESSERA_RULE void operator()(int row, int column) const {
    values(row, column) = activate(shape, values(row, column));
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

// Copies the rows that `order` lists. With a clock, its list is the one for the current batch.
template <class T>
struct Gather {
  Matrix<const T> rows;
  const int* order;
  Matrix<T> to;
  const Clock* clock = nullptr;
  int width = 0;  // of each batch's list

  TESSERA_RULE void operator()(int row, int column) const {
    to(row, column) = rows(source(row), column);
  }
  [[nodiscard]] TESSERA_RULE int source(int row) const {
    return order[(clock == nullptr ? 0 : clock->batch * width) + row];
  }
};

inline constexpr double first_decay = 0.9, second_decay = 0.999;

// A run of rows in the current batch. Any that lie beyond the batch's end count for nothing.
struct BatchPart {
  const Clock* clock = nullptr;
  const int* order = nullptr;  // as Gather's
  int width = 0;
  int first = 0;  // the run's place in the batch, over all ranks
  int batch_size = 0;
};

// Applies the last activation to a column. With labels, it also finds the column's loss. With
// deltas, it writes the derivatives of that loss, or of output number `output`, by the sums.
template <class T>
struct Finish {
  Matrix<T> values;
  int width;
  Shape shape;
  Loss loss = Loss::squares;
  const T* labels = nullptr;  // a class's number, or for one output its value
  T* losses = nullptr;
  Matrix<T> deltas = {};
  int output = -1;
  BatchPart part = {};  // If it is given, the deltas are those of the batch's mean loss.
  int label_pitch = 1;  // With 2, each label is followed by its row's weight.

  [[nodiscard]] TESSERA_RULE T label_of(std::ptrdiff_t row) const {
    return labels[row * label_pitch];
  }
  [[nodiscard]] TESSERA_RULE T weight_of(std::ptrdiff_t row) const {
    return label_pitch == 1 ? T{1} : labels[2 * row + 1];
  }
  // Least squares takes the root of a weight, once in the Jacobian and once in the errors.
  [[nodiscard]] TESSERA_RULE T root_of_weight(std::ptrdiff_t row) const {
    return label_pitch == 1 ? T{1} : vsqrt(weight_of(row));
  }
  [[nodiscard]] TESSERA_RULE T wanted(T label, int j) const {
    return width == 1 ? label : T(label == static_cast<T>(j));
  }

  TESSERA_RULE void operator()(int /*row*/, int column) const {
    int place = column, source = column;
    T weight = 1;
    if (part.clock != nullptr) {
      const std::int64_t left = part.clock->rows_left;
      const std::int64_t size = left < part.batch_size ? left : part.batch_size;
      weight = part.first + column < size ? 1 / static_cast<T>(size) : T{};
      place += part.clock->batch * part.width;
      source = part.order[place];
    }
    const T label = labels == nullptr ? T{} : label_of(source);
    const T entropy = activate_column(column, label);
    if (labels == nullptr) return;
    T squares = 0;
    T along = 0;  // the outputs, weighted by their derivatives
    for (int j = 0; j < width; ++j) {
      const T error = values(j, column) - wanted(label, j);
      squares += error * error / 2;
      along += (output < 0 ? error : T(j == output)) * values(j, column);
    }
    if (losses != nullptr)
      losses[place] =
          weight == 0 ? T{} : weight_of(source) * (loss == Loss::entropy ? entropy : squares);
    weight *= output < 0 ? weight_of(source) : root_of_weight(source);
    for (int j = 0; deltas.data != nullptr && j < width; ++j) {
      const T y = values(j, column);
      const T by_output = output < 0 ? y - wanted(label, j) : T(j == output);
      deltas(j, column) = weight * (loss == Loss::entropy     ? by_output
                                    : shape == Shape::softmax ? y * (by_output - along)
                                                              : by_output * slope(shape, y));
    }
  }

  // Returns the cross-entropy, which is taken from the sums so that it cannot overflow.
  TESSERA_RULE T activate_column(int column, T label) const {
    const bool scored = labels != nullptr && loss == Loss::entropy;
    T entropy = 0;
    T largest = values(0, column);
    T total = 0;
    for (int j = 1; j < width; ++j) largest = vmax(values(j, column), largest);
    for (int j = 0; j < width; ++j) {
      T& value = values(j, column);
      if (scored && shape == Shape::softmax) {
        entropy += wanted(label, j) * (largest - value);
      } else if (scored) {
        entropy +=
            vmax(value, T{}) - wanted(label, j) * value + log_nearly(1 + decay(-vabs(value)));
      }
      value = shape == Shape::softmax ? decay(value - largest) : activate(shape, value);
      total += value;
    }
    if (shape != Shape::softmax) return entropy;
    for (int j = 0; j < width; ++j) values(j, column) /= total;
    return entropy + log_nearly(total);
  }
};

inline constexpr double largest_gradient = 0x1p13;

// Rounds micro-batches' gradients to multiples of 2^-38, and adds them up. While the total stays
// below 2^15, which their `limit` sees to, a double holds it exactly, in whatever order it is made.
template <int Count>
struct AddGradients {
  Matrix<const float> gradients;
  float limit;
  double* total;
  bool continues;

  TESSERA_RULE void operator()(int /*row*/, int at) const {
    constexpr double shift = 0x1.8p14;
    const double before = total[at];
    double sum = continues ? before : 0;
    TESSERA_UNROLL
    for (int i = 0; i < Count; ++i)
      sum += (vmin(limit, vmax(-limit, gradients(i, at))) + shift) - shift;
    total[at] = sum;
  }
};

// Moves the clock past a batch, before that batch's update.
struct Tick {
  Clock* clock;
  int batch_size;

  TESSERA_RULE void operator()(int /*row*/, int /*column*/) const {
    ++clock->batch;
    clock->rows_left -= batch_size;
    const auto updates = static_cast<double>(++clock->updates);
    clock->first_scale = static_cast<float>(1 / (1 - decay(updates * log_nearly(first_decay))));
    clock->second_scale = static_cast<float>(1 / (1 - decay(updates * log_nearly(second_decay))));
  }
};

// Kingma and Ba's Adam, or SGD with momentum. Weight decay is decoupled from the gradient.
template <class Sum>
struct Update {
  using T = float;

  T *weights, *first, *second;
  const Sum* gradient;
  const Clock* clock;
  T momentum, decay;

  TESSERA_RULE void operator()(int /*row*/, int at) const {
    const auto g = static_cast<T>(gradient[at]);
    T step = 0;
    if (second == nullptr) {
      step = first[at] = settled(momentum * first[at] + g);
    } else {
      first[at] = settled(T(first_decay) * first[at] + T(1 - first_decay) * g);
      second[at] = settled(T(second_decay) * second[at] + T(1 - second_decay) * g * g);
      step = first[at] * clock->first_scale / (vsqrt(second[at] * clock->second_scale) + T(1e-8));
    }
    weights[at] = settled(weights[at] - clock->rate * (step + decay * weights[at]));
  }

  // Flushes tiny values to 0. They would decay into subnormals, which are slow.
  TESSERA_RULE static T settled(T x) { return vabs(x) < T(1e-30) ? T{} : x; }
};

// The derivatives of one output by a layer's weights and biases, in a row for each of them.
struct FillJacobian {
  Matrix<double> jacobian, deltas;
  const double* inputs;
  std::ptrdiff_t input_step, column_step;
  int per_unit;

  TESSERA_RULE void operator()(int row, int column) const {
    jacobian(row, column) =
        deltas(row / per_unit, column) * inputs[row % per_unit * input_step + column * column_step];
  }
};

struct FillErrors {
  double* errors;
  Finish<double> last;

  TESSERA_RULE void operator()(int /*row*/, int column) const {
    errors[column] =
        last.root_of_weight(column) *
        (last.values(last.output, column) - last.wanted(last.label_of(column), last.output));
  }
};

struct Damp {
  Matrix<double> to, from;
  double damping;

  TESSERA_RULE void operator()(int row, int column) const {
    to(row, column) = from(row, column) + (row == column ? damping : 0);
  }
};

// One step of Gauss-Jordan elimination, on the columns after the pivot. A positive definite system
// needs no pivoting.
struct Eliminate {
  Matrix<double> system;
  int pivot;

  TESSERA_RULE void operator()(int row, int after) const {
    if (row != pivot)
      system(row, pivot + 1 + after) -=
          system(row, pivot) / system(pivot, pivot) * system(pivot, pivot + 1 + after);
  }
};

// clang-format off
#define TESSERA_MLP_STEPS_IN(DO, T) \
  DO(Activate<T>) DO(ScaleBySlope<T>) DO(Gather<T>) DO(Finish<T>) DO(Update<T>)
#define TESSERA_MLP_STEPS(DO)                                      \
  TESSERA_MLP_STEPS_IN(DO, float) TESSERA_MLP_STEPS_IN(DO, double) \
  DO(AddGradients<1>) DO(AddGradients<8>) DO(Tick)                 \
  DO(FillJacobian) DO(FillErrors) DO(Damp) DO(Eliminate)
// clang-format on

}  // namespace tessera::kernels::mlp
