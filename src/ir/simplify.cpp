// Rewrites a graph into an equal one that is cheaper to evaluate and to bound.
#include <map>

#include "ir/graph.hpp"

namespace tessera {
namespace {

using GraphNode = Graph::Node;

// For each node, whether each of its elements bears on the output. A node that a repeated matrix
// gives or takes is needed whole or not at all.
std::vector<std::vector<bool>> needed_elements(const Graph& graph) {
  std::vector<std::vector<bool>> needed;
  needed.reserve(graph.nodes.size());
  for (const GraphNode& node : graph.nodes)
    needed.emplace_back(node.size, &node == &graph.nodes.back() || &node == graph.nodes.data());
  for (std::size_t id = graph.nodes.size(); id-- > 1;) {
    const GraphNode& node = graph.nodes[id];
    std::vector<bool>& own = needed[id];
    if (std::ranges::count(own, true) == 0) continue;
    for (const Graph::Term& term : node.terms) {
      if (!term.matrix->is_repeated()) continue;
      own.assign(own.size(), true);
      needed[term.source].assign(term.matrix->columns, true);
    }
    for (const Graph::Term& term : node.terms) {
      if (term.matrix->is_repeated()) continue;
      term.matrix->each([&](int row, int column, Enclosed /*weight*/) {
        if (own[row]) needed[term.source][column] = true;
      });
    }
    for (const Graph::Id operand : node.operands) {
      for (int i = 0; i < node.size; ++i) needed[operand][i] = needed[operand][i] || own[i];
    }
  }
  return needed;
}

// Keeps only the elements that are needed.
class Pruner {
 public:
  explicit Pruner(const Graph& graph) : pruned_{{}, graph.link} {
    const std::vector<std::vector<bool>> needed = needed_elements(graph);
    for (std::size_t id = 0; id < graph.nodes.size(); ++id) {
      Kept own;
      for (const bool is_needed : needed[id]) own.places.push_back(is_needed ? own.size++ : -1);
      if (own.size > 0 || id == 0) own.id = append(restricted(graph.nodes[id], own));
      kept_.push_back(std::move(own));
    }
  }

  Graph take() { return std::move(pruned_); }

 private:
  struct Kept {
    Graph::Id id = -1;
    int size = 0;
    std::vector<int> places;  // of each old element, or -1

    [[nodiscard]] bool is_whole() const { return size == std::ssize(places); }
  };

  Graph::Id append(GraphNode node) {
    pruned_.nodes.push_back(std::move(node));
    return static_cast<Graph::Id>(pruned_.nodes.size()) - 1;
  }

  static LinearMap::Pointer restricted(const LinearMap::Pointer& matrix, const Kept& rows,
                                       const Kept& columns) {
    if (rows.is_whole() && columns.is_whole()) return matrix;
    std::vector<LinearMap::Entry> entries;
    matrix->each([&](int row, int column, Enclosed value) {
      if (rows.places[row] >= 0)
        entries.push_back({rows.places[row], columns.places[column], value});
    });
    return LinearMap::of_entries(rows.size, columns.size, std::move(entries));
  }

  GraphNode restricted(const GraphNode& node, const Kept& own) {
    GraphNode made{
        .kind = node.kind, .size = own.size, .function = node.function, .within = node.within};
    for (std::size_t i = 0; i < node.biases.size(); ++i) {
      if (own.places[i] >= 0) made.biases.push_back(node.biases[i]);
    }
    for (const Graph::Term& term : node.terms) {
      const LinearMap::Pointer matrix = restricted(term.matrix, own, kept_[term.source]);
      if (matrix->cost() > 0 && kept_[term.source].id >= 0)
        made.terms.push_back({kept_[term.source].id, matrix});
    }
    for (const Graph::Id operand : node.operands) {
      const Kept& source = kept_[operand];
      if (source.size == own.size) {
        made.operands.push_back(source.id);
        continue;
      }
      const LinearMap::Pointer selection =
          restricted(LinearMap::diagonal(Constants(node.size, {1, 1})), own, source);
      made.operands.push_back(append(
          {GraphNode::Kind::sum, own.size, {{source.id, selection}}, Constants(own.size, {0, 0})}));
    }
    return made;
  }

  Graph pruned_;
  std::vector<Kept> kept_;
};

// Substitutes sums into the sums that take them, wherever that adds no multiplications.
class Folder {
 public:
  explicit Folder(Graph& graph) : nodes_(graph.nodes), uses_(nodes_.size()) {
    for (const GraphNode& node : nodes_) {
      for (const Graph::Id source : node.sources()) ++uses_[source];
    }
  }

