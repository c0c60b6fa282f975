tessera_library(api SOURCES commands.cpp doctor.cpp info.cpp plot.cpp
                USES core store mpi jobs onnx sivia report)
