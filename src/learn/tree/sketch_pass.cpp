#include "learn/tree/sketch_pass.hpp"

#include <cstring>
#include <numeric>

#include "store/damage.hpp"

namespace tessera::tree {
namespace {

constexpr std::size_t centroid_words = sizeof(kernel::Centroid) / sizeof(std::uint64_t);
static_assert(centroid_words * sizeof(std::uint64_t) == sizeof(kernel::Centroid));

}  // namespace

SketchPass::SketchPass(const kernels::Device& device, Cluster& cluster, kernel::Backend& backend,
                       const RowBlocks& blocks, kernel::Sketches shape)
    : device_(device),
      cluster_(cluster),
      backend_(backend),
      blocks_(blocks),
      first_block_(blocks.first_of(cluster.rank())),
      ends_(blocks.kept().size()),
      sketches_(shape) {
  std::partial_sum(blocks.kept().begin(), blocks.kept().end(), ends_.begin());
}

// A subtree of each height may wait for its sibling, or two where a rank's blocks begin within one.
int SketchPass::least_sets() const {
  const int height = std::max(std::countr_zero(static_cast<unsigned>(blocks_.count())), 1);
  return (std::has_single_bit(static_cast<unsigned>(cluster_.size())) ? 1 : 2) * height + 1;
}

std::size_t SketchPass::slot_bytes() const {
  return std::size_t{1} * least_sets() * sketches_.features * sketches_.classes *
         (sketches_.capacity * sizeof(kernel::Centroid) + sizeof(int));
}

void SketchPass::begin(int slots, std::size_t max_slots) {
  sketches_.slots = slots;
  const std::size_t wanted =
      (device_.gpu ? 32768 : 2 * device_.threads) / (std::size_t{1} * slots * sketches_.features);
  const std::size_t spare = least_sets() * (max_slots - slots) / slots;
  at_once_ = 1 + static_cast<int>(std::min({wanted, spare, ends_.size()}));
  free_sets_.resize(least_sets() + at_once_ - 1);
  std::iota(free_sets_.rbegin(), free_sets_.rend(), 0);
  const std::size_t count = free_sets_.size() * sketches_.per_set();
  sketches_.sizes = room_in(sizes_, device_, count).data;
  sketches_.centroids = room_in(centroids_, device_, count * sketches_.capacity).data;
  merged_.clear();
  open_.clear();
  closed_ = 0;
  rows_done_ = 0;
  close_finished_blocks();
}

int SketchPass::take_set() {
  const int set = free_sets_.at(free_sets_.size() - 1);
  free_sets_.pop_back();
  device_.zero(sizes_.view().slice(set * sketches_.per_set(), sketches_.per_set()));
  return set;
}

void SketchPass::push(Subtree added) {
  while (!merged_.empty() && merged_.back().count == added.count &&
         merged_.back().first % (2 * added.count) == 0) {
    const Subtree left = merged_.back();
    merged_.pop_back();
    backend_.merge_sets(sketches_, left.set, added.set);
    free_sets_.push_back(added.set);
    added = {left.first, 2 * left.count, left.set};
  }
  merged_.push_back(added);
}

void SketchPass::close_finished_blocks() {
  for (; closed_ < ends_.size() && ends_[closed_] <= rows_done_; ++closed_) {
    if (open_.empty()) open_.push_back(take_set());
    push({first_block_ + static_cast<int>(closed_), 1, open_.front()});
    open_.erase(open_.begin());
  }
}

void SketchPass::add(const kernel::Rows& rows, const kernel::Route* routes,
                     const kernel::Histograms& histograms) {
  const kernel::Sorted sorted =
      backend_.sort_rows(rows, routes, sketches_.slots, histograms.features);
  const std::uint64_t start = rows_done_, end = start + rows.count;
  while (rows_done_ < end) {
    std::vector<kernel::RowRun> runs;
    while (rows_done_ < end && std::ssize(runs) < at_once_) {
      if (runs.size() == open_.size()) open_.push_back(take_set());
      const std::uint64_t stop = std::min(ends_[closed_ + runs.size()], end);
      runs.push_back({static_cast<int>(rows_done_ - start), static_cast<int>(stop - start),
                      open_[runs.size()]});
      rows_done_ = stop;
    }
    upload_to(runs_, device_, runs);
    backend_.sketch(rows, sorted, runs_.view().slice(0, runs.size()), histograms, sketches_);
    close_finished_blocks();
  }
}

// Each sketch is its size, and then that many centroids.
std::vector<std::uint64_t> SketchPass::packed(int set) const {
  const std::size_t count = sketches_.per_set(), capacity = sketches_.capacity;
  const std::vector<int> sizes = device_.download(sizes_.view().slice(set * count, count));
  const std::vector<kernel::Centroid> centroids =
      device_.download(centroids_.view().slice(set * count * capacity, count * capacity));
  std::vector<std::uint64_t> words;
  for (std::size_t i = 0; i < count; ++i) {
    words.push_back(sizes[i]);
    words.resize(words.size() + sizes[i] * centroid_words);
    std::memcpy(words.data() + words.size() - sizes[i] * centroid_words, &centroids[i * capacity],
                sizes[i] * sizeof(kernel::Centroid));
  }
  return words;
}

int SketchPass::unpack(std::span<const std::uint64_t>& words) {
  const std::size_t count = sketches_.per_set(), capacity = sketches_.capacity;
  std::vector<int> sizes(count);
  std::vector<kernel::Centroid> centroids(count * capacity);
  for (std::size_t i = 0; i < count; ++i) {
    store::expect(!words.empty() && words[0] <= capacity &&
                  words[0] * centroid_words < words.size());
    sizes[i] = static_cast<int>(words[0]);
    std::memcpy(static_cast<void*>(&centroids[i * capacity]), words.data() + 1,
                sizes[i] * sizeof(kernel::Centroid));
    words = words.subspan(1 + sizes[i] * centroid_words);
  }
  const int set = take_set();
  device_.copy(sizes_.view().slice(set * count, count), host_view(sizes));
  device_.copy(centroids_.view().slice(set * count * capacity, centroids.size()),
               host_view(centroids));
  return set;
}

// In each round, every second rank that is left hands its subtrees to the one before it.
void SketchPass::merge() {
  const int rank = cluster_.rank();
  for (int step = 1; step < cluster_.size(); step *= 2) {
    if (rank % (2 * step) == step) {
      const std::array target{rank - step};
      for (const Subtree& subtree : merged_) {
        std::vector<std::uint64_t> words = packed(subtree.set);
        words.push_back(subtree.count);
        std::array bytes{std::string(reinterpret_cast<const char*>(words.data()),
                                     words.size() * sizeof words[0])};
        cluster_.exchange(target, bytes, {}, {});
      }
      return;
    }
    if (rank + step >= cluster_.size()) continue;
    const int end = blocks_.first_of(std::min(rank + 2 * step, cluster_.size()));
    for (int first = blocks_.first_of(rank + step); first < end;) {
      std::array<std::string, 1> bytes;
      cluster_.exchange({}, {}, std::array{rank + step}, bytes);
      std::vector<std::uint64_t> words(bytes[0].size() / sizeof(std::uint64_t));
      std::ranges::copy(bytes[0], reinterpret_cast<char*>(words.data()));
      std::span<const std::uint64_t> rest = words;
      const auto count = static_cast<int>(words.back());
      push({std::exchange(first, first + count), count, unpack(rest)});
    }
  }
}

void SketchPass::estimate(const kernel::Histograms& histograms, double* edges) {
  backend_.estimate(sketches_, merged_[0].set, free_sets_.back(), histograms, edges);
}

struct SketchPass::Saved {
  void fields(Archive& a) { a("first", first)("ends", ends)("merged", merged)("open", is_open); }

