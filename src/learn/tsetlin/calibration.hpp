// Finds a machine's temperature without setting any of its rows aside. Its own votes on its
// training rows would make it far too sure, so small machines with the same settings learn a sample
// of the rows, and the temperature is fitted on rows that they have not seen.
#pragma once

#include "learn/tsetlin/run.hpp"
#include "learn/tsetlin/temperature.hpp"

namespace tessera::tsetlin {

class Calibration {
 public:
  struct State {
    void fields(Archive& a) { a("fold", fold)("losses", losses.sums); }
    int fold = 0;
    TemperatureLosses losses;
  };

  // Whether a job that starts now needs one. Validation rows make it needless, and so does a model
  // of --from whose temperature was found after about as many epochs.
  static bool is_needed(const Data& data, const Parameters& given);

  // `data` must outlast it. The caller begins or restores the first `run`.
  Calibration(Context& context, const Data& data, const Parameters& given, State state);

  Run& run() { return *run_; }
  [[nodiscard]] const Run& run() const { return *run_; }
  [[nodiscard]] const State& state() const { return state_; }
  // Collective, like `Run::work_done`. It is below 1.
  [[nodiscard]] double work_done() const;

  // Collective. Once the run is finished, begins the next, or returns the temperature.
  std::optional<double> end_fold();

 private:
  void make_run();

  Context& context_;
  const Data& data_;
  Parameters given_;
  State state_;
  std::size_t sample_, held_;  // rows
  int folds_;
  Data part_;
  std::unique_ptr<Run> run_;
};

}  // namespace tessera::tsetlin
