// What can be found wrong with a job before it starts.
#pragma once

#include "jobs/kind.hpp"

namespace tessera {

// Returns their size. Throws InputError unless each can be read, and read again.
std::uintmax_t require_input_files(const Options& options);
// On one rank, before a job is queued: throws the InputError that it would, as far as is cheap.
// `folder` is its checkpoint folder, or empty.
void check_job(Context& context, const JobKind& kind, const Options& options,
               const std::string& folder, std::int64_t ranks);

}  // namespace tessera
