// A run as checkpoints hold it: some of its classes, each at its own place in the epoch.
#pragma once

#include <functional>

#include "jobs/job.hpp"
#include "learn/tsetlin/machine.hpp"

namespace tessera::tsetlin {

struct SavedClass {
  int number = 0;
  std::uint32_t position = 0;
  kernel::ClassState state;
};

// What a shard says of one run.
struct RunEntry {
  struct Class {
    void fields(Archive& a) { a.tuple(number, position); }
    int number;
    std::uint32_t position;
  };

  void fields(Archive& a) {
    a("seed", seed).at("shape").tuple(features, clauses, states, opposed);
    a.optional("standing", state)("classes", classes).optional("best", is_best);
    a.optional("coalesced", coalesced).optional("sparse", sparse);
  }

  std::uint64_t seed;
  int features, clauses, states;
  bool opposed;
  bool is_best = false;  // It is the machine after the best epoch, which early stopping keeps.
  int coalesced = 0;
  bool sparse = false;
  Document state = {};  // Only Tessera 0.1.0 kept it here, with --seeds.
  std::vector<Class> classes = {};
};

// Writes a shard: for each run, `begin_run` and then its classes.
class ShardWriter {
 public:
  explicit ShardWriter(store::Writer& file) : file_(file) {}

  void begin_run(std::uint64_t seed, const kernel::Shape& shape, bool is_best = false);
  void add(const SavedClass& saved);
  void finish();

 private:
  store::Writer& file_;
  std::vector<RunEntry> runs_;
  kernel::Shape shape_;  // of the latest run
};

// A run's part of one shard.
struct SavedRun {
  // Returns the runs of all shards.
  static std::vector<SavedRun> all_in(const Saved& saved);

  [[nodiscard]] kernel::Shape shape() const;
  // Reads each class that is wanted, one at a time.
  void visit(const std::function<bool(int)>& wanted,
             const std::function<void(const SavedClass&)>& take) const;

  std::shared_ptr<store::Reader> file;
  RunEntry entry;
};

}  // namespace tessera::tsetlin
