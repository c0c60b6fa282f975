// Which MPI library a process uses. None is linked, so that one program runs without MPI, and under
// the launchers of several.
#pragma once

#include <string>

#include "mpi/binding.hpp"

namespace tessera {

// The one that is in the process already, or null. It throws InputError if no binding fits that.
const Mpi* loaded_mpi();
// The same, or else the launcher's. It throws InputError if it finds none.
const Mpi& load_mpi();
// The kinds of MPI that this build has bindings for, as a message names them.
std::string loadable_mpis();

// For the bindings. It throws Error if the library lacks the name.
void* mpi_symbol(const char* name);
// These are for the MPI that the build found, and for that of TESSERA_SECOND_MPI.
const Mpi& first_binding();
const Mpi& second_binding();

}  // namespace tessera
