// A pass with sketches can take many times as long as reading the rows, so a checkpoint keeps how
// far each rank has come in it. That is of use only to a run that cuts up the work in the same way;
// any other begins the pass again.
#include <cstring>

#include "learn/tree/grower.hpp"
#include "store/damage.hpp"

namespace tessera::tree {
namespace {

constexpr std::size_t centroid_words = sizeof(kernel::Centroid) / sizeof(std::uint64_t);
static_assert(centroid_words * sizeof(std::uint64_t) == sizeof(kernel::Centroid));

}  // namespace

double Grower::pass_share() const {
  if (!settings_.streaming || done()) return 0;
  return static_cast<double>(next_chunk_) / static_cast<double>(rows_.chunks() + 1);
}

// A saved pass can be taken up only by a rank that would have counted the same rows.
struct Grower::PassLayout {
  void fields(Archive& a) {
    a("ranks", ranks)("nodes", nodes)("runs", runs)("chunks", chunks)("rows", rows);
  }
  bool operator==(const PassLayout&) const = default;

  int ranks;
  std::vector<int> nodes;
  decltype(kernel::Sketches::runs) runs;
  std::size_t chunks;
  std::uint64_t rows;
};

Grower::PassLayout Grower::pass_layout(std::size_t chunks_done) const {
  return {context_.cluster().size(), groups_.front().nodes, sketches_.runs, chunks_done,
          rows_.rows_before(chunks_done)};
}

void Grower::save_pass(store::Writer& shard) const {
  if (pass_share() == 0) return;
  shard.record("pass", pass_layout(next_chunk_));
  const std::size_t count = sketches_.runs * sketches_.per_run();
  const std::vector<Sum> cells =
      device_.download(cells_.view().slice(0, sketches_.slots * histograms_.slot_size()));
  const std::vector<int> sizes = device_.download(sketch_sizes_.view().slice(0, count));
  const std::vector<kernel::Centroid> centroids =
      device_.download(centroids_.view().slice(0, count * sketches_.capacity));
  shard.add_table("pass_cells", 1, store::Element::uint64);
  shard.append("pass_cells", std::vector<std::uint64_t>(cells.begin(), cells.end()));
  shard.add_table("sketch_sizes", 1, store::Element::uint32);
  shard.append("sketch_sizes", std::vector<std::uint64_t>(sizes.begin(), sizes.end()));
  shard.add_table("centroids", centroid_words, store::Element::uint64);
  shard.keep_uncompressed("centroids");
  std::vector<std::uint64_t> words(sketches_.capacity * centroid_words);
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(words.data(), &centroids[i * sketches_.capacity],
                sizes[i] * sizeof(kernel::Centroid));
    shard.append("centroids", std::span(words).first(sizes[i] * centroid_words));
  }
}

void Grower::load_pass(const store::Reader& shard) {
  if (!settings_.streaming || done() || !shard.has("centroids")) return;
  const auto layout = shard.record<PassLayout>("pass");
  const std::size_t chunks = layout.chunks;
  if (chunks > rows_.chunks() || layout != pass_layout(chunks)) return;

  const auto whole = [&](const char* table) {
    return shard.rows(table, 0, shard.shape(table).rows);
  };
  const std::vector<std::uint64_t> cells = whole("pass_cells"), sizes = whole("sketch_sizes"),
                                   words = whole("centroids");
  store::expect(cells.size() == sketches_.slots * histograms_.slot_size() &&
                sizes.size() == sketches_.runs * sketches_.per_run());
  std::vector<kernel::Centroid> centroids(sizes.size() * sketches_.capacity);
  for (std::size_t i = 0, at = 0; i < sizes.size(); at += sizes[i++] * centroid_words) {
    store::expect(std::cmp_less_equal(sizes[i], sketches_.capacity) &&
                  at + sizes[i] * centroid_words <= words.size());
    if (sizes[i] > 0)
      std::memcpy(static_cast<void*>(&centroids[i * sketches_.capacity]), &words[at],
                  sizes[i] * sizeof(kernel::Centroid));
  }
  const std::vector<Sum> sums(cells.begin(), cells.end());
  const std::vector<int> counts(sizes.begin(), sizes.end());
  device_.copy(cells_.view(), host_view(sums));
  device_.copy(sketch_sizes_.view(), host_view(counts));
  device_.copy(centroids_.view(), host_view(centroids));
  next_chunk_ = chunks;
}

}  // namespace tessera::tree
