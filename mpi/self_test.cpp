#include "mpi/self_test.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "mpi/async_allreduce.hpp"
#include "mpi/stealing.hpp"

namespace tessera {
namespace {

constexpr std::int64_t length = 1 << 16;

// Rank r starts with i (r + 1) at each index i, and must end with i times `factor`.
template <class Collective>
bool gives(Context& context, const kernels::Device& device, std::int64_t factor, bool here,
           const Collective& run) {
  std::vector<std::int64_t> values(length);
  for (std::int64_t i = 0; i < length; ++i) values[i] = i * (context.cluster().rank() + 1);
  const kernels::Buffer buffer(device, values);
  run(buffer.view());
  values = device.download(buffer.view());
  for (std::int64_t i = 0; i < length && here; ++i) {
    if (values[i] != i * factor) return false;
  }
  return true;
}

// Every rank starts with each index at itself, and must end with the sums of its own part.
bool scatter_works(Context& context, const kernels::Device& device) {
  const std::int64_t ranks = context.cluster().size();
  const std::int64_t part = 64;
  std::vector<std::int64_t> values(ranks * part);
  std::iota(values.begin(), values.end(), 0);
  const kernels::Buffer all(device, values);
  const kernels::Buffer<std::int64_t> own(device, part);
  context.reduce_scatter(all.view(), own.view(), Reduction::sum);
  values = device.download(own.view());
  for (std::int64_t i = 0; i < part; ++i) {
    if (values[i] != ranks * (context.cluster().rank() * part + i)) return false;
  }
  return true;
}

bool gathers_work(Cluster& cluster) {
  const auto text_of = [](int rank) { return std::string(rank, 'x'); };
  std::vector<std::string> all(cluster.size());
  for (int rank = 0; rank < cluster.size(); ++rank) all[rank] = text_of(rank);
  const bool at_once = cluster.all_gather(text_of(cluster.rank())) == all;
  return cluster.all_gather(text_of(cluster.rank()), 0) == all && at_once;
}

// All ranks tie for the first record, and the last has the highest score for the second.
bool choices_work(Cluster& cluster) {
  std::array chosen{cluster.rank(), cluster.rank()};
  cluster.keep_best(std::array{1.0, 1.0 * cluster.rank()},
                    {reinterpret_cast<char*>(chosen.data()), sizeof chosen});
  return chosen == std::array{0, cluster.size() - 1};
}

// Some MPIs' own minimum and maximum take a value with the highest bit for a negative one.
template <class Unsigned>
bool unsigned_extremes_work(Cluster& cluster) {
  constexpr Unsigned largest = std::numeric_limits<Unsigned>::max();
  std::array<Unsigned, 1> low{cluster.is_root() ? Unsigned{1} : largest}, high = low;
  cluster.all_reduce(host_view(low), Reduction::min);
  cluster.all_reduce(host_view(high), Reduction::max);
  return low[0] == 1 && high[0] == (cluster.size() > 1 ? largest : 1);
}

bool collectives_work(Context& context, const kernels::Device& device) {
  const std::int64_t ranks = context.cluster().size();
  const std::int64_t sum = ranks * (ranks + 1) / 2;
  const int last = context.cluster().size() - 1;
  const std::array results{
      gives(context, device, sum, true,
            [&](Array values) { context.all_reduce(values, Reduction::sum); }),
      gives(context, device, 1, true,
            [&](Array values) { context.all_reduce(values, Reduction::min); }),
      gives(context, device, ranks, true,
            [&](Array values) { context.all_reduce(values, Reduction::max); }),
      gives(context, device, sum, context.cluster().rank() == last,
            [&](Array values) { context.reduce(values, Reduction::sum, last); }),
      scatter_works(context, device),
      gathers_work(context.cluster()),
      choices_work(context.cluster()),
      unsigned_extremes_work<std::uint8_t>(context.cluster()),
      unsigned_extremes_work<std::uint32_t>(context.cluster()),
      unsigned_extremes_work<std::uint64_t>(context.cluster()),
      gives(context, device, ranks, true, [&](Array values) { context.broadcast(values, last); })};
  return std::ranges::all_of(results, std::identity());
}

// The root starts with all the items, and may use none; each must be used once by some other rank.
bool stealing_works(Cluster& cluster) {
  const std::uint64_t items = 64;
  WorkStealing::Work held(cluster.is_root() ? items : 0);
  std::iota(held.begin(), held.end(), 1);
  WorkStealing stealing(cluster);
  AsyncAllreduce allreduce(cluster);
  const auto give = [&] {
    WorkStealing::Work gift(held.begin() + static_cast<std::ptrdiff_t>(held.size() / 2),
                            held.end());
    held.resize(held.size() / 2);
    return gift;
  };
  AsyncAllreduce::Sums used{0, 0};  // how many, and their sum
  std::optional<AsyncAllreduce::Sums> sums = used;
  while ((*sums)[0] < items) {
    allreduce.start(used);
    cluster.wait_until([&] {
      const WorkStealing::Work arrived =
          stealing.exchange(held.empty() && !cluster.is_root(), give);
      held.insert(held.end(), arrived.begin(), arrived.end());
      if (!held.empty() && (!cluster.is_root() || cluster.size() == 1)) {
        used = {used[0] + 1, used[1] + held.back()};
        held.pop_back();
      }
      return (sums = allreduce.result(false)).has_value();
    });
  }
  return stealing.land().empty() && *sums == AsyncAllreduce::Sums{items, items * (items + 1) / 2};
}

}  // namespace

std::vector<SelfTest> test_exchanges(Context& context) {
  Cluster& cluster = context.cluster();
  std::vector<SelfTest> tests;
  const auto attempt = [&](const std::string& name, const auto& works) {
    const Stopwatch time;
    std::array passed{works() ? 1 : 0};
    cluster.all_reduce(host_view(passed), Reduction::min);
    tests.push_back({name, passed[0] == 1, time.seconds()});
  };
  attempt("host collectives", [&] { return collectives_work(context, {}); });
  if (context.device().gpu) {
    attempt(context.uses_nccl() ? "GPU collectives through NCCL" : "GPU collectives",
            [&] { return collectives_work(context, context.device()); });
  }
  attempt("work stealing", [&] { return stealing_works(cluster); });
  return tests;
}

}  // namespace tessera
