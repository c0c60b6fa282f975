#include <algorithm>
#include <cstring>
#include <mutex>

#include "core/text.hpp"
#include "kernels/device/cuda.cuh"

namespace tessera::kernels {
namespace {

GpuInfo describe(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "reading a GPU's properties");
  GpuInfo info{properties.name, {}, ordinal, properties.major * 10 + properties.minor};
  check(cudaDeviceGetAttribute(&info.double_slowdown, cudaDevAttrSingleToDoublePrecisionPerfRatio,
                               ordinal),
        "reading a GPU's properties");
  std::memcpy(info.uuid.data(), properties.uuid.bytes, info.uuid.size());
  return info;
}

// Pinning takes a millisecond for each megabyte, so the buffers are kept until the process ends.
class Staging {
 public:
  static constexpr std::size_t bytes = 2 << 20;

  Staging() {
    if (const std::lock_guard lock(mutex_); !spare_.empty()) {
      data_ = spare_.back();
      spare_.pop_back();
      return;
    }
    check(cudaHostAlloc(&data_, bytes, cudaHostAllocPortable), "allocating pinned memory");
  }
  ~Staging() {
    const std::lock_guard lock(mutex_);
    spare_.push_back(data_);
  }

  // A slice crosses the bus while the next is copied. The upload has finished on return.
  void upload(void* to, const void* from, std::size_t size, std::size_t slice,
              cudaStream_t stream) const {
    for (std::size_t done = 0; done < size; done += slice) {
      const std::size_t part = std::min(slice, size - done);
      std::memcpy(data_ + done % bytes, static_cast<const char*>(from) + done, part);
      check(cudaMemcpyAsync(static_cast<char*>(to) + done, data_ + done % bytes, part,
                            cudaMemcpyHostToDevice, stream),
            "copying");
      if (done + part == size || (done + part) % bytes == 0)
        check(cudaStreamSynchronize(stream), "running queued work");
    }
  }

  void download(void* to, const void* from, std::size_t size, cudaStream_t stream) const {
    for (std::size_t done = 0; done < size; done += bytes) {
      const std::size_t part = std::min(bytes, size - done);
      check(cudaMemcpyAsync(data_, static_cast<const char*>(from) + done, part,
                            cudaMemcpyDeviceToHost, stream),
            "copying");
      check(cudaStreamSynchronize(stream), "running queued work");
      std::memcpy(static_cast<char*>(to) + done, data_, part);
    }
  }

 private:
  static inline std::mutex mutex_;
  static inline std::vector<char*> spare_;
  char* data_ = nullptr;
};

bool is_pageable(const void* data) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, data), "copying");
  return attributes.type == cudaMemoryTypeUnregistered;
}

__global__ void do_nothing() {}

class CudaGpu final : public Gpu {
 public:
  explicit CudaGpu(int ordinal) : info_(describe(ordinal)) {
    check(cudaSetDevice(ordinal), "choosing the GPU");
    cudaFuncAttributes unused{};
    check(cudaFuncGetAttributes(&unused, do_nothing), "looking for this build's code for the GPU");
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
  }
  explicit CudaGpu(GpuInfo info) : info_(std::move(info)), stream_(cudaStreamPerThread) {
    check(cudaSetDevice(info_.ordinal), "choosing the GPU");
  }
  ~CudaGpu() override {
    if (stream_ != cudaStreamPerThread) cudaStreamDestroy(stream_);
  }

  const GpuInfo& info() const override { return info_; }
  CUstream_st* stream() const override { return stream_; }

  std::size_t free_memory() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking for free memory");
    return free;
  }

  bool idle() const override {
    const cudaError_t status = cudaStreamQuery(stream_);
    if (status != cudaErrorNotReady) check(status, "running queued work");
    return status == cudaSuccess;
  }

  std::shared_ptr<void> allocate(std::size_t bytes) const override {
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw Error("the GPU has no room for " + format_size(static_cast<double>(bytes)) +
                  " more; lower --memory or free the GPU");
    }
    check(status, "allocating memory");
    return {data, [](void* owned) { cudaFree(owned); }};
  }

  // The driver takes half as long again to stage pageable memory itself, and does so for one thread
  // at a time.
  void copy(void* to, const void* from, std::size_t bytes) const override {
    const bool is_aside = stream_ == cudaStreamPerThread;
    const std::size_t slice = Staging::bytes / (is_aside ? 2 : 8);
    if (bytes > Staging::bytes / (is_aside ? 32 : 8) && is_pageable(from))
      return Staging().upload(to, from, bytes, slice, stream_);
    if (is_aside && is_pageable(to)) return Staging().download(to, from, bytes, stream_);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
    check(cudaStreamSynchronize(stream_), "running queued work");
  }

  std::shared_ptr<Gpu> aside() const override { return std::make_shared<CudaGpu>(info_); }

  void copy_rows(void* to, std::size_t to_stride, const void* from, std::size_t from_stride,
                 std::size_t width, std::size_t rows) const override {
    if (std::max(to_stride, from_stride) <= INT32_MAX)  // the greatest pitch
      return check(cudaMemcpy2DAsync(to, to_stride, from, from_stride, width, rows,
                                     cudaMemcpyDeviceToDevice, stream_),
                   "copying");
    for (std::size_t row = 0; row < rows; ++row)
      check(cudaMemcpyAsync(static_cast<char*>(to) + row * to_stride,
                            static_cast<const char*>(from) + row * from_stride, width,
                            cudaMemcpyDeviceToDevice, stream_),
            "copying");
  }

  void zero(void* data, std::size_t bytes) const override {
    check(cudaMemsetAsync(data, 0, bytes, stream_), "clearing memory");
  }

 private:
  GpuInfo info_;
  cudaStream_t stream_ = nullptr;
};

constexpr int built_for[] = {__CUDA_ARCH_LIST__};

}  // namespace

GpuScan scan_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) {
    cudaGetLastError();
    int driver = 0;
    cudaDriverGetVersion(&driver);
    return {{}, driver == 0 ? "no NVIDIA driver is installed" : cudaGetErrorString(status)};
  }
  GpuScan scan{{}, {}, count > 0};
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const GpuInfo info = describe(ordinal);
    if (info.capability * 10 >= built_for[0]) {
      scan.visible.push_back(info);
    } else {
      scan.why_none = info.name + " is older than this build supports (" + cuda_build() + ")";
    }
  }
  return scan;
}

std::string cuda_build() {
  std::string text = "CUDA " + std::to_string(CUDART_VERSION / 1000) + "." +
                     std::to_string(CUDART_VERSION % 1000 / 10) + " for";
  for (const int architecture : built_for) text += " sm_" + std::to_string(architecture / 10);
  return text;
}

void wait_for_gpu(int ordinal) {
  int before = 0;
  check(cudaGetDevice(&before), "choosing the GPU");
  check(cudaSetDevice(ordinal), "choosing the GPU");
  check(cudaDeviceSynchronize(), "waiting for the rows");
  if (before != ordinal) check(cudaSetDevice(before), "choosing the GPU");
}

void copy_from_gpu(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying the rows");
}

std::shared_ptr<Gpu> Gpu::open(int ordinal) { return std::make_shared<CudaGpu>(ordinal); }

}  // namespace tessera::kernels
