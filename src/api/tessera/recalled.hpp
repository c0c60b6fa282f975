// The core's own header is installed under this name.
#pragma once

#include "core/recalled.hpp"
