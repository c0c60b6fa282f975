#include "prove/verify/state.hpp"

#include "core/digest.hpp"
#include "jobs/job.hpp"
#include "store/damage.hpp"

namespace tessera::prove::verify {

void SearchState::fields(Archive& a) {
  static constexpr std::array round_words{"attack boxes", "bound boxes", "attack splits",
                                          "bound splits", "tighten"};
  static constexpr std::array stage_words{"due", "begun", "retired"};
  a.word("verdict", verdict, verdict_words)("boxes", boxes)("splits", splits)("root", root);
  a.word("stage", stage, stage_words).word("round", round, round_words);
  a("done", done)("suspects", suspects)("probes", probes);
  a("rounds", rounds)("attacked", attacked)("tightened", tightened);
  a("rounds_since_root", rounds_since_root)("work_at_root", work_at_root);
  a("work_at_attack", work_at_attack)("evaluated_at_undecided", evaluated_at_undecided);
  a("witness", witness);
}

const TreeState& SearchState::leader() const {
  if (verdict == Verdict::unsat) return boxes.open() + boxes.undecided == 0 ? boxes : splits;
  return stage == Stage::retired || boxes.work >= splits.work ? boxes : splits;
}

std::string SearchState::digest() const {
  Digest digest;
  digest.add(verdict_words.at(static_cast<std::size_t>(verdict.value_or(Verdict::unknown))));
  if (verdict == Verdict::sat) return digest.add(std::span(witness).subspan(1)).hex();
  const TreeState& tree = leader();
  return digest
      .add<std::uint64_t>(std::array{tree.leaves, tree.undecided, tree.hashes[0], tree.hashes[1]})
      .hex();
}

SavedSearch SavedSearch::read(const std::vector<store::Location>& shards, const std::string& name,
                              const SearchState& state, const Cluster& cluster) {
  store::expect(state.boxes.width > 0 && state.splits.width > 0);
  return {read_boxes(shards, name, state.boxes.width, cluster),
          read_boxes(shards, name + "-splits", state.splits.width, cluster),
          read_boxes(shards, name + "-ranges", 1, Cluster())};
}

void SavedSearch::write(store::Writer& shard, const std::string& name) const {
  write_boxes(shard, name, boxes);
  write_boxes(shard, name + "-splits", splits);
  write_boxes(shard, name + "-ranges", root);
}

void write_boxes(store::Writer& shard, const std::string& table, const Words& boxes) {
  if (boxes.empty()) return;
  shard.add_table(table, 1, 64);
  shard.keep_uncompressed(table);
  shard.append(table, boxes);
}

Words read_boxes(const std::vector<store::Location>& shards, const std::string& table,
                 std::size_t width, const Cluster& cluster) {
  Words own;
  for (const store::Location& location : shards) {
    const store::Reader shard(location, shard_format);
    if (!shard.has(table)) continue;
    const std::uint64_t count = shard.shape(table).rows / std::max<std::size_t>(width, 1);
    const std::uint64_t first = count * cluster.rank() / cluster.size(),
                        end = count * (cluster.rank() + 1) / cluster.size();
    if (first < end)
      std::ranges::copy(shard.rows(table, first * width, (end - first) * width),
                        std::back_inserter(own));
  }
  return own;
}

}  // namespace tessera::prove::verify
