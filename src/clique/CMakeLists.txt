tessera_library(clique SOURCES alphabet.cpp capacity.cpp memory.cpp stored.cpp train.cpp
                USES core store clique_kernels mpi datasets jobs model)
