// What every associative memory offers, so that recalling from a table is written once.
#pragma once

#include "core/figure.hpp"
#include "core/recalled.hpp"
#include "core/report.hpp"
#include "datasets/table.hpp"
#include "kernels/device/device.hpp"
#include "learn/parameters.hpp"

namespace tessera {

// How a clique network scores its fanals.
struct CliqueScoring {
  void declare(Declarer& d);

  std::optional<bool> takes_sum_of_max;
  std::optional<int> gamma;
};

struct CliqueRecall : CliqueScoring {
  enum class Select : std::uint8_t { wta, gwsta, glsko };

  void declare(Declarer& d);

  std::optional<Select> select;
  std::optional<int> winners;
  std::optional<bool> has_one_loser;
};

struct HopfieldRecall {
  void declare(Declarer& d);
  // The part that only a modern network takes.
  void declare_modern(Declarer& d);

  std::optional<bool> is_asynchronous, uses_dot_product;
  std::optional<double> beta;
};

struct RecallParameters {
  void declare(Declarer& d);

  std::optional<int> steps;
  std::optional<std::uint64_t> seed;
  HopfieldRecall hopfield;
};

// The parameters of a learner that stores rows. No column is a label unless the user says so.
struct StoreParameters : TrainParameters {
  StoreParameters() { reading.ends_with_label = false; }
};

// It opens with what its file says of it, and reads the rest only in `load`.
class Memory {
 public:
  virtual ~Memory() = default;

  [[nodiscard]] virtual const datasets::Schema& schema() const = 0;
  // Whether queries are read with datasets::Reading::holds_symbols.
  [[nodiscard]] virtual bool holds_symbols() const { return false; }
  [[nodiscard]] virtual double bytes() const = 0;
  // A rough time on one core, by which to judge whether a GPU is worth its start.
  [[nodiscard]] virtual double cpu_seconds_per_row() const = 0;

  // Collective. Every row of the table is kept, so that each gets a result.
  [[nodiscard]] datasets::Table open_queries(const datasets::Readers& readers,
                                             const std::string& path,
                                             datasets::Reading reading) const {
    reading.keeps_empty_rows = true;
    reading.holds_symbols = holds_symbols();
    return {readers, path, std::move(reading), &schema()};
  }

  virtual void load(const kernels::Device& device) = 0;
  // It is called before any of the table's rows is recalled. Throws InputError for parameters that
  // do not fit this memory.
  virtual void prepare(const RecallParameters& given, const CliqueRecall& clique,
                       const datasets::Table& table, char decimal_mark) = 0;
  virtual Recalled recall(const datasets::Batch& batch) = 0;
  // Collective. Returns notices about the rows that the ranks have recalled.
  virtual std::vector<std::string> notices(Cluster& cluster) = 0;

  [[nodiscard]] virtual Report explain(std::size_t most) const = 0;
  // Draws its patterns, or probes before and after recall, at the size `image`. Throws InputError.
  virtual Gallery gallery(const std::string& image, const datasets::Batch* probes) = 0;
};

}  // namespace tessera
