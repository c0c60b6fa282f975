// A small job in lockstep, which can be made to fail on one rank.
//
//     counting_job FOLDER [stop|throw|die|hang RANK]
//
// It sums the numbers below 7,000, a hundred at each step, with a blocking collective in each.
#include <fmt/core.h>

#include <array>
#include <csignal>

#include "jobs/runner.hpp"
#include "mpi/context.hpp"

namespace tessera {
namespace {

std::string fault;
std::atomic<bool> stop = false;

class CountingJob final : public Job {
 public:
  explicit CountingJob(Context& context) : context_(context) {}

  void start(const Document& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    if (saved != nullptr) saved->state.read(*this);
  }
  void fields(Archive& a) { a("sum", sum_)("next", next_); }

  void step() override {
    if (next_ == 3000) {
      if (fault == "throw") throw InputError("row 3000 is broken");
      if (fault == "die") std::raise(SIGKILL);
      if (fault == "hang") std::raise(SIGSTOP);
      stop = fault == "stop";
    }
    std::array part{0};
    for (int i = context_.cluster().rank(); i < 100; i += context_.cluster().size())
      part[0] += next_ + i;
    context_.all_reduce(host_view(part), Reduction::sum);
    sum_ += part[0];
    next_ += 100;
  }

  Next on_reduced(std::span<const std::uint64_t> /*sums*/) override {
    return next_ == 7000 ? Next::finish : Next::go_on;
  }
  Document save(store::Writer& /*shard*/) override { return Document::of(*this); }
  [[nodiscard]] std::string phase() const override { return "count"; }
  [[nodiscard]] Progress progress() const override { return {}; }
  [[nodiscard]] Report report() const override { return {Document::of(*this)}; }

 private:
  Context& context_;
  int next_ = 0;
  int sum_ = 0;
};

Status count(Cluster& cluster, const std::string& folder) {
  const JobKind kind{.help = {"count", "", ""},
                     .options = {},
                     .make = [](Context& context, Options&) -> std::unique_ptr<Job> {
                       return std::make_unique<CountingJob>(context);
                     }};
  Context context(
      cluster, {.device = Resources::Device::cpu, .rank_timeout = fault == "wait" ? 1.0 : 100.0});
  const Report report = run_job(context, kind, Options({}), {.folder = folder}, {&stop});
  if (cluster.is_root()) fmt::print("{}\n", report.values.dump());
  std::fflush(stdout);
  cluster.leave();
  return report.status;
}

}  // namespace
}  // namespace tessera

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  using namespace tessera;
  const std::vector<std::string> arguments(words, words + count);
  Cluster cluster = Cluster::join();
  if (count > 3)
    fault = std::stoi(arguments[3]) == cluster.rank() ? arguments[2]
            : arguments[2] == "hang"                  ? "wait"
                                                      : "";
  try {
    return static_cast<int>(tessera::count(cluster, arguments.at(1)));
  } catch (const PeerFailed& told) {
    return static_cast<int>(told.status());
  } catch (const Error& error) {
    return static_cast<int>(cluster.fail(
        error.status(), [&] { fmt::print(stderr, "tessera: error: {}\n", error.what()); }));
  }
}
