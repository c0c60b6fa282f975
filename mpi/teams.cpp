#include "mpi/teams.hpp"

#include <algorithm>

#include "mpi/link.hpp"

namespace tessera {

RankTeams::RankTeams(Cluster& whole, int size)
    : whole_(whole),
      count_(std::max(whole.size() / size, 1)),
      number_(std::min(whole.rank() / size, count_ - 1)),
      own_(std::make_unique<Cluster>()) {
  if (count_ == whole.size()) return;
  spare_.emplace(whole.split(number_));
  own_ = std::make_unique<Cluster>(spare_->split(0));
  leaders_.emplace(whole.split(own_->is_root() ? 0 : 1));
}

// After a failure, MPI may still be at work on these ranks' communicators.
RankTeams::~RankTeams() {
  if (!spare_ || !leaders_ || std::uncaught_exceptions() > 0) return;
  try {
    for (Cluster* part : {own_.get(), &*leaders_, &*spare_}) part->dissolve();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): The work is done by now.
  }
}

Error RankTeams::recover(const Error& error) {
  if (!spare_) return error;
  Error shared =
      dynamic_cast<const PeerFailed*>(&error) != nullptr ? error : own_->share_failure(error);
  own_ = std::make_unique<Cluster>(spare_->split(0));
  return shared;
}

}  // namespace tessera
