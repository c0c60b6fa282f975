// The steps over a graph on a GPU, with a thread for each item and column.
#include "kernels/graph/steps.hpp"
