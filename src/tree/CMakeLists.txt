tessera_library(tree
  SOURCES binning.cpp cached_scores.cpp category_bins.cpp edges.cpp enclosure.cpp ensemble.cpp ensemble_model.cpp explain.cpp files.cpp grove.cpp
          grower.cpp grower_state.cpp grown.cpp importance.cpp input.cpp ledgers.cpp model.cpp prune.cpp result.cpp
          row_store.cpp sapling.cpp scale.cpp settings.cpp train.cpp train_ensemble.cpp tree.cpp
  USES core store tree_kernels mpi datasets jobs model LINKS OpenMP::OpenMP_CXX)
