// Tables for tests: written as text, and read back as text.
#pragma once

#include <zlib.h>

#include "core/text.hpp"
#include "datasets/table.hpp"
#include "tests/support/flags.hpp"
#include "tests/support/process.hpp"

namespace tessera::test {

inline std::string write_gzip(const Scratch& scratch, const std::string& name,
                              const std::string& bytes) {
  gzFile file = gzopen((scratch / name).c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
  return scratch / name;
}

struct WholeReading : datasets::Reading {
  void declare(Declarer& d) {
    Reading::declare(d);
    declare_columns(d);
  }
};

class Tables : public testing::Test {
 protected:
  datasets::Table open_file(const std::string& path, const Flags& flags = {},
                            const datasets::Schema* known = nullptr) {
    datasets::Reading reading = parsed<WholeReading>(flags);
    reading.block_size = block_size;
    return {readers, path, reading, known};
  }

  datasets::Table open(const std::string& text, const Flags& flags = {},
                       const datasets::Schema* known = nullptr) {
    return open_file(scratch.write("t" + std::to_string(files_++), text), flags, known);
  }

  std::string refused(const std::string& text, const Flags& flags = {},
                      const datasets::Schema* known = nullptr) {
    return refusal([&] { open(text, flags, known); });
  }

  // Each row as "cell|cell -> label".
  static Words rows_of(const datasets::Table& table) {
    Words rows;
    const datasets::Schema& schema = table.schema();
    table.read_share([&](const datasets::Batch& batch) {
      EXPECT_EQ(batch.first_row, rows.size());
      for (std::size_t row = 0; row < batch.rows; ++row) {
        Words cells(batch.width, "0");
        batch.visit(row, [&](std::size_t column, double value) {
          cells[column] = schema.features[column].spell(value);
        });
        rows.push_back(join(cells, "|") + (table.has_labels() && schema.label
                                               ? " -> " + schema.label->spell(batch.labels[row])
                                               : ""));
      }
    });
    return rows;
  }

  static Words names_of(const datasets::Table& table) {
    Words names;
    for (const datasets::Column& column : table.schema().features) names.push_back(column.name);
    return names;
  }

  Scratch scratch;
  Cluster alone;
  datasets::Readers readers{alone, 2};
  std::size_t block_size = 1 << 20;

 private:
  int files_ = 0;
};

}  // namespace tessera::test
