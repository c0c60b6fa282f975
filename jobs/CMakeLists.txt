tessera_library(jobs USES core store mpi)
