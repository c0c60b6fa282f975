#include "mpi/ballot.hpp"

#include "mpi/link.hpp"

namespace tessera {

Ballot::Ballot(Cluster& cluster) : cluster_(cluster) {}

Ballot::~Ballot() {
  if (cluster_.link() != nullptr) cluster_.link()->abandon(open_);
}

void Ballot::cast(Votes votes) {
  Transfer& sum = open_.emplace_back(Transfer{MPI_REQUEST_NULL, std::move(votes)});
  age_.lap();
  if (cluster_.size() == 1) return;
  cluster_.count_sent(sum.words.size() * sizeof(std::uint64_t));
  check_mpi(MPI_Iallreduce(MPI_IN_PLACE, sum.words.data(), static_cast<int>(sum.words.size()),
                           MPI_UINT64_T, MPI_SUM, cluster_.link()->ballots, &sum.request),
            "voting");
}

std::optional<Ballot::Votes> Ballot::count(bool wait) {
  const auto counted = [&] { return cluster_.size() == 1 || completed(open_.front().request); };
  if (wait) {
    cluster_.wait_until(counted);
  } else if (!counted()) {
    cluster_.check_wait(age_.seconds());
    return std::nullopt;
  }
  Votes sums = std::move(open_.front().words);
  open_.clear();
  return sums;
}

}  // namespace tessera
