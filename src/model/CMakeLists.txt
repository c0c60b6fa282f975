tessera_library(model SOURCES answer.cpp domain.cpp layers.cpp memory.cpp metrics.cpp model.cpp
                              network_enclosure.cpp oddities.cpp pair.cpp scores.cpp steps.cpp
                USES core datasets enclosure_kernels tree_kernels)
