tessera_library(jobs SOURCES check.cpp checkpoints.cpp claim.cpp cost_model.cpp output.cpp record.cpp runner.cpp
                             segments.cpp study.cpp USES core store mpi)
