tessera_library(slurm SOURCES attend.cpp queue.cpp script.cpp status_file.cpp USES core)
