tessera_library(mlp SOURCES data.cpp descent.cpp encoder.cpp marquardt.cpp model.cpp perceptron.cpp settings.cpp
                            train.cpp
                USES core store mlp_kernels mpi datasets jobs model)
