tessera_library(api SOURCES commands.cpp doctor.cpp info.cpp models.cpp plot.cpp tables.cpp
                USES core store mpi datasets jobs model onnx sivia tsetlin tree report)
