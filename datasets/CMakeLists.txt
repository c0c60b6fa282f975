find_package(ZLIB REQUIRED)

tessera_library(datasets
  SOURCES binarizer.cpp categories.cpp column_types.cpp evidence.cpp first_revision.cpp generate.cpp
          learner_options.cpp messages.cpp pipe.cpp profile.cpp reading.cpp sample.cpp schema.cpp selection.cpp
          shelf.cpp survey.cpp table.cpp table_batches.cpp table_types.cpp target.cpp totals.cpp write.cpp
          formats/amount.cpp formats/arff.cpp formats/bytes.cpp formats/cell_text.cpp formats/delimited.cpp
          formats/dialect.cpp formats/hdf5.cpp formats/idx.cpp formats/lent.cpp formats/libsvm.cpp formats/source.cpp
  USES core store mpi LINKS OpenMP::OpenMP_CXX ZLIB::ZLIB)
