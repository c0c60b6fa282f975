// XGBoost's model. It rounds each cell to a float, and sends it left if that is below the
// threshold. A listed category goes right.
#include <fmt/core.h>

#include <set>

#include "core/require.hpp"
#include "core/text.hpp"
#include "formats/trees/assemble.hpp"

namespace tessera::importer {
namespace {

using Loss = TreeEnsemble::Loss;

// XGBoost writes its parameters as texts.
std::int64_t integer_in(const std::string& text) {
  const std::int64_t number = parse_integer(text).value_or(-1);
  require(number >= 0, "it has " + quoted_text(text) + " where a count belongs");
  return number;
}

struct XgboostTree {
  // Early releases wrote truth values where later ones write 0 and 1.
  struct Flag {
    void fields(Archive& a) {
      Document value;
      a.value(value);
      const std::string text = value.dump();
      is_set = text == "1" || text == "true";
    }
    bool is_set = false;
  };

  void fields(Archive& a) {
    a("left_children", lefts)("right_children", rights)("split_indices", columns);
    a("split_conditions", conditions)("default_left", missing_left);
    a("loss_changes", gains)("sum_hessian", hessians).optional("split_type", is_categorical);
    a.optional("categories", categories).optional("categories_nodes", listing_nodes);
    a.optional("categories_segments", list_starts).optional("categories_sizes", list_sizes);
    a.at("tree_param")("size_leaf_vector", leaf_size);
  }

  [[nodiscard]] LinkedNode node(std::int64_t number, const datasets::Schema& schema,
                                double weight) const {
    const auto condition = static_cast<float>(conditions.at(number).value_or(NAN));
    if (lefts.at(number) < 0)
      return {{.value = weight * condition, .weights = {hessians.at(number)}}};
    TreeNode made{.feature = columns.at(number),
                  .missing_left = missing_left.at(number).is_set,
                  .gain = gains.at(number).value_or(0)};
    const datasets::Column& column = schema.features.at(made.feature);
    if (is_categorical.empty() || is_categorical.at(number) == 0) {
      if (column.kind != datasets::Column::Kind::number)
        throw unrepresentable("a threshold on the categories of " + quoted_text(column.name));
      made.threshold = threshold_below_float(condition);
    } else {
      const std::size_t list =
          std::ranges::lower_bound(listing_nodes, number) - listing_nodes.begin();
      for (int i = 0; i < list_sizes.at(list); ++i)
        made.listed.push_back(categories.at(list_starts.at(list) + i));
    }
    return {made, lefts[number], rights.at(number)};
  }

  std::vector<int> lefts, rights, columns, is_categorical, categories, listing_nodes, list_sizes;
  std::vector<std::int64_t> list_starts;
  std::vector<std::optional<double>> conditions, gains;
  std::vector<double> hessians;
  std::vector<Flag> missing_left;
  std::string leaf_size;
};

// The categories of one column of a data frame: integers, or else texts as bytes between offsets.
struct XgboostCategories {
  void fields(Archive& a) {
    a.optional("offsets", offsets).optional("type", type)("values", values);
  }

  // UBJSON has no unsigned integers beyond a byte, so XGBoost writes those as signed ones.
  [[nodiscard]] std::int64_t integer(std::size_t place) const {
    constexpr int uint16 = 12, uint32 = 14;
    if (type == uint16) return static_cast<std::uint16_t>(values[place]);
    return type == uint32 ? static_cast<std::uint32_t>(values[place]) : values[place];
  }

  [[nodiscard]] std::vector<std::string> names(const std::string& column) const {
    std::vector<std::string> found;
    for (std::size_t i = 0; offsets.empty() && i < values.size(); ++i)
      found.push_back(std::to_string(integer(i)));
    for (std::size_t i = 1; i < offsets.size(); ++i) {
      std::string& name = found.emplace_back();
      for (std::size_t at = offsets[i - 1]; at < offsets[i]; ++at) {
        // It takes the offsets from pandas in characters, and so cuts off the last bytes.
        require(values.at(at) >= 0 && values[at] < 128,
                "XGBoost does not store categories beyond ASCII faithfully, and " +
                    quoted_text(column) +
                    " has some; rename them or use their codes, and train again");
        name += static_cast<char>(values[at]);
      }
    }
    return found;
  }

  int type = 0;
  std::vector<std::uint64_t> offsets;
  std::vector<std::int64_t> values;
};

// A part that a later release adds to the model may change what it predicts.
void require_known_parts(Archive model) {
  struct Unread {
    void fields(Archive& /*unused*/) {}
  };
  const std::set<std::string> known{"cats",  "gbtree_model_param", "iteration_indptr", "tree_info",
                                    "trees", "weight_drop"};
  std::map<std::string, Unread> parts;
  model.value(parts);
  for (const auto& [name, part] : parts) {
    if (!known.contains(name)) throw unrepresentable("the unknown part " + quoted_text(name));
  }
}

struct XgboostFile {
  void fields(Archive& a) {
    Archive learner = a.at("learner");
    learner.optional("feature_names", names).optional("feature_types", types);
    learner("attributes", attributes).at("objective")("name", objective);
    Archive sizes = learner.at("learner_model_param");
    sizes("base_score", base_score)("num_class", classes)("num_feature", columns);
    sizes.optional("num_target", targets);
    Archive booster = learner.at("gradient_booster");
    booster("name", kind).optional("weight_drop", weights);
    if (kind == "gblinear") throw unrepresentable("a linear booster (gblinear) in place of trees");
    Archive model = (booster.has("gbtree") ? booster.at("gbtree") : booster).at("model");
    require_known_parts(model);
    model.optional("weight_drop", weights);
    model("trees", trees)("tree_info", outputs).optional("iteration_indptr", round_starts);
    model.at("gbtree_model_param").optional("num_parallel_tree", parallel_trees);
    if (model.has("cats")) model.at("cats")("enc", categories);
  }