  int first = 0;
  std::vector<std::uint64_t> ends;
  std::vector<Subtree> merged;
  bool is_open = false;
};

void SketchPass::save(store::Writer& shard) const {
  shard.record("blocks", Saved{first_block_, ends_, merged_, !open_.empty()});
  shard.add_table("sketches", 1, store::Element::uint64);
  shard.keep_uncompressed("sketches");
  for (const Subtree& subtree : merged_) shard.append("sketches", packed(subtree.set));
  for (const int set : open_) shard.append("sketches", packed(set));
}

bool SketchPass::load(const store::Reader& shard, std::uint64_t rows_done) {
  const auto saved = shard.record<Saved>("blocks");
  if (saved.first != first_block_ || saved.ends != ends_) return false;
  for (const Subtree& subtree : std::exchange(merged_, {})) free_sets_.push_back(subtree.set);
  store::expect(std::ssize(saved.merged) < least_sets());
  const std::vector<std::uint64_t> words = shard.rows("sketches", 0, shard.shape("sketches").rows);
  std::span<const std::uint64_t> rest = words;
  rows_done_ = rows_done;
  closed_ = std::ranges::upper_bound(ends_, rows_done) - ends_.begin();
  int next = first_block_;
  for (const Subtree& subtree : saved.merged) {
    store::expect(std::has_single_bit(static_cast<unsigned>(subtree.count)) &&
                  subtree.count <= blocks_.count() && next % subtree.count == 0);
    push({std::exchange(next, next + subtree.count), subtree.count, unpack(rest)});
  }
  store::expect(std::cmp_equal(next - first_block_, closed_) &&
                merged_.size() == saved.merged.size());
  if (saved.is_open) open_.push_back(unpack(rest));
  return true;
}

}  // namespace tessera::tree
