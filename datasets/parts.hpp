// A folder of parts as one table.
#pragma once

#include <string>
#include <vector>

namespace tessera::datasets {

// A column that is the same in a whole part, and stands in a folder's name such as year=2024.
struct PartitionKey {
  std::string name;
  std::vector<std::string> value;  // It is empty for a null.
};

struct TablePart {
  std::string path;
  std::vector<PartitionKey> keys = {};
};

// The files that these paths stand for. Throws InputError for a folder without any.
std::vector<TablePart> parts_of(const std::vector<std::string>& paths);

}  // namespace tessera::datasets
