#include "formats/onnx/tree_nodes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/require.hpp"
#include "formats/onnx/weights.hpp"

namespace tessera::importer {
namespace {

const onnx::AttributeProto& attribute_of(const onnx::NodeProto& op, const std::string& name) {
  const auto found = std::ranges::find(op.attribute(), name, &onnx::AttributeProto::name);
  return found == op.attribute().end() ? onnx::AttributeProto::default_instance() : *found;
}

std::vector<std::int64_t> ints_of(const onnx::NodeProto& op, const std::string& name) {
  const auto& values = attribute_of(op, name).ints();
  return {values.begin(), values.end()};
}

// They are floats, or a tensor under the same name or with `_as_tensor` after it.
std::vector<double> reals_of(const onnx::NodeProto& op, const std::string& name) {
  for (const std::string& own : {name, name + "_as_tensor"}) {
    if (attribute_of(op, own).has_t()) return numbers_of(attribute_of(op, own).t());
  }
  const auto& values = attribute_of(op, name).floats();
  return {values.begin(), values.end()};
}

}  // namespace

OnnxTrees::OnnxTrees(const onnx::NodeProto& op) {
  if (attribute_of(op, "n_targets").has_i()) outputs = attribute_of(op, "n_targets").i();
  if (op.op_type() == "TreeEnsemble") {
    read_by_places(op);
    return;
  }
  const auto word = [&](const char* name, const char* usual) {
    return attribute_of(op, name).has_s() ? attribute_of(op, name).s() : usual;
  };
  transform = word("post_transform", "NONE");
  aggregate = word("aggregate_function", "SUM");
  bases = reals_of(op, "base_values");
  for (const std::string& name : attribute_of(op, "classlabels_strings").strings())
    classes.push_back(name);
  for (const std::int64_t number : ints_of(op, "classlabels_int64s"))
    classes.push_back(std::to_string(number));
  if (!classes.empty()) outputs = std::ssize(classes);
  read_by_ids(op, op.op_type() == "TreeEnsembleClassifier" ? "class_" : "target_");
}

void OnnxTrees::read_by_ids(const onnx::NodeProto& op, const std::string& prefix) {
  const std::array<std::string, 8> modes{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                         "BRANCH_EQ",  "BRANCH_NEQ", "",           "LEAF"};
  const auto trees = ints_of(op, "nodes_treeids"), ids = ints_of(op, "nodes_nodeids"),
             columns = ints_of(op, "nodes_featureids"), trues = ints_of(op, "nodes_truenodeids"),
             falses = ints_of(op, "nodes_falsenodeids"),
             missing = ints_of(op, "nodes_missing_value_tracks_true");
  const std::vector<double> values = reals_of(op, "nodes_values");
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> places;
  for (std::size_t at = 0; at < ids.size(); ++at)
    places.emplace(std::pair(trees.at(at), ids[at]), at);
  std::vector<bool> is_child(ids.size());
  for (const std::string& mode : attribute_of(op, "nodes_modes").strings()) {
    const std::size_t at = nodes.size();
    const auto* known = std::ranges::find(modes, mode);
    require(known != modes.end() && !mode.empty(), "its trees have the unknown mode " + mode);
    Node& node = nodes.emplace_back(Node{static_cast<Mode>(known - modes.begin())});
    if (node.mode == Mode::leaf) continue;
    node = {node.mode,
            columns.at(at),
            places.at({trees.at(at), trues.at(at)}),
            places.at({trees[at], falses.at(at)}),
            {values.at(at)},
            !missing.empty() && missing.at(at) != 0};
    is_child[node.if_true] = is_child[node.if_false] = true;
  }
  std::set<std::int64_t> rooted;
  for (std::int64_t at = 0; at < std::ssize(ids); ++at) {
    if (!is_child[at] && rooted.insert(trees[at]).second) roots.push_back(at);
  }
  require(rooted == std::set(trees.begin(), trees.end()), "its nodes do not form a tree");
  const auto leaf_trees = ints_of(op, prefix + "treeids"), leaves = ints_of(op, prefix + "nodeids"),
             targets = ints_of(op, prefix + "ids");
  const std::vector<double> weights = reals_of(op, prefix + "weights");
  for (std::size_t at = 0; at < weights.size(); ++at)
    nodes.at(places.at({leaf_trees.at(at), leaves.at(at)}))
        .adds.emplace_back(targets.at(at), weights[at]);
}

// The leaves follow the inner nodes, and each list of members ends with NaN.
void OnnxTrees::read_by_places(const onnx::NodeProto& op) {
  transform = std::array{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}.at(
      attribute_of(op, "post_transform").i());
  const onnx::AttributeProto& how = attribute_of(op, "aggregate_function");
  aggregate = std::array{"AVERAGE", "SUM", "MIN", "MAX"}.at(how.has_i() ? how.i() : 1);
  roots = ints_of(op, "tree_roots");
  const auto columns = ints_of(op, "nodes_featureids"), trues = ints_of(op, "nodes_truenodeids"),
             falses = ints_of(op, "nodes_falsenodeids"),
             true_leaves = ints_of(op, "nodes_trueleafs"),
             false_leaves = ints_of(op, "nodes_falseleafs"),
             missing = ints_of(op, "nodes_missing_value_tracks_true"),
             targets = ints_of(op, "leaf_targetids");
  const std::vector<double> modes = reals_of(op, "nodes_modes"),
                            splits = reals_of(op, "nodes_splits"),
                            members = reals_of(op, "membership_values"),
                            weights = reals_of(op, "leaf_weights");
  const std::int64_t first_leaf = std::ssize(modes);
  for (std::size_t at = 0, member = 0; at < modes.size(); ++at) {
    require(modes[at] >= 0 && modes[at] <= 6, "its trees have an unknown mode");
    Node& node =
        nodes.emplace_back(Node{static_cast<Mode>(modes[at]),
                                columns.at(at),
                                trues.at(at) + (true_leaves.at(at) != 0 ? first_leaf : 0),
                                falses.at(at) + (false_leaves.at(at) != 0 ? first_leaf : 0),
                                {splits.at(at)},
                                !missing.empty() && missing.at(at) != 0});
    if (node.mode != Mode::member) continue;
    node.values.clear();
    for (; member < members.size() && !std::isnan(members[member]); ++member)
      node.values.push_back(members[member]);
    ++member;
  }
  for (std::size_t at = 0; at < weights.size(); ++at)
    nodes.push_back({.adds = {{targets.at(at), weights[at]}}});
}

}  // namespace tessera::importer
