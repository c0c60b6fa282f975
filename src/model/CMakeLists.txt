tessera_library(model SOURCES answer.cpp metrics.cpp network_enclosure.cpp
                USES core datasets enclosure_kernels)
