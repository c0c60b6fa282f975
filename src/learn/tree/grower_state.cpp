// A pass with sketches can take many times as long as reading the rows, so a checkpoint keeps how
// far each rank has come in it. That is of use only to a run that cuts up the work in the same way;
// any other begins the pass again.
#include "learn/tree/grower.hpp"
#include "store/damage.hpp"

namespace tessera::tree {

double Grower::pass_share() const {
  if (!settings_.streaming || done()) return 0;
  return static_cast<double>(next_chunk_) / static_cast<double>(rows_.chunks() + 1);
}

// A saved pass can be taken up only by a rank that would have counted the same rows.
struct Grower::PassLayout {
  void fields(Archive& a) { a("ranks", ranks)("nodes", nodes)("chunks", chunks)("rows", rows); }
  bool operator==(const PassLayout&) const = default;

  int ranks;
  std::vector<int> nodes;

  std::size_t chunks;
  std::uint64_t rows;
};

Grower::PassLayout Grower::pass_layout(std::size_t chunks_done) const {
  return {context_.cluster().size(), groups_.front().nodes, chunks_done,
          rows_.rows_before(chunks_done)};
}

void Grower::save_pass(store::Writer& shard) const {
  if (pass_share() == 0) return;
  shard.record("pass", pass_layout(next_chunk_));
  const std::vector<Sum> cells = device_.download(
      cells_.view().slice(0, groups_.front().nodes.size() * histograms_.slot_size()));
  shard.add_table("pass_cells", 1, store::Element::uint64);
  shard.append("pass_cells", std::vector<std::uint64_t>(cells.begin(), cells.end()));
  sketches_->save(shard);
}

void Grower::load_pass(const store::Reader& shard) {
  if (!sketches_ || done() || !shard.has("sketches")) return;
  const auto layout = shard.record<PassLayout>("pass");
  const std::size_t chunks = layout.chunks;
  if (chunks > rows_.chunks() || layout != pass_layout(chunks) ||
      !sketches_->load(shard, layout.rows))
    return;
  const std::vector<std::uint64_t> cells =
      shard.rows("pass_cells", 0, shard.shape("pass_cells").rows);
  store::expect(cells.size() == layout.nodes.size() * histograms_.slot_size());
  const std::vector<Sum> sums(cells.begin(), cells.end());
  device_.copy(cells_.view(), host_view(sums));
  next_chunk_ = chunks;
}

}  // namespace tessera::tree
