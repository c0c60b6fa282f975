// What `predict`, `evaluate` and `recall` share: the device, the way out for a CSV, and the times.
#pragma once

#include <cmath>
#include "commands/commands.hpp"
#include "core/digest.hpp"
#include "store/atomic.hpp"

namespace tessera {

// Collective. Moves to GPUs if that much work on one core pays for their start.
inline void offer_gpu_for(Context& context, double cpu_seconds, double bytes = 0) {
  const int cores = context.cluster().size() * context.device().threads;
  context.offer_gpu(cpu_seconds / cores > kernels::gpu_start_seconds, bytes);
}

// A number that JSON shows without a fraction if it is an integer, and as null if it is NaN.
struct Number {
  void fields(Archive& a) {
    auto integer = static_cast<std::int64_t>(is_integer() ? value : 0);
    is_integer() ? a.value(integer) : a.value(value);
  }
  [[nodiscard]] bool is_integer() const {
    return value == std::trunc(value) && std::abs(value) < 0x1p63;
  }
  double value;
};

// Takes the root's text to -o, or else to the front end. Without either, it goes in the report.
class OutputSink {
 public:
  OutputSink(const Frontend& frontend, const std::string& path)
      : frontend_(frontend), is_open_(!path.empty() || frontend.write) {
    if (frontend.cluster.is_root() && !path.empty())
      file_ = std::make_unique<store::TextFile>(path);
  }

  [[nodiscard]] bool is_open() const { return is_open_; }
  void write(const std::string& text) { file_ ? file_->write(text) : frontend_.write(text); }
  // Returns whether there was a file.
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
class ReportFooter {
 public:
  ReportFooter(const Frontend& frontend, const Context& context, const char* phase)
      : since_launch_(frontend.supervision.since_launch),
        context_(context),
        phase_(phase),
        setup_(since_launch_.seconds()) {}

  void add_to(Report& report, const Digest& digest) const {
    const double total = since_launch_.seconds();
    const Summary summary{digest.hex(),
                          context_.device_name(),
                          context_.cluster().size(),
                          {{"setup", setup_}, {phase_, total - setup_}, {"total", total}}};
    report.values = report.values.with(Document::of(summary));
  }

 private:
  struct Summary {
    void fields(Archive& a) {
      a("digest", digest)("device", device)("ranks", ranks)("seconds", seconds);
    }
    std::string digest, device;
    int ranks;
    Seconds seconds;
  };

  Stopwatch since_launch_;
  const Context& context_;
  const char* phase_;
  double setup_;
};

}  // namespace tessera
