#include "formats/onnx/write.hpp"

#include <fmt/core.h>

#include <cfloat>
#include <cmath>

#include "core/error.hpp"
#include "formats/onnx/model_file.hpp"

namespace tessera {
namespace {

using onnx::AttributeProto;

// Takes the value before it, and constants. Of two, the first is a matrix with a row for each
// number of the second.
onnx::NodeProto& add_node(onnx::GraphProto& graph, const char* type,
                          const std::vector<std::vector<double>>& constants = {}) {
  const int number = graph.node_size();
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(type);
  node.add_input(number == 0 ? "x" : graph.node(number - 1).output(0));
  node.add_output(fmt::format("value{}", number));
  for (const std::vector<double>& values : constants) {
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(fmt::format("constant{}", graph.initializer_size()));
    tensor.set_data_type(onnx::TensorProto::FLOAT);
    const std::size_t rows = &values == &constants.back() ? 1 : constants.back().size();
    if (&values != &constants.back()) tensor.add_dims(static_cast<std::int64_t>(rows));
    tensor.add_dims(static_cast<std::int64_t>(values.size() / rows));
    for (const double value : values) tensor.add_float_data(static_cast<float>(value));
    node.add_input(tensor.name());
  }
  return node;
}

// A sum that only shifts or only scales its operand needs no matrix.
void add_sum(onnx::GraphProto& graph, const Graph::Node& node) {
  const LinearMap& matrix = *node.terms.at(0).matrix;
  std::vector<double> biases(node.size), diagonal(node.size);
  for (int row = 0; row < node.size; ++row) biases[row] = node.biases.nearest(row);
  bool is_diagonal = matrix.rows == matrix.columns;
  matrix.each([&](int row, int column, Enclosed weight) {
    is_diagonal = is_diagonal && row == column;
    diagonal[row] = weight.lo;
  });
  if (matrix.is_identity()) {
    add_node(graph, "Add", {biases});
  } else if (is_diagonal && std::ranges::count(biases, 0) == node.size) {
    add_node(graph, "Mul", {diagonal});
  } else {
    std::vector<double> weights(std::size_t{1} * matrix.rows * matrix.columns);
    matrix.each([&](int row, int column, Enclosed weight) {
      weights[std::size_t{1} * row * matrix.columns + column] = weight.lo;
    });
    add_attribute(add_node(graph, "Gemm", {weights, biases}), "transB", AttributeProto::INT)
        .set_i(1);
  }
}

float as_float(double value) {
  const auto near = static_cast<float>(value);
  // The lowest double is the threshold that parts -inf from all else.
  if (std::isinf(near) && std::abs(value) < DBL_MAX)
    throw InputError(fmt::format(
        "the trees hold {:g}, which is beyond ONNX's floats; rescale the table and train again",
        value));
  return near;
}

class TreeWriter {
 public:
  TreeWriter(const TreeEnsemble& trees, onnx::NodeProto& node, bool takes_doubles)
      : trees_(trees), node_(node) {
    for (std::size_t tree = 0; tree < trees.trees.size(); ++tree) add_tree(static_cast<int>(tree));
    if (takes_doubles) {
      onnx::TensorProto& tensor =
          *add("nodes_values_as_tensor", AttributeProto::TENSOR).mutable_t();
      tensor.set_data_type(onnx::TensorProto::DOUBLE);
      tensor.add_dims(std::ssize(values_));
      for (const double value : values_) tensor.add_double_data(value);
    } else {
      AttributeProto& floats = add("nodes_values", AttributeProto::FLOATS);
      for (const double value : values_) floats.add_floats(as_float(value));
    }
    add("n_targets", AttributeProto::INT).set_i(std::ssize(trees.bases));
    add("post_transform", AttributeProto::STRING).set_s(trees.has_softmax() ? "SOFTMAX" : "NONE");
    AttributeProto& bases = add("base_values", AttributeProto::FLOATS);
    for (const double base : trees.bases) bases.add_floats(as_float(base));
  }

 private:
  AttributeProto& add(const char* name, AttributeProto::AttributeType type = AttributeProto::INTS) {
    return add_attribute(node_, name, type);
  }

  void add_node(int tree, int id, const char* mode, int column, double value,
                std::array<int, 2> children, bool missing_is_true) {
    tree_ids_.add_ints(tree);
    ids_.add_ints(id);
    modes_.add_strings(mode);
    columns_.add_ints(column);
    values_.push_back(value);
    if_true_.add_ints(children[0]);
    if_false_.add_ints(children[1]);
    missing_.add_ints(missing_is_true ? 1 : 0);
  }

  // onnxruntime joins a chain with the next on its column if their leaves' first values agree, so a
  // test that decides nothing goes between them.
  static int tests_in(const Tree& tree, const TreeNode& node) {
    if (node.listed.empty()) return 0;
    const TreeNode& next = tree[node.left + (node.listed_left ? 1 : 0)];
    return static_cast<int>(node.listed.size()) +
           (!next.listed.empty() && next.feature == node.feature ? 1 : 0);
  }

