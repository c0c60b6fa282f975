tessera_library(hopfield SOURCES memory.cpp patterns.cpp train.cpp
                USES core store hopfield_kernels mpi datasets jobs model)
