tessera_library(slurm SOURCES attend.cpp queue.cpp script.cpp USES core)
