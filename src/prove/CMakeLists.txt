tessera_library(prove USES core store sivia_kernels mpi datasets jobs ir formats bounds LINKS OpenMP::OpenMP_CXX)