  // Returns whether anything changed.
  bool fold() {
    bool has_changed = false;
    for (GraphNode& node : nodes_) {
      for (Graph::Id& operand : node.operands) {
        if (!is_copy(nodes_[operand])) continue;
        operand = nodes_[operand].terms[0].source;
        ++uses_[operand];
        has_changed = true;
      }
      for (std::size_t at = 0; at < node.terms.size();) {
        const bool is_folded = substitute(node, at);
        at += is_folded ? 0 : 1;
        has_changed = has_changed || is_folded;
      }
      has_changed = merge_terms(node) || has_changed;
    }
    // What lies between a copy and its source does not bear on the output.
    while (is_copy(nodes_.back()) && nodes_.back().terms[0].source > 0) {
      nodes_.resize(nodes_.back().terms[0].source + 1);
      has_changed = true;
    }
    return has_changed;
  }

 private:
  static bool is_plain_sum(const GraphNode& node) {
    return node.is_sum() && std::isinf(node.within.lo) && std::isinf(node.within.hi);
  }

  static bool is_copy(const GraphNode& node) {
    bool is_so =
        is_plain_sum(node) && node.terms.size() == 1 && node.terms[0].matrix->is_identity();
    for (int i = 0; is_so && i < node.size; ++i) is_so = is_point(node.biases[i], 0);
    return is_so;
  }

  [[nodiscard]] bool is_worth_it(const Graph::Term& outer) const {
    const GraphNode& inner = nodes_[outer.source];
    if (!is_plain_sum(inner)) return false;
    std::size_t cost = 0;
    for (const Graph::Term& term : inner.terms) {
      cost += term.matrix->cost();
      if ((outer.matrix->is_repeated() && !term.matrix->is_identity()) ||
          (term.matrix->is_repeated() && !outer.matrix->is_identity()))
        return false;
    }
    const auto size = static_cast<std::size_t>(inner.size);
    return cost <= size || (uses_[outer.source] == 1 && outer.matrix->is_sparse() &&
                            outer.matrix->cost() <= size && outer.matrix->longest_row() <= 1);
  }

  bool substitute(GraphNode& node, std::size_t at) {
    const Graph::Term outer = node.terms[at];
    if (!is_worth_it(outer)) return false;
    const GraphNode& inner = nodes_[outer.source];
    Constants biases = node.biases;
    outer.matrix->add_product(inner.biases, biases);
    std::vector<Graph::Term> terms;
    for (const Graph::Term& term : inner.terms) {
      terms.push_back({term.source, compose(outer.matrix, term.matrix)});
      if (!terms.back().matrix->values.is_finite()) return false;
    }
    if (!biases.is_finite()) return false;
    node.biases = std::move(biases);
    node.terms.erase(node.terms.begin() + static_cast<std::ptrdiff_t>(at));
    const bool stays = --uses_[outer.source] > 0;
    for (const Graph::Term& term : terms) {
      const bool is_kept = term.matrix->cost() > 0;
      uses_[term.source] += (is_kept ? 1 : 0) - (stays ? 0 : 1);
      if (is_kept) node.terms.push_back(term);
    }
    return true;
  }

  bool merge_terms(GraphNode& node) {
    std::map<Graph::Id, std::vector<LinearMap::Pointer>> by_source;
    std::vector<Graph::Term> merged;
    for (const Graph::Term& term : node.terms)
      term.matrix->is_repeated() ? merged.push_back(term)
                                 : by_source[term.source].push_back(term.matrix);
    if (by_source.size() + merged.size() == node.terms.size()) return false;
    for (const auto& [source, matrices] : by_source) {
      std::vector<LinearMap::Entry> entries;
      for (const LinearMap::Pointer& matrix : matrices)
        std::ranges::copy(matrix->entries(), std::back_inserter(entries));
      merged.push_back(
          {source, LinearMap::of_entries(node.size, nodes_[source].size, std::move(entries))});
      if (!merged.back().matrix->values.is_finite()) return false;
    }
    for (const auto& [source, matrices] : by_source)
      uses_[source] -= static_cast<int>(matrices.size()) - 1;
    node.terms = std::move(merged);
    return true;
  }

  std::vector<GraphNode>& nodes_;
  std::vector<int> uses_;
};

}  // namespace

Graph simplified(Graph graph) {
  constexpr int max_rounds = 8;
  graph = Pruner(graph).take();
  for (int round = 0; round < max_rounds && Folder(graph).fold(); ++round)
    graph = Pruner(graph).take();
  return graph;
}

}  // namespace tessera
