find_package(ZLIB REQUIRED)

tessera_library(datasets USES core store mpi LINKS OpenMP::OpenMP_CXX ZLIB::ZLIB)
