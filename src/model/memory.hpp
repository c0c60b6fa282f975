// What every associative memory offers, so that recalling from a table is written once.
#pragma once

#include "core/figure.hpp"
#include "core/report.hpp"
#include "datasets/table.hpp"
#include "kernels/device/device.hpp"

namespace tessera {

// It opens with what its file says of it, and reads the rest only in `load`.
class Memory {
 public:
  virtual ~Memory() = default;

  [[nodiscard]] virtual const datasets::Schema& schema() const = 0;
  // As in datasets::Reading.
  [[nodiscard]] virtual bool holds_symbols() const { return false; }
  [[nodiscard]] virtual double bytes() const = 0;
  // Roughly, on one core, to judge whether a GPU is worth its start.
  [[nodiscard]] virtual double cpu_seconds_per_row() const = 0;
  virtual void load(const kernels::Device& device) = 0;

  // Before any of the table's rows is recalled. Throws InputError for options that do not fit.
  virtual void prepare(const Options& options, const datasets::Table& table) = 0;
  // An object for each row: its `values`, its `outcome`, and other facts, always the same ones. A
  // value is null, a number, a text, or a list of texts that are all possible.
  virtual Json recall(const datasets::Batch& batch) = 0;
  // Collective. About the rows that the ranks have recalled.
  virtual std::vector<std::string> notices(Cluster& cluster) = 0;

  [[nodiscard]] virtual Report explain(std::size_t most) const = 0;
  // Its patterns, or probes before and after, of the size in `image`. Throws InputError.
  virtual Gallery gallery(const std::string& image, const datasets::Batch* probes) = 0;
};

// Those that more than one kind of memory takes.
std::vector<Option> recall_options();
// `--steps`, or `usual`.
int most_steps(const Options& options, int usual);
std::uint64_t seed_of(const Options& options);

// How to read a table of what is to be stored, where no column is a label unless the user says so.
datasets::Reading reading_to_store(const Options& options);
std::vector<Option> options_to_store(const std::string& rows_are);

}  // namespace tessera
