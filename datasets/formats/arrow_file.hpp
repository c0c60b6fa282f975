// What Tessera asks of its module with Apache Arrow's library. That library takes longer to load
// than a small job takes to run, so the module is opened only for a Parquet or Feather file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct ArrowSchema;
struct ArrowArrayStream;

namespace tessera::datasets {

// Any thread may call these, and they throw std::exception with Arrow's message.
class ArrowFile {
 public:
  virtual ~ArrowFile() = default;

  virtual void export_schema(ArrowSchema* to) const = 0;
  // It is empty if the schema has no such key.
  [[nodiscard]] virtual std::string metadata(const std::string& key) const = 0;
  // The rows of each of Parquet's row groups, or of Feather's record batches.
  [[nodiscard]] virtual std::vector<std::uint64_t> group_rows() const = 0;
  // Gives record batches with just those columns.
  virtual void export_columns(int group, const std::vector<int>& columns,
                              ArrowArrayStream* to) const = 0;
};

// The module exports one under the name `tessera_open_arrow`.
using OpenArrow = ArrowFile*(const std::string& path, bool is_parquet);

}  // namespace tessera::datasets
