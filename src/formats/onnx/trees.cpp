#include "formats/onnx/trees.hpp"

#include <fmt/core.h>

#include <set>

#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "formats/onnx/tree_nodes.hpp"
#include "formats/onnx/weights.hpp"
#include "formats/trees/assemble.hpp"

namespace tessera {
namespace importer {
namespace {

using Mode = OnnxTrees::Mode;

bool is_tree_operator(const onnx::NodeProto& node) {
  return node.op_type().starts_with("TreeEnsemble");
}

bool is_cast(const onnx::NodeProto& node, onnx::TensorProto::DataType type) {
  return node.op_type() == "Cast" && std::ranges::any_of(node.attribute(), [&](const auto& one) {
           return one.name() == "to" && one.i() == type;
         });
}

// A classifier's label may be cast to any type.
bool keeps_values(const onnx::NodeProto& node, const onnx::NodeProto& trees) {
  if (node.op_type() != "Cast") return node.op_type() == "ZipMap" || node.op_type() == "Reshape";
  return trees.op_type() == "TreeEnsembleClassifier" || is_cast(node, onnx::TensorProto::FLOAT) ||
         is_cast(node, onnx::TensorProto::DOUBLE);
}

struct TreeOperator {
  const onnx::NodeProto* node;
  bool takes_floats;  // whether the cells reach it as floats
  bool has_log_link;  // whether an Exp follows it
};

// Converters surround the trees with nodes that change no value. Only those are allowed, and the
// exponential of a regression.
TreeOperator tree_operator_in(const onnx::GraphProto& graph) {
  const auto is_one = [&](const std::string& name) {
    const auto found = std::ranges::find(graph.initializer(), name, &onnx::TensorProto::name);
    return found != graph.initializer().end() && numbers_of(*found) == std::vector{1.0};
  };
  require(graph.input_size() > 0, "it has no input");
  bool takes_floats = graph.input(0).type().tensor_type().elem_type() != onnx::TensorProto::DOUBLE;
  const onnx::NodeProto* trees = nullptr;
  bool has_log_link = false;
  for (const onnx::NodeProto& node : graph.node()) {
    const std::string& type = node.op_type();
    if (trees == nullptr && is_tree_operator(node)) {
      trees = &node;
    } else if (trees == nullptr && is_cast(node, onnx::TensorProto::FLOAT)) {
      takes_floats = true;
    } else if (trees != nullptr && type == "Exp" && !has_log_link && graph.output_size() == 1) {
      has_log_link = true;
    } else if (type != "Identity" &&
               (trees == nullptr ||
                (!keeps_values(node, *trees) &&
                 (type != "Mul" || node.input_size() != 2 || !is_one(node.input(1)))))) {
      throw unrepresentable(
          fmt::format("the operator {} {} its trees", type, trees == nullptr ? "before" : "after"));
    }
  }
  require(trees != nullptr, "it has no trees");
  return {trees, takes_floats, has_log_link};
}

class OnnxTreeReader {
 public:
  OnnxTreeReader(const onnx::ModelProto& file, const TreeOperator& op)
      : given_(*op.node), takes_floats_(op.takes_floats), has_log_link_(op.has_log_link) {
    for (const onnx::StringStringEntryProto& entry : file.metadata_props()) {
      if (file.producer_name() == "tessera") notes_[entry.key()] = Document::parse(entry.value());
    }
    model_.library = "ONNX";
    take_columns(file.graph().input(0).type().tensor_type().shape());
  }

  ImportedTrees read() {
    if (given_.aggregate != "SUM" && given_.aggregate != "AVERAGE")
      throw unrepresentable("the aggregate function " + given_.aggregate);
    choose_loss();
    std::vector<int> outputs;
    for (const std::int64_t root : given_.roots) {
      const Tree tree =
          linked_tree(root, given_.nodes.size(), [&](std::int64_t at) { return node_at(at); });
      if (ensemble_.is_forest()) {
        ensemble_.trees.push_back(as_probabilities(tree));
        continue;
      }
      for (int output = 0; output < given_.outputs; ++output) {
        if (!adds_to(tree, output)) continue;
        ensemble_.trees.push_back(part_of(tree, output));
        outputs.push_back(output);
      }
    }
    if (ensemble_.trees.empty()) ensemble_.trees.emplace_back(1), outputs.push_back(0);
    complete(ensemble_, outputs);
    return std::move(model_);
  }

