// The steps of the optimised bounds on CPU vectors.
#include "kernels/dual/steps.hpp"
