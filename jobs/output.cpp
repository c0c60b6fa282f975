#include "jobs/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "core/files.hpp"
#include "store/linked.hpp"

namespace tessera {
namespace {

bool is_well_named(const std::string& path, bool is_csv) {
  const std::string ending = extension_of(path);
  return is_csv ? ending == ".csv" : ending == ".h5" || ending == ".hdf5";
}

bool is_misnamed(const std::string& path, bool is_csv) {
  const std::array others{is_csv ? ".h5" : ".csv",
                          is_csv ? ".hdf5" : ".tsv",
                          ".gz",
                          ".mbx",
                          ".vnnlib",
                          ".onnx",
                          ".dot",
                          ".png",
                          ".svg",
                          ".html"};
  return std::ranges::count(others, extension_of(path)) > 0;
}

bool holds_other_format(const std::string& path, bool is_csv) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return false;
  std::string start(1024, '\0');
  start.resize(std::ifstream(path).read(start.data(), std::ssize(start)).gcount());
  return is_csv ? start.find('\0') != std::string::npos
                : !start.empty() && !start.starts_with("\x89HDF");
}

void require_no_input(const std::vector<std::string>& inputs, const std::string& output) {
  const auto is_output = [&](const std::string& path) {
    std::error_code absent;
    return std::filesystem::equivalent(path, output, absent);
  };
  for (const std::string& path : inputs) {
    if (is_output(path))
      throw InputError(fmt::format("-o {} would replace an input; choose another path", output));
    if (std::ranges::any_of(store::all_linked_files(path), is_output))
      throw InputError(fmt::format(
          "-o {} would replace an input, as {} links to it; choose another path", output, path));
  }
}

}  // namespace

std::vector<std::string> require_new_output(const std::string& output,
                                            const std::vector<std::string>& inputs,
                                            Written format) {
  if (output.empty() || is_memory_file(output)) return {};
  store::require_writable(output);
  if (std::filesystem::exists(output)) require_no_input(inputs, output);
  if (output == "-")
    return {"-o - makes a file named '-'; without -o, results go to standard output"};
  const bool is_csv = format == Written::csv;
  if (format == Written::own || is_well_named(output, is_csv)) return {};
  const std::string writes = is_csv ? "this command writes plain CSV" : "this command writes HDF5";
  if (holds_other_format(output, is_csv))
    throw InputError(
        fmt::format("-o {} would replace a file of another format, as {}; choose another path",
                    output, writes));
  if (!is_misnamed(output, is_csv)) return {};
  return {
      fmt::format("-o {}: {}, whatever the name{}", output, writes,
                  is_csv ? "" : "; tessera export, plot and report make other files of a *.h5")};
}

}  // namespace tessera
