// The file that a command writes at -o.
#pragma once

#include "mpi/context.hpp"
#include "store/file.hpp"

namespace tessera {

// `own` stands for a command that chooses its format by the name.
enum class Written : std::uint8_t { hdf5, csv, own };

// Throws InputError if `output` cannot be written, is one of the inputs, or is a file of another
// format. Returns a notice if it is only named like one. An empty path is no output.
std::vector<std::string> require_new_output(const std::string& output,
                                            const std::vector<std::string>& inputs, Written format);

}  // namespace tessera
