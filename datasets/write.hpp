// Writing tables: HDF5 with `X` and `y`, and CSV.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "datasets/table.hpp"
#include "store/file.hpp"

namespace tessera::datasets {

inline constexpr store::Format table_format{"table", 1};

// The narrowest of uint8, float32 and float64 that holds some values exactly.
struct Precision {
  store::Element features = store::Element::uint8;
  store::Element labels = store::Element::uint8;

  void widen_for(const Batch& batch);
};

// Nothing appears at the path until `commit`.
class TableWriter {
 public:
  virtual ~TableWriter() = default;
  virtual void append(const Batch& batch) = 0;
  virtual void commit() = 0;
};

bool names_hdf5(const std::filesystem::path& path);

std::unique_ptr<TableWriter> hdf5_writer(const std::filesystem::path& path, const Schema& schema,
                                         Precision precision, int threads);
// For dense rows of numbers.
std::unique_ptr<TableWriter> csv_writer(const std::filesystem::path& path, const Schema& schema,
                                        int threads);

// Whether a spreadsheet would run this text as a formula.
bool runs_as_formula(const std::string& text);
// Text as one cell of a CSV file. If it `runs_as_formula`, it gains an apostrophe.
std::string csv_cell(const std::string& text);

}  // namespace tessera::datasets
