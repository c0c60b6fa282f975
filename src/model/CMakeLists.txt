tessera_library(model SOURCES network_enclosure.cpp USES core enclosure_kernels)
