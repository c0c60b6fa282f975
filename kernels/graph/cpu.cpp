// The steps over a graph on CPU vectors.
#include "kernels/graph/steps.hpp"
