find_package(tomlplusplus 3 REQUIRED)

tessera_library(api SOURCES columns.cpp commands.cpp doctor.cpp info.cpp job_file.cpp memories.cpp models.cpp
                            pavings.cpp plot.cpp proofs.cpp scale.cpp submit.cpp tables.cpp validity.cpp
                USES core store mpi datasets jobs slurm model onnx sivia tsetlin tree mlp clique hopfield art report
                LINKS tomlplusplus::tomlplusplus)
