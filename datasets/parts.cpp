#include "datasets/parts.hpp"

#include <charconv>

#include "core/error.hpp"
#include "core/files.hpp"

namespace tessera::datasets {
namespace {

// Hive and Arrow write a byte such as / as %2F.
std::string without_escapes(const std::string& name) {
  std::string plain;
  for (const char *at = name.data(), *end = at + name.size(); at < end; ++at) {
    unsigned char byte = *at;
    if (*at == '%' && end - at > 2 && std::from_chars(at + 1, at + 3, byte, 16).ptr == at + 3) {
      at += 2;
    } else {
      byte = *at;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

}  // namespace

std::vector<TablePart> parts_of(const std::vector<std::string>& paths) {
  std::vector<TablePart> parts;
  for (const std::string& path : paths) {
    if (!is_folder(path)) {
      parts.push_back({path});
      continue;
    }
    const std::vector<std::string> files = files_below(path);
    if (files.empty()) throw InputError(path + " is a folder without files; give a table's file");
    for (const std::filesystem::path file : files) {
      TablePart& part = parts.emplace_back(TablePart{file});
      for (const std::string folder : file.lexically_relative(path).parent_path()) {
        const std::size_t sign = folder.find('=');
        if (sign == std::string::npos) continue;
        PartitionKey& key = part.keys.emplace_back();
        key.name = without_escapes(folder.substr(0, sign));
        if (folder.substr(sign + 1) != "__HIVE_DEFAULT_PARTITION__")
          key.value = {without_escapes(folder.substr(sign + 1))};
      }
    }
  }
  return parts;
}

}  // namespace tessera::datasets