 private:
  template <class T>
  [[nodiscard]] T note(const std::string& key) const {
    return notes_.contains(key) ? notes_.at(key).as<T>() : T();
  }

  // A column that is tested for equality holds categories.
  void take_columns(const onnx::TensorShapeProto& shape) {
    const std::int64_t count = shape.dim_size() == 0 ? 0 : shape.dim().rbegin()->dim_value();
    require(count > 0, "its input does not state the number of columns");
    const auto types = note<std::vector<std::string>>("types");
    const auto categories = note<std::map<std::string, std::vector<std::string>>>("categories");
    ensemble_.schema = columns_named(note<std::vector<std::string>>("inputs"), count);
    for (std::size_t i = 0; i < types.size(); ++i) {
      datasets::Column& column = ensemble_.schema.features.at(i);
      if (types[i] == "category") column.kind = datasets::Column::Kind::code;
      if (types[i] != "category" && types[i] != "number")
        column.calendar = calendar_named(types[i]);
      if (categories.contains(column.name)) name_categories(column, categories.at(column.name));
    }
    if (notes_.contains("schema")) notes_.at("schema").read(ensemble_.schema);
    require(std::ssize(ensemble_.schema.features) == count, "its note does not fit its input");
    for (const OnnxTrees::Node& node : given_.nodes) {
      if (node.mode < Mode::equal || node.mode == Mode::leaf) continue;
      auto& kind = ensemble_.schema.features.at(node.column).kind;
      if (kind == datasets::Column::Kind::number) kind = datasets::Column::Kind::code;
    }
  }

  // A classifier of two classes may have one score, which is the second's.
  void choose_loss() {
    using enum TreeEnsemble::Loss;
    std::set<std::int64_t> used;
    for (const OnnxTrees::Node& node : given_.nodes) {
      for (const auto& [output, weight] : node.adds) used.insert(output);
    }
    require(given_.outputs > 0 &&
                (used.empty() || (*used.begin() >= 0 && *used.rbegin() < given_.outputs)),
            "its leaves add to outputs that it lacks");
    has_one_score_ = given_.outputs == 1 || (given_.classes.size() == 2 && used.size() == 1);
    const auto names =
        given_.classes.empty() ? note<std::vector<std::string>>("classes") : given_.classes;
    const std::string& transform = given_.transform;
    if (transform != "NONE" && transform != (has_one_score_ ? "LOGISTIC" : "SOFTMAX"))
      throw unrepresentable(fmt::format("the post_transform {} on {}", transform,
                                        counted(has_one_score_ ? 1 : given_.outputs, "score")));
    if (transform == "NONE" && names.empty() && given_.outputs > 1)
      throw unrepresentable("several targets");
    ensemble_.loss = transform == "LOGISTIC"  ? logistic
                     : transform == "SOFTMAX" ? softmax
                     : names.empty()          ? squared
                                              : none;
    const std::optional<datasets::Column> label = ensemble_.schema.label;
    set_classes(model_, ensemble_.loss == squared ? 0 : std::max<std::int64_t>(given_.outputs, 2),
                names);
    if (label) ensemble_.schema.label = label;
    if (notes_.contains("decision")) {
      const auto decision = note<datasets::Decision>("decision");
      require(ensemble_.target.classes.size() == 2 && (decision.positive | 1) == 1,
              "its decision threshold does not fit its classes");
      ensemble_.target.decision = decision;
    }
    if (has_log_link_ && std::exchange(ensemble_.loss, poisson) != squared)
      throw unrepresentable("the operator Exp after a classifier's trees");
    ensemble_.bases = given_.bases;
    if (ensemble_.loss == logistic && !given_.bases.empty())
      ensemble_.bases = {0, given_.bases.back()};
    if (ensemble_.is_forest() && std::ranges::count(given_.bases, 0) < std::ssize(given_.bases))
      throw unrepresentable(
          "scores of classes that are neither probabilities nor followed by a softmax");
  }

