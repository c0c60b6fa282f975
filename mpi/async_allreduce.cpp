#include "mpi/async_allreduce.hpp"

#include "mpi/link.hpp"

namespace tessera {

AsyncAllreduce::AsyncAllreduce(Cluster& cluster) : cluster_(cluster) {}

AsyncAllreduce::~AsyncAllreduce() {
  if (cluster_.link() != nullptr) cluster_.link()->abandon(open_);
}

void AsyncAllreduce::start(Sums values) {
  Transfer& sum = open_.emplace_back(Transfer{{}, std::move(values)});
  age_.lap();
  if (cluster_.size() == 1) return;
  cluster_.count_collective(sum.words.size() * sizeof(std::uint64_t));
  const Link& link = *cluster_.link();
  sum.request = link.mpi.all_reduce(host_view(sum.words), Reduction::sum, link.allreduces);
}

std::optional<AsyncAllreduce::Sums> AsyncAllreduce::result(bool wait) {
  const auto is_done = [&] {
    return cluster_.size() == 1 || cluster_.link()->mpi.test(open_.front().request);
  };
  if (wait) {
    cluster_.wait_until(is_done);
  } else if (!is_done()) {
    cluster_.check_wait(age_.seconds());
    return std::nullopt;
  }
  Sums sums = std::move(open_.front().words);
  open_.clear();
  return sums;
}

}  // namespace tessera
