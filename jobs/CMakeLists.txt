tessera_library(jobs SOURCES checkpoints.cpp record.cpp runner.cpp segments.cpp USES core store mpi)
