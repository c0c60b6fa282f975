#include "datasets/write.hpp"

#include <charconv>

#include "core/files.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "datasets/formats/cell_text.hpp"

namespace tessera::datasets {
namespace {

using store::Element;

void widen(Element& element, const std::vector<double>& values) {
  const auto is_byte = [](double x) { return x >= 0 && x <= 255 && x == static_cast<int>(x); };
  const auto is_float = [](double x) { return std::isnan(x) || static_cast<float>(x) == x; };
  if (element == Element::uint8 && !std::ranges::all_of(values, is_byte))
    element = Element::float32;
  if (element == Element::float32 && !std::ranges::all_of(values, is_float))
    element = Element::float64;
}

class Hdf5Writer final : public TableWriter {
 public:
  Hdf5Writer(const std::filesystem::path& path, const Schema& schema, Precision precision,
             int threads)
      : file_(path, table_format, threads) {
    file_.record("schema", schema);
    file_.add_table("X", schema.features.size(), precision.features);
    if (schema.label) file_.add_table("y", 0, precision.labels);
  }

  void append(const Batch& batch) override {
    if (!batch.labels.empty()) file_.append_reals("y", batch.labels);
    if (!batch.is_sparse()) return file_.append_reals("X", batch.values);
    std::vector<double> room;
    for (std::size_t row = 0; row < batch.rows; ++row)
      file_.append_reals("X", {batch.dense_row(row, room), batch.width});
  }

  void commit() override { file_.commit(); }

 private:
  store::Writer file_;
};

class CsvWriter final : public TableWriter {
 public:
  CsvWriter(const std::filesystem::path& path, const Schema& schema, int threads)
      : file_(path), threads_(threads) {
    std::vector<std::string> names;
    names.reserve(schema.features.size() + 1);
    for (const Column& column : schema.features) names.push_back(csv_cell(column.name));
    if (schema.label) names.push_back(csv_cell(schema.label->name));
    file_.write(join(names, ",") + "\n");
  }

  void append(const Batch& batch) override {
    std::vector<std::string> parts(threads_);
    parallel_for(threads_, parts.size(), [&](std::size_t part) {
      std::string text;
      const auto put = [&](std::size_t /*column*/, double value) {
        std::array<char, 32> digits{};
        if (!std::isnan(value))
          text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
        text += ',';
      };
      for (std::size_t row = batch.rows * part / parts.size();
           row < batch.rows * (part + 1) / parts.size(); ++row) {
        batch.visit(row, put);
        if (!batch.labels.empty()) put(0, batch.labels[row]);
        text.back() = '\n';
      }
      parts[part] = std::move(text);
    });
    for (const std::string& text : parts) file_.write(text);
  }

  void commit() override { file_.commit(); }

 private:
  store::TextFile file_;
  int threads_;
};

}  // namespace

void Precision::widen_for(const Batch& batch) {
  widen(features, batch.values);
  widen(labels, batch.labels);
}

bool names_hdf5(const std::filesystem::path& path) {
  return extension_of(path) == ".h5" || extension_of(path) == ".hdf5";
}

std::unique_ptr<TableWriter> hdf5_writer(const std::filesystem::path& path, const Schema& schema,
                                         Precision precision, int threads) {
  return std::make_unique<Hdf5Writer>(path, schema, precision, threads);
}

std::unique_ptr<TableWriter> csv_writer(const std::filesystem::path& path, const Schema& schema,
                                        int threads) {
  return std::make_unique<CsvWriter>(path, schema, threads);
}

bool runs_as_formula(const std::string& text) {
  return text.find_first_of("=+-@\t\r") == 0 && text.size() > 1 && !parse_real(text);
}

std::string csv_cell(const std::string& text) {
  std::string safe = runs_as_formula(text) ? "'" + text : text;
  // Without quotes, the class NA would be read back as a missing cell.
  if (safe.find_first_of(",;\"\t\r\n") == std::string::npos &&
      (safe.empty() || !is_usual_missing_mark(safe)))
    return safe;
  return '"' + replaced(safe, "\"", "\"\"") + '"';
}

}  // namespace tessera::datasets
