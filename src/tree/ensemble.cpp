#include "tree/ensemble.hpp"

#include <nlohmann/json.hpp>

namespace tessera::tree {
namespace {

kernel::Fork fork_of(const Node& node, const datasets::Schema& schema, int root,
                     std::vector<double>& listed) {
  kernel::Fork fork{node.threshold,
                    node.feature,
                    root + node.left,
                    static_cast<int>(listed.size()),
                    static_cast<std::int16_t>(node.listed.size()),
                    node.listed_left,
                    node.missing_left};
  listed.insert(listed.end(), node.listed.begin(), node.listed.end());
  // With no category listed, all go one way.
  if (schema.features[node.feature].kind != datasets::Column::Kind::number)
    fork.threshold = node.listed_left ? -HUGE_VAL : HUGE_VAL;
  return fork;
}

}  // namespace

void Ensemble::append_values(const Node& node, std::vector<double>& to) const {
  if (!is_forest()) return to.push_back(node.value);
  const double all = node.weight();
  // A tree that drew no row has no opinion.
  if (all == 0)
    return to.resize(to.size() + outputs(), target.is_regression() ? 0 : rounded(1.0 / outputs()));
  for (const double weight : node.weights)
    to.push_back(rounded(target.is_regression() ? node.value - bases[0] : weight / all));
}

std::string Ensemble::digest() const {
  Digest all;
  all.add(Json{static_cast<int>(loss), to_json(target), bases, grain}.dump());
  for (const std::vector<Node>& nodes : trees) add_to_digest(nodes, schema, all);
  return all.hex();
}

Ensemble empty_ensemble(datasets::Schema schema, datasets::Target target, kernel::Loss loss,
                        double mean) {
  Ensemble made;
  made.schema = std::move(schema);
  made.target = std::move(target);
  made.loss = loss;
  made.bases.assign(made.outputs(), made.target.is_regression() ? mean : 0);
  const double range =
      made.target.is_regression() ? std::max(made.target.most - made.target.least, 0x1p-900) : 1;
  made.grain = std::ldexp(1, std::ilogb(range) - 30);
  return made;
}

Ensemble as_forest(const Tree& tree) {
  Ensemble made = empty_ensemble(tree.schema, tree.target, kernel::Loss::none, tree.nodes[0].value);
  made.trees = {tree.nodes};
  return made;
}

PortableTrees portable(const Ensemble& ensemble) {
  PortableTrees made{ensemble.schema,    ensemble.target.classes, ensemble.bases,
                     ensemble.divisor(), ensemble.has_softmax(),  ensemble.values_each()};
  for (const std::vector<Node>& nodes : ensemble.trees) {
    const auto root = static_cast<int>(made.forks.size());
    if (std::max(made.forks.size(), made.values.size()) + nodes.size() * made.values_each >
        INT32_MAX)
      throw InputError(
          "the trees have more than 2^31 nodes or values; lower --trees or --max-depth");
    made.roots.push_back({root, depth_of(nodes), ensemble.first_output(made.roots.size())});
    for (const Node& node : nodes) {
      if (!node.is_leaf()) {
        made.forks.push_back(fork_of(node, ensemble.schema, root, made.listed));
        continue;
      }
      made.forks.push_back({HUGE_VAL, 0, static_cast<int>(made.forks.size()),
                            static_cast<int>(made.values.size()), 0, false, true});
      ensemble.append_values(node, made.values);
    }
  }
  return made;
}

}  // namespace tessera::tree
