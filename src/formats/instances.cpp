#include "formats/instances.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/blanks.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

std::vector<std::string> cells_of(std::string_view line) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"' && (!is_quoted || line.substr(at, 2) != "\"\"")) {
      is_quoted = !is_quoted;
    } else if (line[at] == ',' && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[at];
      at += line[at] == '"' ? 1 : 0;
    }
  }
  for (std::string& cell : cells) cell = trimmed(cell);
  return cells;
}

std::string file_for(const std::filesystem::path& folder, const std::string& name) {
  const std::string path = (folder / name).lexically_normal();
  for (const std::string& file :
       {path, path + ".gz", path.ends_with(".gz") ? path.substr(0, path.size() - 3) : path}) {
    if (std::error_code absent; std::filesystem::is_regular_file(file, absent)) return file;
  }
  throw InputError("there is no file " + path);
}

// Several networks are written as [('f', 'f.onnx'), ('g', 'g.onnx')].
std::vector<std::string> files_for(const std::filesystem::path& folder, const std::string& cell) {
  if (!cell.starts_with("[(")) return {file_for(folder, cell)};
  const std::vector<std::string> parts = split(replaced(cell, "\"", "'"), '\'');
  require(parts.size() % 4 == 1 && parts.size() > 1,
          "write several networks as [('f', 'f.onnx'), ('g', 'g.onnx')]");
  std::vector<std::string> files;
  for (std::size_t at = 1; at < parts.size(); at += 4)
    files.push_back(parts[at] + "=" + file_for(folder, parts[at + 2]));
  return files;
}

}  // namespace

bool is_instance_list(const std::string& path) { return extension_of(path) == ".csv"; }

std::vector<Instance> read_instances(const std::string& path) {
  std::string text = replaced(replaced(read_file(path), "\r\n", "\n"), "\r", "\n");
  require(text.find('\0') == std::string::npos, path + " is not plain text; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::vector<Instance> instances;
  int number = 0;
  bool is_first = true;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    if (line.find_first_not_of(", \t") == std::string::npos || line.starts_with('#')) continue;
    const std::vector<std::string> cells = cells_of(line);
    const double timeout = cells.size() < 3 ? NAN : parse_real(cells[2]).value_or(NAN);
    const bool is_header = is_first && cells.size() >= 3 && std::isnan(timeout) &&
                           cells[0].find('.') == std::string::npos;
    is_first = false;
    if (is_header) continue;
    try {
      require(timeout > 0 && std::isfinite(timeout),
              "it needs a network, a property and a timeout in seconds, separated by commas");
      instances.push_back(
          {cells[0], cells[1], files_for(folder, cells[0]), file_for(folder, cells[1]), timeout});
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", path, number, error.what()));
    }
  }
  require(!instances.empty(), path + " lists no instance");
  return instances;
}

}  // namespace tessera
