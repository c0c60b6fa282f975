#include "bounds/device_graph.hpp"

#include <map>
#include <numeric>

namespace tessera {
namespace {

using kernels::graph::Pattern;

// A pattern, and for each of its places the place of that number among the matrix's values.
struct Arranged {
  Pattern pattern;
  std::vector<std::size_t> places;
};

Arranged sparse_pattern(const LinearMap& matrix, bool transposes) {
  Arranged made{{}, std::vector<std::size_t>(matrix.cost())};
  Pattern& pattern = made.pattern;
  pattern.rows = transposes ? matrix.columns : matrix.rows;
  pattern.starts.resize(pattern.rows + 1);
  pattern.sources.resize(matrix.cost());
  matrix.each(
      [&](int row, int column, Enclosed) { ++pattern.starts[(transposes ? column : row) + 1]; });
  std::partial_sum(pattern.starts.begin(), pattern.starts.end(), pattern.starts.begin());
  std::vector<int> next = pattern.starts;
  std::size_t place = 0;
  matrix.each([&](int row, int column, Enclosed) {
    const int at = next[transposes ? column : row]++;
    pattern.sources[at] = transposes ? row : column;
    made.places[at] = place++;
  });
  return made;
}

// Rows that no tile reaches get groups without tiles.
Arranged tiled_pattern(const LinearMap& matrix, bool transposes) {
  LinearMap::Tiling tiling = matrix.tiling;
  if (transposes) {
    std::swap(tiling.rows, tiling.columns);
    std::swap(tiling.row_step, tiling.column_step);
    for (LinearMap::Tile& tile : tiling.tiles) std::swap(tile.row, tile.column);
  }
  std::ranges::stable_sort(tiling.tiles, {}, &LinearMap::Tile::row);
  Arranged made{{transposes ? matrix.columns : matrix.rows,
                 {0},
                 {},
                 {},
                 {},
                 tiling.rows,
                 tiling.columns,
                 tiling.row_step,
                 tiling.column_step},
                {}};
  Pattern& pattern = made.pattern;
  std::vector<bool> is_covered(pattern.rows);
  auto tile = tiling.tiles.begin();
  for (int row = 0; row < pattern.rows; ++row) {
    if (is_covered[row]) continue;
    for (int i = 0; i < tiling.rows; ++i) is_covered.at(row + i * tiling.row_step) = true;
    for (; tile != tiling.tiles.end() && tile->row == row; ++tile)
      pattern.tiles.push_back({tile->matrix, tile->column});
    pattern.targets.push_back(row);
    pattern.starts.push_back(static_cast<int>(pattern.tiles.size()));
  }
  const std::size_t rows = tiling.rows, columns = tiling.columns;
  made.places.reserve(matrix.values.size());
  for (std::size_t first = 0; first < matrix.values.size(); first += rows * columns) {
    for (std::size_t i = 0; i < rows; ++i) {
      if (i % 16 == 15) check_interrupt();
      for (std::size_t j = 0; j < columns; ++j)
        made.places.push_back(first + (transposes ? j * rows + i : i * columns + j));
    }
  }
  return made;
}

// Without `gamma`, it has only the weights.
kernels::graph::DeviceMatrix upload(const kernels::Device& device, const LinearMap& matrix,
                                    bool transposes, double gamma) {
  const Arranged arranged =
      matrix.is_sparse() ? sparse_pattern(matrix, transposes) : tiled_pattern(matrix, transposes);
  std::vector<std::vector<double>> versions(gamma > 0 ? 3 : 1,
                                            std::vector<double>(arranged.places.size()));
  for (std::size_t at = 0; at < arranged.places.size(); ++at) {
    check_interrupt_at(at);
    const Enclosed exact = matrix.values[arranged.places[at]];
    const double weight = matrix.values.nearest(arranged.places[at]);
    versions[DeviceGraph::weights][at] = weight;
    if (gamma == 0 || is_point(exact, 0)) continue;
    versions[DeviceGraph::magnitudes][at] = std::abs(weight);
    // The speck makes up for an underflow of the product.
    versions[DeviceGraph::errors][at] = gamma * std::abs(weight) + kernels::Format<double>::speck +
                                        (exact.lo == exact.hi ? 0 : radius_about(exact, weight));
  }
  return {device, arranged.pattern, versions};
}

// No sum in either direction has more terms than the nodes and the matrices' sides together.
double gamma_of(const Graph& graph) {
  double length = graph.inputs() + 32;
  for (const Graph::Node& node : graph.nodes) {
    length += node.size + 2.0 * static_cast<double>(node.operands.size());
    for (const Graph::Term& term : node.terms) length += term.matrix->rows + term.matrix->columns;
  }
  const double gamma = 1.1 * length * kernels::Format<double>::unit;
  if (gamma > 0x1p-22) throw InputError("the network has too many neurons for sound bounds");
  return gamma;
}

}  // namespace

DeviceGraph::DeviceGraph(kernels::Device own, Graph source, Use use)
    : device(std::move(own)),
      graph(std::move(source)),
      nodes(graph.nodes.size()),
      gamma(gamma_of(graph)) {
  std::vector<std::size_t> last_use(nodes.size());
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    last_use[id] = id;
    for (const Graph::Id earlier : graph.nodes[id].sources()) last_use[earlier] = id;
  }
  std::multimap<int, std::size_t> taken;  // the nodes that hold rows, by their slots
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const Graph::Node& node = graph.nodes[id];
    Node& made = nodes[id];
    std::erase_if(taken, [&](const auto& held) { return last_use[held.second] < id; });
    for (const auto& [slot, holder] : taken) {
      if (slot >= made.slot + node.size) break;
      made.slot = std::max(made.slot, slot + graph.nodes[holder].size);
    }
    taken.emplace(made.slot, id);
    slots = std::max(slots, made.slot + node.size);

    std::vector<Enclosed> biases(node.biases.size());
    for (std::size_t i = 0; i < biases.size(); ++i) biases[i] = node.biases[i];
    made.biases = {device, biases};
    made.has_exact_ranges = true;
    for (const Graph::Term& term : node.terms) {
      const LinearMap& matrix = *term.matrix;
      made.terms.push_back(
          {term.source, upload(device, matrix, false, use == Use::bounds ? gamma : 0), {}});
      if (use != Use::values) made.terms.back().backward = upload(device, matrix, true, 0);
      made.has_exact_ranges = made.has_exact_ranges && matrix.is_sparse() &&
                              matrix.values.is_exact() && matrix.longest_row() <= 4;
    }
  }
}

}  // namespace tessera
