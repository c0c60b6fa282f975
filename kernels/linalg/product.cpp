#include "kernels/linalg/product.hpp"

#include <cmath>
#include <map>
#include <mutex>

#include "core/random.hpp"
#include "kernels/linalg/backend.hpp"

namespace tessera::kernels {
namespace {

// Numbers of many sizes show the order of a sum, and the smallest show what becomes of subnormals.
std::vector<double> trial_numbers(int rows, int columns, int row_scale, int column_scale) {
  std::vector<double> values;
  for (int place = 0; place < rows * columns; ++place) {
    const RandomWords words = Random{}(Purpose::sample, rows, place);
    const int scale = (place / columns % 4 == 0 ? row_scale : 0) +
                      (place % columns % 4 == 0 ? column_scale : 0) +
                      static_cast<int>(below(words.v[2], 8));
    values.push_back(std::ldexp(words.v[0] * 0x1p-31 + words.v[1] * 0x1p-63 - 1, scale));
  }
  return values;
}

bool tensor_cores_agree(const Device& device) {
  constexpr int m = 70, k = 45, n = 136, tiny = -525;
  const std::vector<double> a = trial_numbers(m, k, tiny, 0), b = trial_numbers(k, n, 0, tiny);
  std::vector<double> expected(std::size_t{m} * n);
  multiply<double>({}, {a.data(), {b.data(), n}, {expected.data(), n}, m, k, n});
  const Buffer<double> left(device, a), right(device, b), result(device, expected.size());
  if constexpr (has_cuda)
    cuda::multiply_on_tensor_cores(*device.gpu,
                                   {left.data(), {right.data(), n}, {result.data(), n}, m, k, n});
  return device.download(result.view()) == expected;
}

}  // namespace

bool uses_tensor_cores(const Device& device) {
  if (!device.gpu || device.gpu->info().capability < 80) return false;
  static std::mutex guard;
  static std::map<int, bool> verdicts;
  const std::lock_guard lock(guard);
  const int ordinal = device.gpu->info().ordinal;
  if (!verdicts.contains(ordinal)) verdicts.emplace(ordinal, tensor_cores_agree(device));
  return verdicts.at(ordinal);
}

template <class T>
void multiply(const Device& device, const Product<T>& product) {
  if (!device.gpu) return TESSERA_PICK_ISA(device.isa, multiply(product));
  if constexpr (has_cuda && std::is_same_v<T, double>) {
    if (uses_tensor_cores(device)) return cuda::multiply_on_tensor_cores(*device.gpu, product);
  }
  if constexpr (has_cuda) cuda::multiply(*device.gpu, product);
}

template void multiply(const Device&, const Product<float>&);
template void multiply(const Device&, const Product<double>&);

}  // namespace tessera::kernels
