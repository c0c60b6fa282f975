tessera_library(prove USES core store cells_kernels optimum_kernels sivia_kernels mpi datasets jobs ir formats bounds LINKS OpenMP::OpenMP_CXX)
