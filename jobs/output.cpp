#include "jobs/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/files.hpp"

namespace tessera {
namespace {

void require_fitting_name(const std::string& path, Written format) {
  constexpr std::array made_later{".onnx", ".dot", ".png", ".svg", ".html"};
  const std::string ending = extension_of(path);
  const bool is_csv = format == Written::csv;
  const bool is_made_later = std::ranges::count(made_later, ending) > 0;
  const std::array others{is_csv ? ".h5" : ".csv", is_csv ? ".hdf5" : ".tsv", ".gz", ".mbx",
                          ".vnnlib"};
  if (!is_made_later && std::ranges::count(others, ending) == 0) return;
  throw InputError(fmt::format("-o {}: this command writes {}, so name the file *{}{}", path,
                               is_csv ? "plain CSV" : "HDF5", is_csv ? ".csv" : ".h5",
                               is_made_later && !is_csv
                                   ? "; tessera export, plot or report then makes other files of it"
                                   : ""));
}

}  // namespace

void require_new_output(const Options& options, Written format) {
  if (!options.has("output")) return;
  const std::string& output = options.text("output");
  if (output == "-")
    throw InputError("-o takes a file's name; without it, results go to standard output");
  store::require_writable(output);
  for (const std::string& path : options.input_files()) {
    if (std::error_code absent; std::filesystem::equivalent(path, output, absent))
      throw InputError(fmt::format("-o {} would replace an input; choose another path", output));
  }
  if (format != Written::own) require_fitting_name(output, format);
}

void write_model_file(const Context& context, const std::string& path, store::Format format,
                      const Json& record, const Json& result,
                      const std::function<void(store::Writer&)>& body) {
  if (path.empty() || !context.cluster().is_root()) return;
  store::Writer file(path, format, context.device().threads);
  file.record("job", record);
  file.record("result", result);
  body(file);
  file.commit();
}

}  // namespace tessera
