#include "learn/tsetlin/snapshot.hpp"

#include <fmt/core.h>
#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

std::string prefix_of(const RunEntry& run) {
  return fmt::format("{}-{}-", run.is_best ? "best" : "seed", run.seed);
}

}  // namespace

void ShardWriter::begin_run(std::uint64_t seed, const kernel::Shape& shape, bool is_best) {
  runs_.push_back({seed, shape.features, shape.clauses, shape.states, shape.opposed, is_best,
                   shape.coalesced, shape.sparse});
  shape_ = shape;
  add_state_tables(file_, prefix_of(runs_.back()), shape);
}

void ShardWriter::add(const SavedClass& saved) {
  runs_.back().classes.push_back({saved.number, saved.position});
  append_state(file_, prefix_of(runs_.back()), shape_, saved.state);
}

void ShardWriter::finish() { file_.record("runs", runs_); }

std::vector<SavedRun> SavedRun::all_in(const Saved& saved) {
  std::vector<SavedRun> runs;
  for (const auto& path : saved.shards) {
    const auto shard = std::make_shared<store::Reader>(path, shard_format);
    for (const RunEntry& run : shard->record<std::vector<RunEntry>>("runs"))
      runs.push_back({shard, run});
  }
  return runs;
}

kernel::Shape SavedRun::shape() const {
  const auto is_within = [](int size, int most) { return size >= 1 && size <= most; };
  store::expect(is_within(entry.features, kernel::max_features) &&
                is_within(entry.clauses, kernel::max_clauses) &&
                is_within(entry.states, kernel::max_states) && entry.coalesced >= 0);
  kernel::Shape made{entry.features, entry.clauses, entry.states, entry.opposed};
  made.coalesced = entry.coalesced;
  made.sparse = entry.sparse;
  return made;
}

void SavedRun::visit(const std::function<bool(int)>& wanted,
                     const std::function<void(const SavedClass&)>& take) const {
  const std::string prefix = prefix_of(entry);
  require_state_tables(*file, prefix, shape(), entry.classes.size());
  for (std::size_t index = 0; index < entry.classes.size(); ++index) {
    const auto [number, position] = entry.classes[index];
    if (wanted(number)) take({number, position, read_state(*file, prefix, shape(), index)});
  }
}

}  // namespace tessera::tsetlin
