// Stands in for gpu.cu in a build without CUDA.
#include "core/error.hpp"
#include "kernels/device/gpu.hpp"

namespace tessera::kernels {

GpuScan scan_gpus() { return {{}, "this build has no CUDA; build again with nvcc on the PATH"}; }

std::string cuda_build() { return {}; }

void wait_for_gpu(int /*ordinal*/) { throw InputError(scan_gpus().why_none); }

void copy_from_gpu(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) { wait_for_gpu(0); }

std::shared_ptr<Gpu> Gpu::open(int /*ordinal*/) { throw InputError(scan_gpus().why_none); }

}  // namespace tessera::kernels
