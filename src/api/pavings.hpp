// The commands that take a stored paving.
#pragma once

#include "api/commands.hpp"
#include "sivia/paving.hpp"

namespace tessera {

Report describe_hulls(const sivia::PavingReader& paving);

Command query_command();

// A row for each box: its fate, and the two ends of each variable.
void write_boxes(const std::filesystem::path& paving, const std::filesystem::path& csv);

}  // namespace tessera
