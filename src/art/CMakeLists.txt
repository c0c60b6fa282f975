tessera_library(art SOURCES encoder.cpp feed.cpp model.cpp network.cpp settings.cpp train.cpp
                USES core store art_kernels mpi datasets jobs model LINKS OpenMP::OpenMP_CXX)
