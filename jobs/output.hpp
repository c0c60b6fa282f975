// The file that a command writes at -o.
#pragma once

#include <functional>

#include "mpi/context.hpp"
#include "store/file.hpp"

namespace tessera {

// `own` stands for a command that chooses its format by the name.
enum class Written : std::uint8_t { hdf5, csv, own };

// Throws InputError if the option "output" is given, and cannot be written, is one of the inputs,
// or is a file of another format. Returns a notice if it is only named like one.
std::vector<std::string> require_new_output(const Options& options, Written format);

// A model, with the records of the job that made it and of its result; `body` adds the rest. Only
// the root writes it, and only if there is a path.
void write_model_file(const Context& context, const std::string& path, store::Format format,
                      const Json& record, const Json& result,
                      const std::function<void(store::Writer&)>& body);

}  // namespace tessera
