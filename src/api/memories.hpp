// The commands that take an associative memory, and the capacity study.
#pragma once

#include "api/commands.hpp"
#include "model/memory.hpp"

namespace tessera {

// Null if the file holds anything else.
std::unique_ptr<Memory> open_memory(const std::filesystem::path& path);

// For `tessera plot`.
std::vector<Option> gallery_options();
Gallery make_gallery(const Frontend& frontend, Memory& memory, const Options& options);

Command recall_command();
JobKind capacity_kind();

}  // namespace tessera
