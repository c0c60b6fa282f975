// The ranks of a cluster, in teams of consecutive ones that each work by themselves.
#pragma once

#include <optional>

#include "mpi/cluster.hpp"

namespace tessera {

class RankTeams {
 public:
  // Collective. The last team also takes the ranks that are left over.
  RankTeams(Cluster& whole, int size);
  ~RankTeams();

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int number() const { return number_; }
  // This rank's team. Its root is its leader.
  Cluster& own() { return *own_; }
  // For a leader, these are the leaders of all teams.
  Cluster& leaders() { return leaders_ ? *leaders_ : whole_; }

  // Each member calls it, with its own error or with the PeerFailed that it has caught. All get the
  // error of one that failed, and `own` is then a new cluster, as the old one has messages astray.
  Error recover(const Error& error);

 private:
  Cluster& whole_;
  int count_, number_;
  std::optional<Cluster> spare_, leaders_;  // RankTeams of one have neither.
  std::unique_ptr<Cluster> own_;
};

}  // namespace tessera
