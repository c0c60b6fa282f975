// A fixture that runs a test on each instruction set and on the GPU, or says that it cannot.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "kernels/device/device.hpp"

namespace tessera::test {

class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") {
      const kernels::GpuScan scan = kernels::scan_gpus();
      if (scan.visible.empty()) GTEST_SKIP() << scan.why_none;
      device.gpu = kernels::Gpu::open(0);
      return;
    }
    while (name_of(device.isa) != GetParam()) {
      if (device.isa == kernels::Isa::baseline)
        GTEST_SKIP() << "this processor lacks " << GetParam();
      device.isa = static_cast<kernels::Isa>(static_cast<int>(device.isa) - 1);
    }
  }

  kernels::Device device;
};

}  // namespace tessera::test

#define TESSERA_ON_EACH_DEVICE(Suite)                                                        \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("baseline", "avx2", "avx512", "cuda"), \
                           [](const auto& device) { return device.param; })
