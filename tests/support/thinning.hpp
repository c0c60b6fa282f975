// compute-sanitizer takes milliseconds for each launch, so tests/sanitize-gpu asks the tests that
// launch most for only a part of their cases.
#pragma once

#include "core/environment.hpp"
#include "core/text.hpp"

namespace tessera::test {

// A test takes one in so many of its cases or rows.
inline int thinning() {
  return static_cast<int>(parse_integer(environment_value("TESSERA_TEST_THINNING")).value_or(1));
}

}  // namespace tessera::test
