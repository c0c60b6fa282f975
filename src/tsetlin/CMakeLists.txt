tessera_library(tsetlin
  SOURCES coverage.cpp data.cpp enclosure.cpp explain.cpp history.cpp image.cpp machine.cpp model.cpp motif.cpp run.cpp
          scorer.cpp seeds.cpp settings.cpp snapshot.cpp train.cpp
  USES core store tsetlin_kernels mpi datasets jobs model LINKS OpenMP::OpenMP_CXX)
