// One GPU with one stream, behind an interface that needs no CUDA header.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

struct CUstream_st;

namespace tessera::kernels {

// CUDA takes about this long to start, so a GPU must save a job more than this.
inline constexpr double gpu_start_seconds = 0.3;

struct GpuInfo {
  std::string name;
  std::array<char, 16> uuid{};
  int ordinal = 0;
  int capability = 0;       // 90 for sm_90
  int double_slowdown = 2;  // how many times slower double precision is than single
};

struct GpuScan {
  std::vector<GpuInfo> visible;  // without those that are too old for this build
  std::string why_none;
  bool has_card = false;
};

GpuScan scan_gpus();
// The CUDA version and architectures of this build; empty without CUDA.
std::string cuda_build();

// For memory that a program has on a GPU. The first waits for all work on that GPU. The second may
// be called from any thread.
void wait_for_gpu(int ordinal);
void copy_from_gpu(void* to, const void* from, std::size_t bytes);

class Gpu {
 public:
  // Makes the visible GPU of that number current for the calling thread. Throws Error if it is
  // taken, full or unable to run this build.
  static std::shared_ptr<Gpu> open(int ordinal);
  virtual ~Gpu() = default;

  [[nodiscard]] virtual const GpuInfo& info() const = 0;
  [[nodiscard]] virtual CUstream_st* stream() const = 0;
  [[nodiscard]] virtual std::size_t free_memory() const = 0;
  // Whether all that was queued on the stream has finished.
  [[nodiscard]] virtual bool idle() const = 0;

  [[nodiscard]] virtual std::shared_ptr<void> allocate(std::size_t bytes) const = 0;
  // Copies in any direction after all queued work, and has finished on return.
  virtual void copy(void* to, const void* from, std::size_t bytes) const = 0;
  // The same GPU with the calling thread's own stream, which runs beside this one's. It makes the
  // GPU current for that thread, and serves only there.
  [[nodiscard]] virtual std::shared_ptr<Gpu> aside() const = 0;
  // These are queued. Strides and widths are in bytes.
  virtual void zero(void* data, std::size_t bytes) const = 0;
  virtual void copy_rows(void* to, std::size_t to_stride, const void* from, std::size_t from_stride,
                         std::size_t width, std::size_t rows) const = 0;
};

}  // namespace tessera::kernels
