tessera_library(learn USES core store mpi datasets jobs ir formats bounds art_kernels clique_kernels hopfield_kernels
                           mlp_kernels shap_kernels tree_kernels tsetlin_kernels LINKS OpenMP::OpenMP_CXX)
