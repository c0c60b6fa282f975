// Trees as set inversion sees them.
#include "model/steps.hpp"
#include "tree/model.hpp"

namespace tessera::tree {
namespace {

// Without the splits on fixed columns.
template <class Value>
StepTree steps_of(const std::vector<Node>& nodes, const datasets::Schema& schema,
                  const Domain& columns, const Value& value_of) {
  StepTree steps;
  for (std::vector<int> sources{0}; steps.size() < sources.size();) {
    const Node* node = &nodes[sources[steps.size()]];
    while (!node->is_leaf() && columns[node->feature].is_fixed())
      node = &nodes[node->child(schema, columns[node->feature].nearest_value())];
    const auto next = static_cast<int>(sources.size());
    steps.push_back(
        {node->feature, node->threshold, next, next + 1, node->is_leaf() ? value_of(*node) : 0});
    if (!node->is_leaf()) sources.insert(sources.end(), {node->left, node->left + 1});
  }
  return steps;
}

}  // namespace

// A classifier's outputs are each class's probability, and then each one's mark.
std::shared_ptr<const Enclosure> enclose(const Tree& tree, const Domain& columns) {
  const auto classes = static_cast<int>(tree.target.classes.size());
  const auto output = [&tree, columns, classes](int number) {
    return StepFunction{{steps_of(tree.nodes, tree.schema, columns, [&](const Node& leaf) {
      return classes == 0                     ? leaf.value
             : number < classes               ? leaf.weights[number] / leaf.weight()
             : leaf.value == number - classes ? 1
                                              : 0;
    })}};
  };
  return enclose_steps(static_cast<int>(columns.size()), std::max(2 * classes, 1), 1, classes > 0,
                       output);
}

std::shared_ptr<const Enclosure> enclose(const Ensemble& ensemble, const Domain& columns) {
  // Of each tree, those of node after node.
  const auto values = std::make_shared<std::vector<std::vector<double>>>();
  for (const std::vector<Node>& nodes : ensemble.trees) {
    values->emplace_back();
    for (const Node& node : nodes) ensemble.append_values(node, values->back());
  }
  const auto output = [&ensemble, columns, values](int number) {
    StepFunction sum;
    sum.divisor = ensemble.divisor();
    // Classes' outputs are subtracted, which an offset would not survive.
    ensemble.target.is_regression() ? static_cast<void>(sum.offset = ensemble.bases[0])
                                    : sum.trees.push_back({{.value = ensemble.bases[number]}});
    for (std::size_t tree = 0; tree < ensemble.trees.size(); ++tree) {
      const int place = number - ensemble.first_output(tree);
      if (place < 0 || place >= ensemble.values_each()) continue;
      sum.trees.push_back(
          steps_of(ensemble.trees[tree], ensemble.schema, columns, [&](const Node& leaf) {
            return (*values)[tree][(&leaf - ensemble.trees[tree].data()) * ensemble.values_each() +
                                   place];
          }));
    }
    return sum;
  };
  return enclose_steps(static_cast<int>(columns.size()), ensemble.outputs(),
                       ensemble.is_forest() ? 1 : ensemble.outputs(), false, output,
                       ensemble.has_softmax() ? Activation::softmax : Activation::identity);
}

}  // namespace tessera::tree
