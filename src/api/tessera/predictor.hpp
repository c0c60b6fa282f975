// A trained model, or an ONNX network, kept ready to answer for rows in memory.
#pragma once

#include "session.hpp"

namespace tessera {

struct Predictions {
  // For each row, its class's place in `classes()`, or the number. A multi-label row has each class
  // whose score is above 0, and here their count.
  std::vector<double> values;
  Matrix<double> scores;  // if asked for: votes, probabilities or an ART network's match
};

// For each row and raw output, a value for each column of the rows and then the base value. These
// add up to that output. A column that is no feature of the model has 0.
struct ShapValues {
  std::size_t outputs = 0;  // one for a regression or a logistic model, and else one for each class
  Matrix<double> values;    // with a row for each row and output
};

// It works on the calling rank alone. Calls from several threads take turns.
class Predictor {
 public:
  // `resources` are "device", "threads" and "memory". With the device "auto", it moves to a GPU at
  // the first call that is large enough to gain.
  explicit Predictor(File model, const Arguments& resources = {});

  // None in regression.
  [[nodiscard]] const std::vector<std::string>& classes() const;
  // Columns are matched by name if they and the model's have names, and else by place.
  [[nodiscard]] Predictions predict(const Rows& rows, bool with_scores = false,
                                    const Watch& watch = {}) const;
  // Exact path-dependent TreeSHAP. Throws InputError unless the model consists of trees.
  [[nodiscard]] ShapValues shap_values(const Rows& rows, const Watch& watch = {}) const;

 private:
  struct Loaded;
  std::shared_ptr<Loaded> loaded_;
};

}  // namespace tessera
