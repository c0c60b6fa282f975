// The C that finds a category by its text or its number.
#pragma once

#include "formats/c/source.hpp"

namespace tessera {

void add_category_lookup(const datasets::Schema& schema, CSource& file);

}  // namespace tessera
