tessera_library(sivia
  SOURCES estimate.cpp expression.cpp formula.cpp formula_enclosure.cpp invert.cpp minibex.cpp names.cpp
          paving.cpp problem.cpp result.cpp schedule.cpp settings.cpp slice.cpp state.cpp sweep.cpp
          tally.cpp tokens.cpp windows.cpp
  USES core store sivia_kernels mpi jobs model onnx)
