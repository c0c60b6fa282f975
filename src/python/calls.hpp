// The calls that may take long. They run without the GIL, and heed Python's signal handlers.
#pragma once

#include <nanobind/nanobind.h>

namespace tessera::python {

void bind_calls(nanobind::module_& module);

}  // namespace tessera::python
