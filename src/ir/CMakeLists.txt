tessera_library(ir USES core datasets enclosure_kernels)
