// The options of `train art` and `train artmap`.
#pragma once

#include "core/options.hpp"
#include "kernels/art/rule.hpp"

namespace tessera::art {

namespace kernel = kernels::art;

std::vector<Option> train_options(bool supervised);

struct Network;

struct Settings {
  // Throws InputError.
  Settings(const Options& options, bool is_supervised);

  [[nodiscard]] kernel::Law law(std::size_t network) const {
    return {vigilances[network], alpha, rate};
  }

  bool supervised;
  bool relabels;
  std::string task;
  bool binary;  // ART1
  bool complements;
  std::vector<double> vigilances;
  double alpha;
  unsigned rate;
  std::int64_t epochs;
  int most_categories;
  std::vector<std::array<double, 2>> domain;  // none, one for all columns, or one for each
  double holdout;
  std::uint64_t seed;
  bool from_pipe = false;
  std::size_t batch_rows;
  std::shared_ptr<const Network> earlier;  // of --from

 private:
  void go_on_from(const Options& options);
};

}  // namespace tessera::art