  // A set of categories is a chain of tests for equality, which all lead to one child.
  void add_tree(int number) {
    const Tree& tree = trees_.trees[number];
    std::vector<int> ids{0};
    for (const TreeNode& node : tree) ids.push_back(ids.back() + std::max(tests_in(tree, node), 1));
    for (std::size_t at = 0; at < tree.size(); ++at) {
      const TreeNode& node = tree[at];
      const int id = ids[at], listed = static_cast<int>(node.listed.size());
      if (node.is_leaf()) {
        add_leaf(number, id, node);
        continue;
      }
      const int left = ids[node.left], right = ids[node.left + 1];
      if (listed == 0)
        add_node(number, id, "BRANCH_LEQ", node.feature, node.threshold_in(trees_.schema),
                 {left, right}, node.missing_left);
      const int other = node.listed_left ? right : left;
      for (int i = 0; i < listed; ++i) {
        add_node(
            number, id + i, "BRANCH_EQ", node.feature, node.listed[i],
            {node.listed_left ? left : right, i + 1 < tests_in(tree, node) ? id + i + 1 : other},
            node.missing_left == node.listed_left);
      }
      if (tests_in(tree, node) > listed)
        add_node(number, id + listed, "BRANCH_LEQ", node.feature, 0, {other, other}, false);
    }
  }

  void add_leaf(int tree, int id, const TreeNode& leaf) {
    add_node(tree, id, "LEAF", 0, 0, {0, 0}, false);
    for (int k = 0; k < trees_.values_each(); ++k) {
      const double value = trees_.value_of(leaf, k);
      if (value == 0 && k > 0) continue;
      leaf_trees_.add_ints(tree);
      leaf_ids_.add_ints(id);
      leaf_outputs_.add_ints(trees_.first_output(tree) + k);
      leaf_values_.add_floats(as_float(value / trees_.divisor()));
    }
  }

  const TreeEnsemble& trees_;
  onnx::NodeProto& node_;
  std::vector<double> values_;
  AttributeProto &tree_ids_ = add("nodes_treeids"), &ids_ = add("nodes_nodeids"),
                 &modes_ = add("nodes_modes", AttributeProto::STRINGS),
                 &columns_ = add("nodes_featureids"), &if_true_ = add("nodes_truenodeids"),
                 &if_false_ = add("nodes_falsenodeids"),
                 &missing_ = add("nodes_missing_value_tracks_true"),
                 &leaf_trees_ = add("target_treeids"), &leaf_ids_ = add("target_nodeids"),
                 &leaf_outputs_ = add("target_ids"),
                 &leaf_values_ = add("target_weights", AttributeProto::FLOATS);
};

void require_floats_to_serve(const TreeEnsemble& trees) {
  for (const Tree& tree : trees.trees) {
    for (const TreeNode& node : tree) {
      if (node.is_leaf()) continue;
      const datasets::Column& column = trees.schema.features[node.feature];
      tessera::require_floats_to_serve(column, node.threshold);
      for (const double code : node.listed) tessera::require_floats_to_serve(column, code);
    }
  }
}

}  // namespace

std::string to_onnx(const PortableNetwork& portable) {
  const Graph& network = portable.graph;
  onnx::ModelProto model = empty_model("mlp", network.inputs(), network.outputs(),
                                       {{"inputs", Document::of(portable.inputs).dump()},
                                        {"classes", Document::of(portable.classes).dump()},
                                        {onnx_note_key, portable.note}});
  onnx::GraphProto& graph = *model.mutable_graph();
  const std::map<std::string, const char*> activations{
      {"relu", "Relu"}, {"tanh", "Tanh"}, {"logistic", "Sigmoid"}, {"softmax", "Softmax"}};
  for (const Graph::Node& node : std::span(network.nodes).subspan(1)) {
    if (node.is_sum()) {
      add_sum(graph, node);
    } else {
      add_node(graph, activations.at(name_of(node)));
    }
  }
  if (network.link != Activation::identity) add_node(graph, activations.at(name_of(network.link)));
  graph.mutable_node()->rbegin()->set_output(0, "y");

  return serialized(model, "use smaller --hidden layers");
}

std::string to_onnx(const TreeEnsemble& trees, bool takes_doubles) {
  if (!takes_doubles) require_floats_to_serve(trees);
  onnx::ModelProto model =
      empty_model("trees", static_cast<int>(trees.schema.features.size()),
                  static_cast<int>(trees.bases.size()), notes_of(trees.schema, trees.target));
  onnx::OperatorSetIdProto& ml_set = *model.add_opset_import();
  ml_set.set_domain("ai.onnx.ml");
  ml_set.set_version(takes_doubles ? 3 : 1);
  if (takes_doubles) {
    model.set_ir_version(8);
    model.mutable_graph()->mutable_input(0)->mutable_type()->mutable_tensor_type()->set_elem_type(
        onnx::TensorProto::DOUBLE);
  }
  onnx::NodeProto& node = *model.mutable_graph()->add_node();
  node.set_op_type("TreeEnsembleRegressor");
  node.set_domain(ml_set.domain());
  node.add_input("x");
  node.add_output(trees.has_log_link() ? "log_y" : "y");
  const TreeWriter writer(trees, node, takes_doubles);
  if (trees.has_log_link()) add_node(*model.mutable_graph(), "Exp").set_output(0, "y");
  return serialized(model, "lower --trees or --max-depth");
}

}  // namespace tessera
