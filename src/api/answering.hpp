// What `predict`, `evaluate` and `recall` share: the device, the way out for a CSV, and the times.
#pragma once

#include "api/commands.hpp"
#include "core/digest.hpp"
#include "store/atomic.hpp"

namespace tessera {

// Collective. Moves to GPUs if that much work on one core pays for their start.
inline void offer_gpu_for(Context& context, double cpu_seconds, double bytes = 0) {
  const int cores = context.cluster().size() * context.device().threads;
  context.offer_gpu(cpu_seconds / cores > kernels::gpu_start_seconds, bytes);
}

// Takes the root's text to -o, or else to the front end. Without either, it goes in the report.
class Outlet {
 public:
  Outlet(const Frontend& frontend, const Options& options)
      : frontend_(frontend), is_open_(options.has("output") || frontend.write) {
    if (frontend.cluster.is_root() && options.has("output"))
      file_ = std::make_unique<store::TextFile>(options.text("output"));
  }

  [[nodiscard]] bool is_open() const { return is_open_; }
  void write(const std::string& text) { file_ ? file_->write(text) : frontend_.write(text); }
  // Whether there was a file.
  bool commit() {
    if (file_) file_->commit();
    return file_ != nullptr;
  }

 private:
  const Frontend& frontend_;
  bool is_open_;
  std::unique_ptr<store::TextFile> file_;
};

// Made when the setup ends. It closes a report with the digest, the resources and the times.
class Signature {
 public:
  Signature(const Frontend& frontend, const Context& context, const char* phase)
      : since_launch_(frontend.supervision.since_launch),
        context_(context),
        phase_(phase),
        setup_(since_launch_.seconds()) {}

  void add_to(Report& report, const Digest& digest) const {
    const double total = since_launch_.seconds();
    report.values.update(
        {{"digest", digest.hex()},
         {"device", context_.device_name()},
         {"ranks", context_.cluster().size()},
         {"seconds", {{"setup", setup_}, {phase_, total - setup_}, {"total", total}}}});
  }

 private:
  Stopwatch since_launch_;
  const Context& context_;
  const char* phase_;
  double setup_;
};

}  // namespace tessera
