// LightGBM's model, which is lines of KEY=VALUE in blocks. A number goes left if it is at most the
// threshold, and a category if it is listed.
#include <fmt/core.h>

#include <set>

#include "core/blanks.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "formats/trees/assemble.hpp"

namespace tessera::importer {
namespace {

// LightGBM takes any cell of at most this magnitude for 0.
constexpr double lightgbm_zero = 1e-35F;

struct LightgbmBlock {
  [[nodiscard]] std::vector<std::string> words(const std::string& key) const {
    const auto found = values.find(key);
    return found == values.end() || found->second.empty() ? std::vector<std::string>()
                                                          : split(found->second, ' ');
  }

  [[nodiscard]] std::vector<double> numbers(const std::string& key) const {
    std::vector<double> all;
    for (const std::string& word : words(key)) {
      all.push_back(word == "inf"    ? HUGE_VAL
                    : word == "-inf" ? -HUGE_VAL
                                     : parse_real(word).value_or(NAN));
      require(!std::isnan(all.back()), "its " + key + " has " + quoted_text(word));
    }
    return all;
  }

  [[nodiscard]] std::vector<std::int64_t> integers(const std::string& key) const {
    std::vector<std::int64_t> all;
    for (const std::string& word : words(key)) {
      all.push_back(parse_integer(word).value_or(INT64_MAX));
      require(all.back() >= INT32_MIN && all.back() <= UINT32_MAX,
              "its " + key + " has " + quoted_text(word));
    }
    return all;
  }

  std::map<std::string, std::string> values;
};

struct LightgbmFile {
  explicit LightgbmFile(const std::string& text) {
    bool has_ended = false;
    for (const std::string& whole : split(text, '\n')) {
      const std::string_view line = trimmed(
          whole.ends_with('\r') ? std::string_view(whole).substr(0, whole.size() - 1) : whole);
      has_ended = has_ended || line == "end of trees";
      if (line.starts_with("Tree=") && !has_ended) trees.emplace_back();
      const std::size_t sign = std::min(line.find(has_ended ? ':' : '='), line.size());
      (has_ended || trees.empty() ? head : trees.back())
          .values.emplace(line.substr(0, sign), line.substr(std::min(sign + 1, line.size())));
    }
    require(has_ended, "it is truncated, as it lacks the line 'end of trees'");
  }

  LightgbmBlock head;  // with the parameters that follow the trees
  std::vector<LightgbmBlock> trees;
};

class LightgbmTree {
 public:
  explicit LightgbmTree(const LightgbmBlock& block)
      : columns_(block.integers("split_feature")),
        types_(block.integers("decision_type")),
        lefts_(block.integers("left_child")),
        rights_(block.integers("right_child")),
        rows_(block.integers("leaf_count")),
        list_starts_(block.integers("cat_boundaries")),
        bits_(block.integers("cat_threshold")),
        thresholds_(block.numbers("threshold")),
        gains_(block.numbers("split_gain")),
        values_(block.numbers("leaf_value")),
        weights_(block.numbers("leaf_weight")) {
    if (block.words("is_linear") == std::vector<std::string>{"1"})
      throw unrepresentable("linear models in its leaves (linear_tree)");
  }

  // A leaf's number is the complement of its place. Columns that are split by sets become codes.
  Tree read(datasets::Schema& schema, double scale) const {
    return linked_tree(
        columns_.empty() ? -1 : 0, 2 * columns_.size() + 1, [&](std::int64_t number) {
          if (number >= 0)
            return LinkedNode{split_of(number, schema), lefts_.at(number), rights_.at(number)};
          const std::size_t leaf = ~number;
          return LinkedNode{
              {.rows = static_cast<std::uint64_t>(leaf < rows_.size() ? rows_[leaf] : 0),
               .value = scale * values_.at(leaf),
               .weights = {leaf < weights_.size() ? weights_[leaf] : 1}}};
        });
  }

 private:
  enum : std::uint8_t { categorical = 1, default_left = 2, zero_is_missing = 4, has_nan = 8 };

  TreeNode split_of(std::int64_t number, datasets::Schema& schema) const {
    datasets::Column& column = schema.features.at(columns_.at(number));
    TreeNode node{.feature = static_cast<int>(columns_[number]), .gain = gains_.at(number)};
    const std::int64_t type = types_.at(number);
    const double threshold = thresholds_.at(number);
    if ((type & categorical) != 0) {
      if (column.kind == datasets::Column::Kind::number) column.kind = datasets::Column::Kind::code;
      column.truncated_above = -1;
      const auto list = static_cast<std::size_t>(std::clamp(threshold, 0.0, 1e9));
      for (std::int64_t bit = 0; bit < 32 * (list_starts_.at(list + 1) - list_starts_[list]);
           ++bit) {
        if ((bits_.at(list_starts_[list] + bit / 32) >> (bit % 32) & 1) != 0)
          node.listed.push_back(static_cast<double>(bit));
      }
      node.listed_left = true;
      return node;
    }
    const bool is_zero_left = threshold >= 0;
    node.threshold = is_zero_left ? std::max(threshold, lightgbm_zero)
                                  : std::min(threshold, std::nextafter(-lightgbm_zero, -1.0));
    node.missing_left = (type & has_nan) != 0 ? (type & default_left) != 0 : is_zero_left;
    if ((type & zero_is_missing) != 0 && ((type & default_left) != 0) != is_zero_left)
      throw unrepresentable("zeros that count as missing (zero_as_missing)");
    return node;
  }

