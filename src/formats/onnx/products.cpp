// Matrix products, of which either side may be the weights, or neither.
#include <fmt/core.h>

#include "formats/onnx/operator.hpp"

namespace tessera::importer {
namespace {

// A stack of products of an m by k and a k by n matrix.
struct Stack {
  int m, k, n;
  std::vector<int> of_a, of_b;  // the matrices that each product takes
  bool transposes_b;

  [[nodiscard]] int count() const { return static_cast<int>(of_a.size()); }
  [[nodiscard]] int outputs() const { return count() * m * n; }
};

std::vector<std::size_t> origins_in(const Value& weights, std::size_t area) {
  std::vector<std::size_t> origins(weights.size / area);
  for (std::size_t i = 0; i < origins.size(); ++i) origins[i] = i * area;
  return origins;
}

// There is a tile for each row of the data.
Value with_weights_second(GraphBuilder& graph, const Stack& s, const Value& data,
                          const Value& weights) {
  LinearMap::Tiling tiling{.rows = s.n, .columns = s.k, .tiles = {}};
  for (int at = 0; at < s.count(); ++at) {
    for (int i = 0; i < s.m; ++i)
      tiling.tiles.push_back({s.of_b[at], (at * s.m + i) * s.n, (s.of_a[at] * s.m + i) * s.k});
  }
  const std::size_t k = s.k, n = s.n;
  return graph.linear(
      data, LinearMap::of_tiles(s.outputs(), data.size, std::move(tiling),
                                {*weights.constants, s.transposes_b ? k : 1, s.transposes_b ? 1 : n,
                                 origins_in(weights, k * n)}));
}

// There is a tile for each column of the data.
Value with_weights_first(GraphBuilder& graph, const Stack& s, const Value& weights,
                         const Value& data) {
  LinearMap::Tiling tiling{s.m, s.k, s.n, s.transposes_b ? 1 : s.n, {}};
  for (int at = 0; at < s.count(); ++at) {
    for (int j = 0; j < s.n; ++j)
      tiling.tiles.push_back({s.of_a[at], at * s.m * s.n + j,
                              s.of_b[at] * s.k * s.n + (s.transposes_b ? j * s.k : j)});
  }
  const std::size_t k = s.k;
  return graph.linear(
      data, LinearMap::of_tiles(s.outputs(), data.size, std::move(tiling),
                                {*weights.constants, k, 1, origins_in(weights, k * s.m)}));
}

Value without_weights(GraphBuilder& graph, const Stack& s, const Value& a, const Value& b) {
  size_of({s.outputs(), s.k});
  std::vector<int> left, right;
  GraphBuilder::Groups groups(s.outputs());
  for (int place = 0; place < s.outputs(); ++place) {
    const int at = place / (s.m * s.n), i = place / s.n % s.m, j = place % s.n;
    for (int k = 0; k < s.k; ++k) {
      groups[place].push_back(static_cast<int>(left.size()));
      left.push_back((s.of_a[at] * s.m + i) * s.k + k);
      right.push_back(s.of_b[at] * s.k * s.n + (s.transposes_b ? j * s.k + k : k * s.n + j));
    }
  }
  const Value first = graph.select(a, left);
  return graph.totals(graph.multiply(first, graph.select(b, right)), groups);
}

// Some exporters give Gemm a vector, or rows with further sides of 1.
Tensor gemm(Call& call) {
  GraphBuilder& graph = call.graph;
  require(call[1].rank() == 2 && call[0].rank() > 0, "its operands must be matrices");
  const Tensor a = call.integer("transA", 0) != 0 ? transposed(graph, call[0], {1, 0}) : call[0];
  Tensor product = matrix_product(graph, a, call[1], call.integer("transB", 0) != 0);
  const auto scaled = [&](const Value& x, const char* name) {
    return call.real(name, 1) == 1 ? x : graph.scale(x, kernels::point(call.real(name, 1)));
  };
  product.value = scaled(product.value, "alpha");
  if (!call.has(2)) return product;
  return combine(graph, &GraphBuilder::add, product,
                 {call[2].shape, scaled(call[2].value, "beta")});
}

}  // namespace

Tensor matrix_product(GraphBuilder& graph, Tensor a, Tensor b, bool transposes_b) {
  require(a.rank() > 0 && b.rank() > 0 && a.value.size > 0 && b.value.size > 0,
          "its operands must be vectors or matrices");
  const bool is_row = a.rank() == 1, is_column = b.rank() == 1;
  if (is_row) a.shape.insert(a.shape.begin(), 1);
  if (is_column) b.shape.push_back(1);
  const auto side = [](const Tensor& x, int from_end) {
    return static_cast<int>(x.shape[x.rank() - from_end]);
  };
  const int taken = side(b, transposes_b ? 1 : 2);
  if (taken != side(a, 1))
    throw InputError(
        a.value.is_constant()
            ? fmt::format("its weights take {} values, but it is given {}", side(a, 1), taken)
            : fmt::format("its weights take {} values, but it is given {}", taken, side(a, 1)));
  const Shape of_a(a.shape.begin(), a.shape.end() - 2), of_b(b.shape.begin(), b.shape.end() - 2);
  Shape shape = broadcast_shape(of_a, of_b);
  const Stack stack{side(a, 2),
                    taken,
                    side(b, transposes_b ? 2 : 1),
                    broadcast_indices(of_a, shape),
                    broadcast_indices(of_b, shape),
                    transposes_b};
  if (!is_row) shape.push_back(stack.m);
  if (!is_column) shape.push_back(stack.n);
  size_of(shape);
  return {shape, b.value.is_constant()   ? with_weights_second(graph, stack, a.value, b.value)
                 : a.value.is_constant() ? with_weights_first(graph, stack, a.value, b.value)
                                         : without_weights(graph, stack, a.value, b.value)};
}

Operators product_operators() {
  return {{"Gemm", gemm},
          {"MatMul", [](Call& call) { return matrix_product(call.graph, call[0], call[1]); }}};
}

}  // namespace tessera::importer
