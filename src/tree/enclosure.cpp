// A tree as set inversion sees it.
#include "model/steps.hpp"
#include "tree/model.hpp"

namespace tessera::tree {

// A classifier's outputs are each class's probability, and then each one's mark.
std::shared_ptr<const Enclosure> enclose(const Tree& tree, const Domain& columns) {
  const auto classes = static_cast<int>(tree.target.classes.size());
  const auto output = [&tree, columns, classes](int number) {
    StepTree steps;
    for (std::vector<int> sources{0}; steps.size() < sources.size();) {
      int at = sources[steps.size()];
      for (int feature = tree.nodes[at].feature; feature >= 0 && columns[feature].is_fixed();
           feature = tree.nodes[at].feature)
        at = tree.child(at, columns[feature].nearest_value());
      const Node& node = tree.nodes[at];
      const auto next = static_cast<int>(sources.size());
      steps.push_back({node.feature, node.threshold, next, next + 1, node.value});
      if (!node.is_leaf()) {
        sources.insert(sources.end(), {node.left, node.left + 1});
      } else if (classes > 0) {
        steps.back().value = number < classes                 ? node.weights[number] / node.weight()
                             : node.value == number - classes ? 1
                                                              : 0;
      }
    }
    return StepFunction{{steps}};
  };
  return enclose_steps(static_cast<int>(columns.size()), std::max(2 * classes, 1), classes > 0,
                       output);
}

}  // namespace tessera::tree
