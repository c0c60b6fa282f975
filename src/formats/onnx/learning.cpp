// What scikit-learn's exports add: scalers, linear models, and the tails that name a class.
#include "formats/onnx/operator.hpp"

namespace tessera::importer {
namespace {

GraphBuilder::Groups rows_of(const Tensor& x) {
  std::vector<bool> is_reduced(x.rank());
  is_reduced[x.axis(-1)] = true;
  return groups_along(x.shape, is_reduced);
}

void name_classes(Call& call, const char* integers) {
  call.classes.clear();
  if (const auto* texts = call.attribute("classlabels_strings"))
    call.classes.assign(texts->strings().begin(), texts->strings().end());
  if (const auto* numbers = call.attribute(integers)) {
    for (const std::int64_t label : numbers->ints()) call.classes.push_back(std::to_string(label));
  }
}

Tensor label_of(Tensor scores) {
  scores.is_label = true;
  return scores;
}

Tensor scaler(Call& call) {
  Tensor x{call[0].shape, call[0].value};
  if (call.attribute("offset") != nullptr)
    x = combine(call.graph, &GraphBuilder::subtract, x, call.reals("offset"));
  if (call.attribute("scale") != nullptr)
    x = combine(call.graph, &GraphBuilder::multiply, x, call.reals("scale"));
  return x;
}

Tensor linear_scores(Call& call) {
  Tensor weights = call.reals("coefficients");
  const std::int64_t inputs = call[0].shape[call[0].axis(-1)];
  require(inputs > 0 && weights.value.size % inputs == 0, "its coefficients do not fit its input");
  weights.shape = {weights.value.size / inputs, inputs};
  const Tensor sums = matrix_product(call.graph, call[0], weights, true),
               intercepts = call.reals("intercepts");
  return intercepts.value.size == 0 ? sums
                                    : combine(call.graph, &GraphBuilder::add, sums, intercepts);
}

Tensor transformed(Call& call, const Tensor& scores) {
  const std::string transform = call.text("post_transform", "NONE");
  if (transform == "SOFTMAX") return softmax(call.graph, scores, rows_of(scores));
  if (transform == "LOGISTIC")
    return {.shape = scores.shape,
            .value = call.graph.apply(kernels::Op::logistic, scores.value),
            .ordered_as = scores.order(),
            .is_positive = true};
  require(transform == "NONE", "its post_transform " + quoted_text(transform) + " is unsupported");
  return scores;
}

// Whether the second half of the numbers are the negatives of the first.
bool is_mirrored(const Value& x) {
  bool is_so = x.size % 2 == 0;
  for (int i = 0; is_so && i < x.size / 2; ++i)
    is_so = x.constants->nearest(i) == -x.constants->nearest(x.size / 2 + i);
  return is_so;
}

Tensor linear_classifier(Call& call) {
  name_classes(call, "classlabels_ints");
  Tensor scores = linear_scores(call);
  const bool has_one_score = scores.shape.back() == 1;
  const bool is_binary =
      has_one_score || (scores.shape.back() == 2 && is_mirrored(call.reals("coefficients").value) &&
                        is_mirrored(call.reals("intercepts").value));
  if (has_one_score)
    scores =
        combine(call.graph, &GraphBuilder::multiply, scores, {{2}, Value(Constants({-1.0, 1.0}))});
  Tensor& given = call.further_outputs.emplace_back(transformed(call, scores));
  given.sums_to_one = given.sums_to_one || (is_binary && given.value.size == 2 &&
                                            call.text("post_transform", "") == "LOGISTIC");
  given.is_binary =
      is_binary && given.value.size == 2 && call.text("post_transform", "NONE") == "NONE";
  return label_of(given);
}

// Dividing by a positive number keeps the order of the scores.
Tensor normalised(GraphBuilder& graph, const Tensor& x, const std::string& norm,
                  const GraphBuilder::Groups& rows) {
  if (norm == "L1" && x.sums_to_one && rows.size() == 1) return x;
  const auto totals = [&](Graph::Function f) {
    return graph.bounded(graph.totals(graph.apply(f, x.value), rows), {0, HUGE_VAL});
  };
  const Value sizes = norm == "L1" && x.is_positive ? graph.totals(x.value, rows)
                      : norm == "L1"                ? totals({kernels::Op::relu, {-1, -1}})
                      : norm == "L2" ? graph.apply(kernels::Op::sqrt, totals({kernels::Op::square}))
                                     : graph.maxima(x.value, rows);
  return {.shape = x.shape,
          .value = graph.divide(x.value, graph.spread(sizes, rows, x.value.size)),
          .ordered_as = rows.size() == 1 && (norm != "MAX" || x.is_positive || x.sums_to_one)
                            ? x.order()
                            : -1,
          .sums_to_one = norm == "L1" && rows.size() == 1 && x.is_positive};
}

Tensor lp_normalisation(Call& call) {
  const std::int64_t p = call.integer("p", 2);
  require(p == 1 || p == 2, "its p must be 1 or 2");
  std::vector<bool> is_reduced(call[0].rank());
  is_reduced[call[0].axis(call.integer("axis", -1))] = true;
  return normalised(call.graph, call[0], p == 1 ? "L1" : "L2",
                    groups_along(call[0].shape, is_reduced));
}

Tensor extract_features(Call& call) {
  Tensor picked = gather(call, call[0].axis(-1));
  picked.shape = call[0].shape;
  picked.shape.back() = call[1].value.size;
  if (picked.rank() == 1) picked.shape.insert(picked.shape.begin(), 1);
  picked.is_decision = call[0].is_binary && call.integers(1) == Shape{1};
  if (picked.is_decision) picked.ordered_as = call[0].order();
  return picked;
}

Tensor arg_max(Call& call) {
  const Tensor& scores = call[0];
  require(scores.shape[scores.axis(call.integer("axis", 0))] * call.batch == scores.value.size &&
              call.integer("select_last_index", 0) == 0,
          "it must choose the first greatest of all of a row's scores");
  return label_of(scores);
}

// No real number is missing.
Tensor imputer(Call& call) {
  const auto* replaced = call.attribute("replaced_value_float");
  require(replaced != nullptr && std::isnan(replaced->f()),
          "it may replace only values that are not numbers");
  return call[0];
}

}  // namespace

Operators learning_operators() {
  return {{"ArgMax", arg_max},
          {"ArrayFeatureExtractor", extract_features},
          {"Imputer", imputer},
          {"LinearClassifier", linear_classifier},
          {"LinearRegressor", [](Call& call) { return transformed(call, linear_scores(call)); }},
          {"LpNormalization", lp_normalisation},
          {"Normalizer",
           [](Call& call) {
             return normalised(call.graph, call[0], call.text("norm", "MAX"), rows_of(call[0]));
           }},
          {"Scaler", scaler},
          {"ZipMap", [](Call& call) {
             name_classes(call, "classlabels_int64s");
             return call[0];
           }}};
}

}  // namespace tessera::importer
