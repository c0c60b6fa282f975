// libFuzzer's way in. FUZZ_TARGET names the target; tests/fuzz/run sets it.
#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  const char* target = std::getenv("FUZZ_TARGET");
  if (target == nullptr) throw tessera::Error("set FUZZ_TARGET, or use tests/fuzz/run");
  tessera::test::feed(target, {bytes, size});
  return 0;
}

// HDF5 leaks a little when it refuses a damaged file.
// NOLINTNEXTLINE(*-reserved-identifier,readability-identifier-naming,cert-*)
extern "C" const char* __lsan_default_suppressions() { return "leak:libhdf5"; }
