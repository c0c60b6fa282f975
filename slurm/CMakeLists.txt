tessera_library(slurm USES core)
