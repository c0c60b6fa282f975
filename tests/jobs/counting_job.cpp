// A small job in lockstep, which can be made to fail on one rank.
//
//     counting_job FOLDER [stop|throw|die|hang RANK]
//
// It sums the numbers below 7,000, a hundred at each step, with a blocking collective in each.
#include <fmt/core.h>

#include <array>
#include <csignal>

#include "jobs/runner.hpp"

namespace tessera {
namespace {

std::string fault;
std::atomic<bool> stop = false;

class CountingJob final : public Job {
 public:
  explicit CountingJob(Context& context) : context_(context) {}

  void start(const Json& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    if (saved != nullptr) std::tie(next_, sum_) = saved->state.get<std::pair<int, int>>();
  }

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

  Next agree(std::span<const std::uint64_t> /*sums*/) override {
    return next_ == 7000 ? Next::finish : Next::go_on;
  }
  Json save(store::Writer& /*shard*/) override { return {next_, sum_}; }
  [[nodiscard]] std::string phase() const override { return "count"; }
  [[nodiscard]] Progress progress() const override { return {}; }
  [[nodiscard]] Report report() const override { return {{{"sum", sum_}, {"next", next_}}, {}}; }

 private:
  Context& context_;
  int next_ = 0;
  int sum_ = 0;
};

Status count(Cluster& cluster, const std::string& folder) {
  const JobKind kind{"count",
                     "",
                     "",
                     nullptr,
                     [](Context& context, const Options&) -> std::unique_ptr<Job> {
                       return std::make_unique<CountingJob>(context);
                     },
                     nullptr};
  Context context(cluster, Options(Context::options())
                               .set("device", "cpu")
                               .set("rank-timeout", fault == "wait" ? "1" : "100"));
  const Report report = run_job(context, kind, Options({}),
                                Options(runner_options()).set("checkpoint", folder), {&stop});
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
