find_package(tomlplusplus 3 REQUIRED)

tessera_library(commands USES core store mpi datasets jobs slurm formats prove learn report
                LINKS OpenMP::OpenMP_CXX tomlplusplus::tomlplusplus)
