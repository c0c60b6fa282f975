// Looks for counterexamples within boxes: it samples each, and goes on from the best sample by
// projected gradient descent. What it finds in a box depends on that box alone.
#pragma once

#include "bounds/evaluator.hpp"
#include "prove/verify/boxes.hpp"
#include "prove/verify/query.hpp"

namespace tessera::prove::verify {

// A point that seems to be a counterexample.
struct Candidate {
  std::uint64_t id, origin;  // as its box has them
  std::vector<double> point;
};

// It holds the memory for one thread, or for a GPU.
class Attacker {
 public:
  static constexpr int samples = 32, descents = 24;
  static constexpr int evaluations = samples + 2 * descents;  // for each box, with the gradients

  // With `point`, each box is one point, from which it descends anywhere within its case.
  enum class Start : std::uint8_t { samples, point };

  Attacker(const Query& query, std::shared_ptr<const DeviceGraph> graph)
      : query_(query), evaluator_(std::move(graph)) {}

  [[nodiscard]] std::size_t words_per_box() const { return evaluator_.words_per_point(); }
  // Writes into each box by how much its centre misses being a counterexample.
  void rank(std::span<std::uint64_t> words);
  void attack(Boxes boxes, Start start, const volatile int* halt, std::vector<Candidate>& found);

 private:
  // By how much a point misses a clause, and the constraint that decides that.
  [[nodiscard]] std::pair<double, int> miss(const std::vector<Clause>& clauses, int place,
                                            std::size_t column);
  void evaluate(Boxes boxes, bool descends);
  void sample(Boxes boxes, int number);

  const Query& query_;
  Evaluator evaluator_;
  std::size_t columns_ = 0;
  std::vector<std::pair<double, int>> misses_;  // of the members of the gates under way
  std::vector<Enclosed> ranges_;
  std::vector<double> points_, outputs_, weights_, gradients_, best_points_, best_misses_;
};

// Returns bounds on the free inputs at which the condition is proved to hold in interval
// arithmetic, or nothing. They are one double each, unless the side is pinned. The nearest floats
// are tried first, so that a runtime can take the point as it is.
std::optional<std::vector<Enclosed>> proved_point(const Query& query, const Candidate& candidate);

}  // namespace tessera::prove::verify
