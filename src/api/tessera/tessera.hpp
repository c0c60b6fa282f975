// All of Tessera's C++ interface.
#pragma once

#include "predictor.hpp"
#include "session.hpp"
