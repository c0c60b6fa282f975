// Decides a box from its planes. It is clipped to where they allow a counterexample, as in Zhou and
// others, "Clip-and-Verify: Linear Constraint-Driven Domain Clipping for Accelerating Neural
// Network Verification", and what is left is halved. The outcome depends on the box alone.
#pragma once

#include <array>
#include <deque>

#include "prove/verify/query.hpp"
#include "prove/verify/tree.hpp"

namespace tessera::prove::verify {

class Brancher {
 public:
  explicit Brancher(const Query& query) : query_(query), inputs_(query.graph.inputs()) {}

  void decide(Box box, const double* planes, Outcome& outcome);

 private:
  // Ranges of the box's own coordinates, which run from -1 to 1.
  using Ranges = std::span<Enclosed>;

  // The constraint that a clause's fate hangs on most.
  struct Critical {
    int place = -1;
    double share = 0;  // its distance from a proof as a share of its range, which is negative
  };

  [[nodiscard]] bool clip_by_plane(int place, Ranges t) const;
  bool clip(int place, Ranges t, std::uint64_t& refuted, int level);
  bool clip_by_choice(int place, Ranges t, std::uint64_t& refuted, int level);
  [[nodiscard]] Critical critical(int place, Ranges t, std::uint64_t refuted) const;
  [[nodiscard]] int side_to_halve(int place, Ranges t) const;
  Ranges scratch(int level);
  void place_sides(Box box, Ranges t);

  const Query& query_;
  int inputs_;
  const Case* case_ = nullptr;
  std::vector<const double*> planes_;  // by the places of the clauses
  std::deque<std::vector<Enclosed>> scratch_;
  std::vector<Enclosed> sides_;
};

}  // namespace tessera::prove::verify
