// `tessera capacity` measures how often each way of recalling fails as random messages fill a
// network.
#pragma once

#include "core/figure.hpp"
#include "jobs/kind.hpp"
#include "learn/memory.hpp"

namespace tessera::clique {

struct CapacityParameters {
  void declare(Declarer& d);
  void enlarge(int factor) { queries *= factor; }
  // Throws InputError.
  void check() const;

  std::int64_t clusters = 100, fanals = 64, order = 12;
  int erasures = 3;
  std::vector<std::string> messages;
  std::uint64_t queries = 10000, seed = 1;
  std::string output;
  CliqueScoring scoring;
};

struct CapacityResult {
  struct Load {
    void fields(Archive& a);

    std::uint64_t messages = 0;
    double density = 0, formula_density = 0, formula_error = 0;
    std::array<std::optional<double>, 5> errors = {};  // For each way of recalling that was tried.
  };

  void fields(Archive& a) { a("digest", digest)("queries", queries)("loads", loads); }
  [[nodiscard]] Lines describe() const;
  [[nodiscard]] Work work() const { return {static_cast<double>(queries)}; }

  std::optional<std::string> digest;
  std::uint64_t queries = 0;
  std::vector<Load> loads;
};

// The root gives the finished study to `draw`, if there is one.
std::unique_ptr<Job> make_capacity_study(Context& context, const CapacityParameters& given,
                                         std::function<void(const Chart&)> draw);

}  // namespace tessera::clique
