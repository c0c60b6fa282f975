// Verification as a job: one query over all the ranks, or a list of them with one on each.
#pragma once

#include "prove/verify/task.hpp"

namespace tessera::prove::verify {

struct VerifyParameters {
  void declare(Declarer& d);

  std::string query, output;
  std::vector<std::string> networks;
  std::optional<double> timeout;
  bool is_float32 = false;
};

struct InstanceResult {
  void fields(Archive& a);

  std::string network, property;
  std::optional<Answer> answer;  // It has none until it has ended, or if its files were refused.
  std::string error;
  double seconds = 0;
};

// It has an answer for one query, or else the instances of a list.
struct VerifyResult {
  void fields(Archive& a);
  [[nodiscard]] Lines describe() const;
  [[nodiscard]] Work work() const;

  std::optional<Answer> answer;
  std::vector<InstanceResult> instances;
};

// These call no collective, and throw InputError.
std::unique_ptr<Job> make_query_job(Context& context, const VerifyParameters& given);
std::unique_ptr<Job> make_list_job(Context& context, const VerifyParameters& given);

// No one can tell beforehand how long a search takes, so it starts on the CPU, and moves to a GPU
// once it has lasted as long as one takes to start. This is the root's vote for that.
inline std::uint64_t wishes_for_gpu(const Context& context, const Stopwatch& working) {
  return context.cluster().is_root() && context.may_move() &&
                 working.seconds() > kernels::gpu_start_seconds
             ? 1
             : 0;
}

}  // namespace tessera::prove::verify
