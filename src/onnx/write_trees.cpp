#include <fmt/core.h>

#include <cfloat>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "onnx/frame.hpp"
#include "onnx/write.hpp"

namespace tessera {
namespace {

using kernels::tree::Fork;
using onnx::AttributeProto;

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
  TreeWriter(const PortableTrees& trees, onnx::NodeProto& node, bool takes_doubles)
      : trees_(trees), node_(node) {
    for (std::size_t tree = 0; tree < trees.roots.size(); ++tree) add_tree(static_cast<int>(tree));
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
    add("post_transform", AttributeProto::STRING).set_s(trees.has_softmax ? "SOFTMAX" : "NONE");
    AttributeProto& bases = add("base_values", AttributeProto::FLOATS);
    for (const double base : trees.bases) bases.add_floats(as_float(base));
  }

 private:
  AttributeProto& add(const char* name, AttributeProto::AttributeType type = AttributeProto::INTS) {
    AttributeProto& made = *node_.add_attribute();
    made.set_name(name);
    made.set_type(type);
    return made;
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
  [[nodiscard]] int tests_in(const Fork& fork) const {
    if (fork.listed == 0) return 0;
    const Fork& next = trees_.forks[fork.left + (fork.listed_left ? 1 : 0)];
    return fork.listed + (next.listed > 0 && next.column == fork.column ? 1 : 0);
  }

  // A set of categories is a chain of tests for equality, which all lead to one child.
  void add_tree(int tree) {
    const kernels::tree::Root root = trees_.roots[tree];
    const int end = tree + 1 < std::ssize(trees_.roots) ? trees_.roots[tree + 1].fork
                                                        : static_cast<int>(trees_.forks.size());
    std::vector<int> ids{0};
    for (int at = root.fork; at < end; ++at)
      ids.push_back(ids.back() + std::max(tests_in(trees_.forks[at]), 1));
    for (int at = root.fork; at < end; ++at) {
      const Fork& fork = trees_.forks[at];
      const int id = ids[at - root.fork];
      if (fork.left == at) {
        add_leaf(tree, id, fork, root.output);
        continue;
      }
      const int left = ids[fork.left - root.fork], right = ids[fork.left - root.fork + 1];
      if (fork.listed == 0)
        add_node(tree, id, "BRANCH_LEQ", fork.column, fork.threshold, {left, right},
                 fork.missing_left);
      const int other = fork.listed_left ? right : left;
      for (int i = 0; i < fork.listed; ++i) {
        add_node(tree, id + i, "BRANCH_EQ", fork.column, trees_.listed[fork.first + i],
                 {fork.listed_left ? left : right, i + 1 < tests_in(fork) ? id + i + 1 : other},
                 fork.missing_left == fork.listed_left);
      }
      if (tests_in(fork) > fork.listed)
        add_node(tree, id + fork.listed, "BRANCH_LEQ", fork.column, 0, {other, other}, false);
    }
  }

  void add_leaf(int tree, int id, const Fork& leaf, int output) {
    add_node(tree, id, "LEAF", 0, 0, {0, 0}, false);
    for (int k = 0; k < trees_.values_each; ++k) {
      const double value = trees_.values[leaf.first + k];
      if (value == 0 && k > 0) continue;
      leaf_trees_.add_ints(tree);
      leaf_ids_.add_ints(id);
      leaf_outputs_.add_ints(output + k);
      leaf_values_.add_floats(as_float(value / trees_.divisor));
    }
  }

  const PortableTrees& trees_;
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

// Floats hold neither all whole numbers from 2^24 on, nor a timestamp to the minute.
void require_floats_to_serve(const PortableTrees& trees) {
  const auto is_large = [](double x) {
    return std::abs(x) >= 0x1p24 && std::abs(x) < 0x1p53 && 2 * x == std::floor(2 * x);
  };
  for (std::size_t at = 0; at < trees.forks.size(); ++at) {
    const Fork& fork = trees.forks[at];
    if (std::cmp_equal(fork.left, at)) continue;
    const datasets::Column& column = trees.schema.features[fork.column];
    const auto listed = std::span(trees.listed).subspan(fork.first, fork.listed);
    if (column.needs_double || column.calendar == Calendar::timestamp || is_large(fork.threshold) ||
        std::ranges::any_of(listed, is_large))
      throw InputError(fmt::format(
          "the model tells apart values of {} that are one float, so an export that takes floats "
          "would answer otherwise; give --double for one that takes doubles",
          quoted_text(column.name)));
  }
}

}  // namespace

std::string to_onnx(const PortableTrees& trees, bool takes_doubles) {
  if (!takes_doubles) require_floats_to_serve(trees);
  nlohmann::json types = nlohmann::json::array();
  nlohmann::json inputs = nlohmann::json::array(), categories = nlohmann::json::object();
  for (const datasets::Column& column : trees.schema.features) {
    inputs.push_back(column.name);
    types.push_back(column.type_name());
    if (column.kind == datasets::Column::Kind::text) categories[column.name] = column.categories;
  }
  onnx::ModelProto model =
      onnx_frame("trees", static_cast<int>(inputs.size()), static_cast<int>(trees.bases.size()),
                 {{"inputs", inputs.dump()},
                  {"types", types.dump()},
                  {"classes", nlohmann::json(trees.classes).dump()},
                  {"categories", categories.dump()}});
  onnx::OperatorSetIdProto& operators = *model.add_opset_import();
  operators.set_domain("ai.onnx.ml");
  operators.set_version(takes_doubles ? 3 : 1);
  if (takes_doubles) {
    model.set_ir_version(8);
    model.mutable_graph()->mutable_input(0)->mutable_type()->mutable_tensor_type()->set_elem_type(
        onnx::TensorProto::DOUBLE);
  }
  onnx::NodeProto& node = *model.mutable_graph()->add_node();
  node.set_op_type("TreeEnsembleRegressor");
  node.set_domain(operators.domain());
  node.add_input("x");
  node.add_output("y");
  const TreeWriter writer(trees, node, takes_doubles);
  return serialized(model, "lower --trees or --max-depth");
}

}  // namespace tessera
