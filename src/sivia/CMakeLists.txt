tessera_library(sivia
  SOURCES bands.cpp cell_table.cpp condition.cpp estimate.cpp expression.cpp formula.cpp formula_enclosure.cpp invert.cpp
          listing.cpp minibex.cpp names.cpp outputs.cpp paving.cpp problem.cpp query.cpp ranges.cpp refine.cpp result.cpp
          schedule.cpp settings.cpp slice.cpp state.cpp sweep.cpp tally.cpp tokens.cpp vnnlib.cpp windows.cpp witness.cpp
  USES core store sivia_kernels mpi jobs model onnx LINKS OpenMP::OpenMP_CXX)