  std::vector<std::string> names, types;
  std::map<std::string, std::string> attributes;
  std::string objective, base_score, classes, columns, targets = "1", parallel_trees = "1", kind;
  std::vector<double> weights;  // of DART's trees; beside the model until XGBoost 3.3, then in it
  std::vector<XgboostTree> trees;
  std::vector<int> outputs;
  std::vector<std::uint64_t> round_starts;
  std::vector<XgboostCategories> categories;
};

Loss xgboost_loss(const std::string& objective) {
  const std::set<std::string> plain{
      "reg:squarederror",  "reg:linear",      "reg:absoluteerror",   "reg:pseudohubererror",
      "reg:quantileerror", "binary:logitraw", "reg:squaredlogerror", "reg:expectileerror"};
  if (objective == "binary:logistic") return Loss::logistic;
  if (objective == "multi:softprob" || objective == "multi:softmax") return Loss::softmax;
  if (objective == "count:poisson") return Loss::poisson;
  if (plain.contains(objective) || objective.starts_with("rank:")) return Loss::squared;
  throw unrepresentable("the objective " + objective + ", whose predictions are no sum of trees");
}

// It is one number, or a list with one for each output. A logistic model's is a probability, and a
// Poisson model's a mean.
std::vector<double> xgboost_bases(const std::string& text, Loss loss, int outputs) {
  std::vector<double> bases;
  for (const std::string& item : split(replaced(replaced(text, "[", ""), "]", ""), ','))
    bases.push_back(static_cast<float>(parse_real(item).value_or(NAN)));
  if (loss == Loss::logistic) return {0, -std::log(1.0F / static_cast<float>(bases.at(0)) - 1.0F)};
  if (loss == Loss::poisson) return {std::log(static_cast<float>(bases.at(0)))};
  bases.resize(outputs, bases.at(0));
  return bases;
}

// XGBoost's scikit-learn estimators predict with the rounds up to the best, and a Booster with all.
std::size_t xgboost_trees_in_use(const XgboostFile& file, ImportedTrees& model) {
  if (!file.attributes.contains("best_iteration")) return file.trees.size();
  const std::size_t rounds = integer_in(file.attributes.at("best_iteration")) + 1;
  const std::size_t count =
      file.round_starts.empty()
          ? rounds * model.ensemble.trees_in_a_round() * integer_in(file.parallel_trees)
          : file.round_starts[std::min(rounds, file.round_starts.size() - 1)];
  if (count >= file.trees.size()) return file.trees.size();
  const bool is_estimator = file.attributes.contains("scikit_learn");
  model.notices.push_back(
      is_estimator ? fmt::format("the trees after round {}, which was the best, are left out, as "
                                 "XGBoost's estimator leaves them out",
                                 rounds)
                   : fmt::format("all rounds count, as they do in Booster.predict; for the best "
                                 "ones alone, train for {} rounds",
                                 rounds));
  return is_estimator ? count : file.trees.size();
}

}  // namespace

ImportedTrees read_xgboost(const Document& document) {
  const auto file = document.as<XgboostFile>();
  if (integer_in(file.targets) > 1) throw unrepresentable("several targets");
  ImportedTrees model;
  model.library = "XGBoost";
  model.absent_cell = NAN;
  TreeEnsemble& ensemble = model.ensemble;
  ensemble.loss = xgboost_loss(file.objective);
  if (const auto saver = file.attributes.find("scikit_learn"); saver != file.attributes.end())
    require_task(ensemble.loss, lower_case(saver->second).find("classifier") != std::string::npos);
  ensemble.schema = columns_named(file.names, integer_in(file.columns));
  for (std::size_t i = 0; i < file.types.size(); ++i) {
    datasets::Column& column = ensemble.schema.features.at(i);
    if (file.types[i] != "c") continue;
    column.kind = datasets::Column::Kind::code;
    column.truncated_above = 0;
    if (i < file.categories.size() && !file.categories[i].values.empty())
      name_categories(column, file.categories[i].names(column.name));
  }
  const std::int64_t classes = integer_in(file.classes);
  require(ensemble.loss != Loss::softmax || classes >= 2, "it has fewer than two classes");
  set_classes(model, ensemble.loss == Loss::softmax    ? classes
                     : ensemble.loss == Loss::logistic ? 2
                                                       : 0);
  ensemble.bases = xgboost_bases(file.base_score, ensemble.loss, ensemble.outputs());
  std::vector<int> outputs = file.outputs;
  outputs.resize(xgboost_trees_in_use(file, model));
  for (std::size_t number = 0; number < outputs.size(); ++number) {
    const XgboostTree& tree = file.trees[number];
    if (integer_in(tree.leaf_size) > 1)
      throw unrepresentable("leaves that are vectors (multi_output_tree)");
    const double weight = file.weights.empty() ? 1 : static_cast<float>(file.weights.at(number));
    ensemble.trees.push_back(linked_tree(0, tree.lefts.size(), [&](std::int64_t node) {
      return tree.node(node, ensemble.schema, weight);
    }));
  }
  complete(ensemble, outputs);
  return model;
}

}  // namespace tessera::importer