  std::vector<std::int64_t> columns_, types_, lefts_, rights_, rows_, list_starts_, bits_;
  std::vector<double> thresholds_, gains_, values_, weights_;
};

// Returns the factor on the sum of the trees.
double take_lightgbm_objective(const LightgbmBlock& head, ImportedTrees& model) {
  using enum TreeEnsemble::Loss;
  const std::set<std::string> plain{"regression", "regression_l1", "huber",
                                    "fair",       "quantile",      "mape",
                                    "lambdarank", "rank_xendcg",   "custom"};
  const std::vector<std::string> words = head.words("objective");
  const std::string name = words.empty() ? "custom" : words[0];
  const std::int64_t classes = head.integers("num_class").at(0);
  if (name == "binary") {
    model.ensemble.loss = logistic;
    set_classes(model, 2);
    return words.size() > 1 ? parse_real(replaced(words[1], "sigmoid:", "")).value_or(NAN) : 1;
  }
  if (name == "multiclass"
          ? classes < 2
          : (!plain.contains(name) && name != "poisson") || words.size() > 1 || classes != 1)
    throw unrepresentable("the objective " + (words.empty() ? name : join(words, " ")) +
                          ", whose predictions are no sum of trees");
  model.ensemble.loss = name == "multiclass" ? softmax : name == "poisson" ? poisson : squared;
  set_classes(model, name == "multiclass" ? classes : 0);
  return 1;
}

// `codes` are those that training saw in a column, as in -1:2:0:1.
bool are_codes_below(const std::string& codes, std::size_t count) {
  return std::ranges::all_of(split(codes, ':'), [&](const std::string& code) {
    return parse_integer(code).value_or(-1) < static_cast<std::int64_t>(count);
  });
}

// A table would show if texts had gone to the wrong column, and 0, 1, ... are their own codes.
bool may_go_astray(const std::vector<std::string>& categories) {
  bool are_codes = true;
  for (std::size_t code = 0; code < categories.size(); ++code) {
    if (!parse_real(categories[code])) return false;
    are_codes = are_codes && categories[code] == std::to_string(code);
  }
  return !are_codes;
}

// The file lists the categories of a data frame's categorical columns, but not which those were.
void name_lightgbm_categories(const LightgbmBlock& head, ImportedTrees& model) {
  datasets::Schema& schema = model.ensemble.schema;
  std::set<std::size_t> columns;
  const std::vector<std::string> ranges = head.words("feature_infos");
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (ranges[i] != "none" && !ranges[i].starts_with('[')) columns.insert(i);
  }
  const std::string given = join(head.words("[categorical_feature"), "");
  for (const std::string& item : split(replaced(given, "]", ""), ',')) {
    if (const auto column = parse_integer(item)) columns.insert(*column);
  }
  for (const std::size_t column : columns)
    schema.features.at(column).kind = datasets::Column::Kind::code;
  const auto found = head.values.find("pandas_categorical");
  const auto lists = parse_loose_json(found == head.values.end() ? "null" : found->second)
                         .as<std::optional<std::vector<std::vector<Spelling>>>>();
  if (!lists || lists->empty()) return;
  const auto require_fit = [](bool fits) {
    if (!fits)
      throw unrepresentable(
          "categorical features other than its data frame's unordered categories, and so lists of "
          "categories that belong to no known column");
  };
  require_fit(lists->size() == columns.size());
  auto list = lists->begin();
  for (const std::size_t column : columns) {
    datasets::Column& own = schema.features[column];
    name_categories(own, texts_of(*list++));
    require_fit(are_codes_below(ranges.at(column), own.categories.size()));
    const auto rival = std::ranges::find(ranges, fmt::format("[0:{}]", own.categories.size() - 1));
    if (rival != ranges.end() && may_go_astray(own.categories))
      model.notices.push_back(fmt::format(
          "the categories {} are taken to be those of {}; the file would be the same if they were "
          "those of {}, and categorical_feature had left that out",
          some_of(own.categories), quoted_text(own.name),
          quoted_text(schema.features.at(rival - ranges.begin()).name)));
  }
}

}  // namespace

ImportedTrees read_lightgbm(const std::string& text) {
  const LightgbmFile file(text);
  ImportedTrees model;
  model.library = "LightGBM";
  TreeEnsemble& ensemble = model.ensemble;
  ensemble.cover = TreeEnsemble::Cover::rows;
  std::vector<std::string> names = file.head.words("feature_names");
  const std::size_t count = names.size();
  if (count > 0 && names.front() == "Column_0" &&
      names.back() == fmt::format("Column_{}", count - 1))
    names.clear();
  ensemble.schema = columns_named(names, count);
  name_lightgbm_categories(file.head, model);
  double scale = take_lightgbm_objective(file.head, model);
  if (file.head.values.contains("average_output"))
    scale *= ensemble.trees_in_a_round() / static_cast<double>(file.trees.size());
  std::vector<int> outputs;
  for (const LightgbmBlock& tree : file.trees) {
    outputs.push_back(ensemble.first_output(outputs.size()));
    ensemble.trees.push_back(LightgbmTree(tree).read(ensemble.schema, scale));
  }
  complete(ensemble, outputs);
  return model;
}

}  // namespace tessera::importer