  // A leaf's weights are what it adds to each output.
  [[nodiscard]] LinkedNode node_at(std::int64_t at) const {
    for (std::size_t passed = 0; given_.nodes.at(at).mode != Mode::leaf &&
                                 given_.nodes[at].if_true == given_.nodes[at].if_false;
         at = given_.nodes[at].if_true)
      require(++passed <= given_.nodes.size(), "its nodes do not form a tree");
    const OnnxTrees::Node& own = given_.nodes[at];
    if (own.mode == Mode::leaf) {
      std::vector<double> adds(given_.outputs);
      const double share = given_.aggregate == "SUM" ? 1 : static_cast<double>(given_.roots.size());
      for (const auto& [output, weight] : own.adds) adds[output] += weight / share;
      return {{.weights = adds}};
    }
    const datasets::Column& column = ensemble_.schema.features.at(own.column);
    TreeNode node{.feature = static_cast<int>(own.column), .missing_left = own.missing_is_true};
    if (own.mode >= Mode::equal) return set_test(own, std::move(node));
    const double limit = own.values[0];
    const bool is_turned = own.mode == Mode::at_least || own.mode == Mode::above;
    const bool is_strict = own.mode == Mode::below || own.mode == Mode::at_least;
    node.threshold = is_strict ? std::nextafter(limit, -HUGE_VAL) : limit;
    if (const auto near = static_cast<float>(node.threshold); takes_floats_)
      node.threshold =
          near > node.threshold ? threshold_below_float(near) : threshold_of_float(near);
    if (column.kind != datasets::Column::Kind::number) {
      if (std::isfinite(limit))
        throw unrepresentable("tests for both order and equality on " + quoted_text(column.name));
      node.listed_left = limit < 0;
    }
    node.missing_left = own.missing_is_true != is_turned;
    return {node, is_turned ? own.if_false : own.if_true, is_turned ? own.if_true : own.if_false};
  }

  // A chain of tests for equality that lead to one child is a test for a set.
  [[nodiscard]] LinkedNode set_test(const OnnxTrees::Node& first, TreeNode node) const {
    node.listed = first.values;
    node.listed_left = first.mode != Mode::unequal;
    node.missing_left = node.missing_left || first.mode == Mode::unequal;
    std::int64_t other = first.if_false;
    for (const OnnxTrees::Node* next = &given_.nodes.at(other);
         first.mode == Mode::equal && next->mode == Mode::equal && next->column == first.column &&
         next->if_true == first.if_true && node.listed.size() <= given_.nodes.size();
         next = &given_.nodes.at(other)) {
      node.listed.push_back(next->values[0]);
      node.missing_left = node.missing_left || next->missing_is_true;
      other = next->if_false;
    }
    return {node, first.if_true, other};
  }

  static bool adds_to(const Tree& tree, int output) {
    return std::ranges::any_of(
        tree, [&](const TreeNode& node) { return node.is_leaf() && node.weights[output] != 0; });
  }

  static Tree part_of(Tree tree, int output) {
    for (TreeNode& node : tree) {
      if (node.is_leaf()) node.value = std::exchange(node.weights, {})[output];
    }
    return tree;
  }

  // Each of a forest's trees adds its probabilities, divided by the number of trees.
  [[nodiscard]] Tree as_probabilities(Tree tree) const {
    constexpr double rounding = 1e-5;
    const auto trees = static_cast<double>(given_.roots.size());
    for (TreeNode& node : tree) {
      if (!node.is_leaf()) continue;
      for (double& weight : node.weights) weight *= trees;
      // Rounding would otherwise break the ties between whole votes.
      if (const double second = node.weight(); has_one_score_)
        node.weights = std::abs(second - 1) < 0x1p-22 ? std::vector{0.0, 1.0}
                                                      : std::vector{1 - second, second};
      if (std::abs(node.weight() - 1) > rounding || std::ranges::min(node.weights) < 0)
        throw unrepresentable(
            "scores of classes that are neither probabilities nor followed by a softmax");
    }
    return tree;
  }

  OnnxTrees given_;
  bool takes_floats_, has_log_link_, has_one_score_ = false;
  std::map<std::string, Document> notes_;  // of an export by Tessera
  ImportedTrees model_;
  TreeEnsemble& ensemble_ = model_.ensemble;
};

}  // namespace

ImportedTrees read_onnx_trees(const std::string& bytes) {
  onnx::ModelProto file;
  require(file.ParseFromString(bytes), "it is truncated; export or copy it again");
  ImportedTrees model = OnnxTreeReader(file, tree_operator_in(file.graph())).read();
  model.ensemble.cover = TreeEnsemble::Cover::unknown;
  return model;
}

}  // namespace importer

// Most networks need not be parsed for this.
bool onnx_has_trees(const std::filesystem::path& path) {
  try {
    const std::string bytes = read_unpacked(path);
    onnx::ModelProto file;
    return bytes.find("TreeEnsemble") != std::string::npos && file.ParseFromString(bytes) &&
           std::ranges::any_of(file.graph().node(), importer::is_tree_operator);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace tessera
