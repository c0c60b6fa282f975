// A run as checkpoints hold it: some of its classes, each at its own place in the epoch.
#pragma once

#include <functional>

#include "jobs/job.hpp"
#include "tsetlin/machine.hpp"

namespace tessera::tsetlin {

struct SavedClass {
  int number = 0;
  std::uint32_t position = 0;
  kernel::ClassState state;
};

// Writes a shard: for each run, `begin_run` and then its classes.
class ShardWriter {
 public:
  explicit ShardWriter(store::Writer& file) : file_(file) {}

  void begin_run(std::uint64_t seed, const kernel::Shape& shape, const Json& standing);
  void add(const SavedClass& saved);
  void finish();

 private:
  store::Writer& file_;
  Json runs_ = Json::array();
};

// A run's part of one shard.
class SavedRun {
 public:
  // Those of all the shards.
  static std::vector<SavedRun> all_in(const Saved& saved);

  [[nodiscard]] std::uint64_t seed() const { return entry_.at("seed"); }
  [[nodiscard]] const Json& standing() const { return entry_.at("standing"); }
  [[nodiscard]] kernel::Shape shape() const;
  // Reads each class that is wanted, one at a time.
  void visit(const std::function<bool(int)>& wanted,
             const std::function<void(const SavedClass&)>& take) const;

 private:
  SavedRun(std::shared_ptr<store::Reader> file, Json entry)
      : file_(std::move(file)), entry_(std::move(entry)) {}

  std::shared_ptr<store::Reader> file_;
  Json entry_;
};

}  // namespace tessera::tsetlin
