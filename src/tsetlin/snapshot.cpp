#include "tsetlin/snapshot.hpp"

#include <fmt/core.h>
#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

std::string prefix_of(std::uint64_t seed) { return fmt::format("seed-{}-", seed); }

}  // namespace

void ShardWriter::begin_run(std::uint64_t seed, const kernel::Shape& shape, const Json& standing) {
  add_state_tables(file_, prefix_of(seed), shape);
  runs_.push_back({{"seed", seed},
                   {"shape", {shape.features, shape.clauses, shape.states, shape.opposed}},
                   {"standing", standing},
                   {"classes", Json::array()}});
}

void ShardWriter::add(const SavedClass& saved) {
  runs_.back()["classes"].push_back({saved.number, saved.position});
  append_state(file_, prefix_of(runs_.back()["seed"]), saved.state);
}

void ShardWriter::finish() { file_.record("runs", runs_); }

std::vector<SavedRun> SavedRun::all_in(const Saved& saved) {
  std::vector<SavedRun> runs;
  for (const auto& path : saved.shards) {
    const auto file = std::make_shared<store::Reader>(path, shard_format);
    for (const Json& entry : file->record("runs")) runs.push_back({file, entry});
  }
  return runs;
}

kernel::Shape SavedRun::shape() const {
  const Json& sizes = entry_.at("shape");
  const auto is_within = [&](std::size_t which, int most) {
    return sizes.at(which) >= 1 && sizes[which] <= most;
  };
  store::expect(is_within(0, kernel::most_features) && is_within(1, kernel::most_clauses) &&
                is_within(2, kernel::most_states));
  return {sizes.at(0), sizes.at(1), sizes.at(2), sizes.at(3)};
}

void SavedRun::visit(const std::function<bool(int)>& wanted,
                     const std::function<void(const SavedClass&)>& take) const {
  const Json& classes = entry_.at("classes");
  require_state_tables(*file_, prefix_of(seed()), shape(), classes.size());
  for (std::size_t index = 0; index < classes.size(); ++index) {
    const int number = classes[index].at(0);
    if (wanted(number))
      take({number, classes[index].at(1), read_state(*file_, prefix_of(seed()), shape(), index)});
  }
}

}  // namespace tessera::tsetlin
