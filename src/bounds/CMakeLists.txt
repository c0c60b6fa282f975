tessera_library(bounds USES core ir enclosure_kernels graph_kernels)
