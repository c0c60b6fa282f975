// The files through which a job and the script that attends it speak.
#pragma once

#include "core/error.hpp"

namespace tessera::slurm {

inline constexpr const char* status_variable = "TESSERA_STATUS_FILE";
inline constexpr const char* stop_suffix = ".stop";

// A launcher that kills the other ranks may exit with their status, so the rank that reports an
// attended job's end leaves its own status in a file.
void leave_status(Status status);
// Some builds of mpirun pass no signal on, so a stop is also asked for by a file.
bool is_asked_to_stop();

}  // namespace tessera::slurm
