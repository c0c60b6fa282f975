// The steps of the optimised bounds on a GPU, with a thread for each item and column.
#include "kernels/dual/steps.hpp"
