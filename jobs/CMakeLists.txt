tessera_library(jobs SOURCES check.cpp checkpoints.cpp claim.cpp cost_model.cpp input_watch.cpp output.cpp record.cpp
                             relocate.cpp resolved.cpp runner.cpp saver.cpp segments.cpp study.cpp USES core store mpi)
