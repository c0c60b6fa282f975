// The jobs that the tests of the command run.
#pragma once

#include "kernels/device/gpu.hpp"
#include "tests/support/process.hpp"

namespace tessera::test {

inline Words network_job(const std::string& gap) {
  return {"invert",
          source_file("datasets/vertebral-6-30-2.onnx"),
          "--domain=-1:1",
          "--where",
          "y0 >= 0.8",
          "--gap",
          gap,
          "--json"};
}

inline Words formula_job(const std::string& name, const std::string& eps) {
  return {"invert", source_file("datasets/" + name + ".mbx"), "--eps", eps, "--json"};
}

inline const Words on_cpu{"--device", "cpu", "--threads", "1"};
inline const Words on_gpu{"--device", "cuda"};

inline bool has_gpu() { return !kernels::scan_gpus().visible.empty(); }

// Two ranks that NCCL takes for two hosts, so that one GPU will do.
inline Words through_nccl(const Words& arguments) {
  const auto rank = [&](const char* host) {
    return Words{"-n", "1", "env", host} + tessera(0, arguments);
  };
  return Words{"mpirun"} + rank("NCCL_HOSTID=a") + Words{":"} + rank("NCCL_HOSTID=b");
}

}  // namespace tessera::test
