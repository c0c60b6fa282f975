// Which rank does what. Each class has one owner. Ranks beyond the number of classes own none, and
// each shares one class's rows with its owner when they are scored.
#pragma once

#include "kernels/tsetlin/trainer.hpp"

namespace tessera::tsetlin {

struct Deal {
  int classes = 1;
  int ranks = 1;

  [[nodiscard]] kernels::tsetlin::ClassRange owned_by(int rank) const {
    if (ranks >= classes) return {rank, rank < classes ? 1 : 0};
    const auto edge = [&](std::int64_t at) { return static_cast<int>(classes * at / ranks); };
    return {edge(rank), edge(rank + 1) - edge(rank)};
  }
  [[nodiscard]] int owner_of(int number) const {
    return ranks >= classes ? number
                            : static_cast<int>((std::int64_t{ranks} * (number + 1) - 1) / classes);
  }
  [[nodiscard]] int most_owned() const { return (classes + ranks - 1) / ranks; }

  // A rank scores the `part`th of `parts` of the rows.
  [[nodiscard]] int part(int rank) const { return ranks > classes ? rank / classes : 0; }
  [[nodiscard]] int parts(int rank) const {
    return ranks > classes ? (ranks - 1 - rank % classes) / classes + 1 : 1;
  }
};

}  // namespace tessera::tsetlin
