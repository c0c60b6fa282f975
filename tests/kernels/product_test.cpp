// The matrix product against its definition, on each device.
#include "kernels/linalg/product.hpp"

#include <cmath>

#include "tests/reference/functions.hpp"
#include "tests/support/devices.hpp"

namespace tessera::kernels {
namespace {

using MatrixProduct = test::OnEachDevice;

// Some rows are zero, and some numbers so small that their products are subnormal.
template <class T>
std::vector<T> random_matrix(reference::Random& random, int rows, int columns) {
  std::vector<T> values;
  for (int row = 0; row < rows; ++row) {
    const double scale =
        std::array{1.0, 1.0, 1e3, 0.0, sizeof(T) == 4 ? 1e-21 : 1e-157}.at(random() % 5);
    for (int column = 0; column < columns; ++column)
      values.push_back(static_cast<T>(reference::uniform(random, -1, 1) * scale));
  }
  return values;
}

template <class T>
void expect_chains(const Device& device, int m, int k, int n, bool accumulates) {
  reference::Random random(m + k + n);
  const int pitch = n + 16;
  const std::vector<T> a = random_matrix<T>(random, m, k), b = random_matrix<T>(random, k, pitch);
  std::vector<T> c = random_matrix<T>(random, m, pitch);
  const Buffer left(device, a), right(device, b), result(device, c);
  multiply<T>(device,
              {left.data(), {right.data(), pitch}, {result.data(), pitch}, m, k, n, accumulates});
  for (int at = 0; at < m * n; ++at) {
    T& sum = c[at / n * pitch + at % n];
    if (!accumulates) sum = 0;
    for (int i = 0; i < k; ++i) sum = std::fma(a[at / n * k + i], b[i * pitch + at % n], sum);
  }
  EXPECT_EQ(device.download(result.view()), c) << m << " x " << k << " x " << n;
}

TEST_P(MatrixProduct, IsOneChainOfFusedMultiplyAdds) {
  for (const auto& [m, k, n] : std::vector<std::array<int, 3>>{
           {1, 1, 16}, {5, 50, 48}, {50, 5, 112}, {67, 33, 144}, {131, 700, 32}}) {
    for (const bool accumulates : {false, true}) {
      expect_chains<float>(device, m, k, n, accumulates);
      expect_chains<double>(device, m, k, n, accumulates);
    }
  }
}

// The shapes are large enough for each size of block on a GPU, and none fills its last blocks.
template <class T>
void expect_transposed_alike(const Device& device, int m, int k, int n) {
  reference::Random random(m + k + n);
  const std::vector<T> a = random_matrix<T>(random, m, k), b = random_matrix<T>(random, k, n);
  std::vector<T> a_columns(a.size()), b_columns(b.size()), expected(std::size_t{1} * m * n);
  for (int at = 0; at < m * k; ++at) a_columns[at % k * m + at / k] = a[at];
  for (int at = 0; at < k * n; ++at) b_columns[at % n * k + at / n] = b[at];
  multiply<T>({}, {a.data(), {b.data(), n}, {expected.data(), n}, m, k, n});
  for (const int transposed : {0, 1, 2, 3}) {
    const Buffer left(device, transposed % 2 == 0 ? a : a_columns);
    const Buffer right(device, transposed < 2 ? b : b_columns);
    const Buffer<T> result(device, expected.size());
    Product<T> product{
        left.data(), {right.data(), transposed < 2 ? n : k}, {result.data(), n}, m, k, n};
    if (transposed % 2 == 1) product.a_steps = {1, m, 0};
    product.b_transposed = transposed >= 2;
    multiply(device, product);
    EXPECT_TRUE(device.download(result.view()) == expected)
        << m << " x " << k << " x " << n << ", " << transposed;
  }
}

TEST_P(MatrixProduct, GivesTheSameBitsFromTransposedFactors) {
  for (const auto& [m, k, n] : std::vector<std::array<int, 3>>{
           {3, 1, 16}, {37, 300, 80}, {61, 19, 9008}, {125, 21, 9008}, {250, 35, 20016}}) {
    expect_transposed_alike<float>(device, m, k, n);
    expect_transposed_alike<double>(device, m, k, n);
  }
}

// The second of the three groups has no tile, so its rows become zero.
template <class T>
void expect_tiles_in_order(const Device& device, int m) {
  constexpr int k = 11, n = 48, groups = 3, places = 4;
  reference::Random random(1);
  const std::vector a = random_matrix<T>(random, 2 * m, k),
                    b = random_matrix<T>(random, places * k, n);
  const std::vector starts{0, 3, 3, 4}, targets{2, 1, 0};
  const std::vector<Tile> tiles{{1, 3}, {0, 0}, {1, 1}, {0, 2}};
  std::vector<T> c(std::size_t{groups} * m * n, 9);
  const Buffer left(device, a), right(device, b), result(device, c);
  const Buffer own_starts(device, starts), own_targets(device, targets);
  const Buffer own_tiles(device, tiles);
  multiply<T>(device,
              {left.data(),
               {right.data(), n},
               {result.data(), n},
               m,
               k,
               n,
               false,
               {groups, own_starts.data(), own_targets.data(), own_tiles.data(), groups, places}});
  for (int at = 0; at < groups * m * n; ++at) {
    const int group = at / n / m, row = at / n % m, column = at % n;
    T& sum = c[(targets[group] + row * groups) * n + column] = 0;
    for (int term = starts[group] * k; term < starts[group + 1] * k; ++term) {
      const Tile tile = tiles[term / k];
      sum = std::fma(a[(tile.matrix * m + row) * k + term % k],
                     b[(tile.source + term % k * places) * n + column], sum);
    }
  }
  EXPECT_EQ(device.download(result.view()), c);
}

// A GPU has kernels of their own for tiles of few rows.
TEST_P(MatrixProduct, SumsTilesInTheirOrder) {
  for (const int m : {3, 7, 13, 19}) {
    expect_tiles_in_order<float>(device, m);
    expect_tiles_in_order<double>(device, m);
  }
}

TESSERA_ON_EACH_DEVICE(MatrixProduct);

}  // namespace
}  // namespace tessera::kernels
