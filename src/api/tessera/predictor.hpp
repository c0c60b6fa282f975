// A trained model, or an ONNX network, kept ready to answer for rows in memory.
#pragma once

#include "session.hpp"

namespace tessera {

struct Predictions {
  std::vector<double> values;  // for each row, its class's place in `classes()`, or the number
  Matrix<double> scores;       // if asked for: votes, probabilities or an ART network's match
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

 private:
  struct Loaded;
  std::shared_ptr<Loaded> loaded_;
};

}  // namespace tessera
