tessera_library(bounds USES core ir dual_kernels enclosure_kernels graph_kernels)
