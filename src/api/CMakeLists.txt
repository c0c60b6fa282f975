find_package(tomlplusplus 3 REQUIRED)

tessera_library(api SOURCES commands.cpp doctor.cpp info.cpp job_file.cpp models.cpp pavings.cpp plot.cpp scale.cpp submit.cpp
                            tables.cpp
                USES core store mpi datasets jobs slurm model onnx sivia tsetlin tree report
                LINKS tomlplusplus::tomlplusplus)
