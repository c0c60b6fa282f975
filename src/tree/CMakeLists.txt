tessera_library(tree
  SOURCES arrays.cpp binning.cpp enclosure.cpp explain.cpp grower.cpp input.cpp model.cpp prune.cpp result.cpp row_store.cpp
          sapling.cpp scale.cpp settings.cpp train.cpp tree.cpp
  USES core store tree_kernels mpi datasets jobs model LINKS OpenMP::OpenMP_CXX)
