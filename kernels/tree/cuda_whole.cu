#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "kernels/tree/cuda_passes.cuh"

namespace tessera::kernels::tree {
namespace {

// Shallower trees have few small nodes, which are not worth a launch in each pass.
constexpr int min_depth_for_small = 11;
constexpr int passes_between_looks = 4;

class CudaWholeTrees final : public WholeTrees {
 public:
  CudaWholeTrees(const Device& device, TreeLayout layout)
      : device_(device),
        gpu_(*device.gpu),
        layout_(std::move(layout)),
        width_(layout_.sums.width()),
        subtracts_(!layout_.is_forest || layout_.picks == 0),
        features_(device, layout_.features),
        places_(device, layout_.places),
        edges_(device, layout_.edges),
        tallies_(device, 1),
        counter_(device, layout_.places),
        histograms_{layout_.sums,
                    places_.data(),
                    static_cast<int>(places_.size()),
                    layout_.places.back().first + layout_.places.back().bins + std::size_t{1},
                    nullptr,
                    features_.data()} {
    constexpr int most = 128, words_for_a_warp = 1400;
    if (layout_.max_depth >= min_depth_for_small)
      max_small_rows_ = std::clamp<int>(words_for_a_warp / width_ - 3, 0, most);
    if (max_small_rows_ < 2) max_small_rows_ = 0;
    has_categories_ = std::ranges::any_of(layout_.features, &Feature::categorical);
    is_constrained_ =
        std::ranges::any_of(layout_.features, [](Feature one) { return one.direction != 0; });
  }

  MadeSplits grow(const Rows& rows, const Growth& growth, std::span<const Sum> root_sums,
                  std::span<const std::uint32_t> root_keys) override {
    GrowingTrees trees = prepare(rows, growth);
    std::vector<Sum> planted(root_sums.begin(), root_sums.end());
    planted.insert(planted.end(), root_keys.begin(), root_keys.end());
    upload_to(planted_, device_, planted);
    device_.zero(tallies_.view());
    trees.next = lists_of(0);
    launch(gpu_, {trees.roots}, plant_roots, trees, planted_.data());

    // Unless nodes wait or draw again, a tree takes as many passes as it is deep.
    GrowthTallies tallies{};
    int pass = 0;
    for (int end = std::min(layout_.max_depth, min_depth_for_small);; end += passes_between_looks) {
      for (; pass < end; ++pass) queue_pass(trees, rows, pass);
      tallies = device_.download(tallies_.view())[0];
      if (tallies.passes[pass % 3].slots + tallies.passes[pass % 3].small == 0) break;
    }
    const std::size_t count = tallies.splits;
    const View<MadeSplit> splits = room_in(host_splits_, {}, std::bit_ceil(count)).slice(0, count);
    const View<Sum> lefts =
        room_in(host_lefts_, {}, std::bit_ceil(count) * width_).slice(0, count * width_);
    device_.copy(splits, splits_.view().slice(0, splits.size));
    device_.copy(lefts, lefts_.view().slice(0, lefts.size));
    return {{splits.data, splits.size}, {lefts.data, lefts.size}, routes_.data()};
  }

 private:
  // Two passes in turn use each of these.
  struct Lists {
    Buffer<int> numbers;
    Buffer<Sum> sums, cells;
  };

  [[nodiscard]] std::size_t slots() const { return capacity_ * (subtracts_ ? 2 : 1); }

  // It allocates only for the first trees, which are the most that grow together.
  GrowingTrees prepare(const Rows& rows, const Growth& growth) {
    const std::size_t items = std::size_t{1} * rows.trees * rows.count;
    const auto nodes = static_cast<std::size_t>(
        rows.trees * most_nodes(rows.count, growth.criteria.min_rows, layout_.max_depth));
    if (nodes_.size() < nodes) {
      const std::size_t places = places_.size(), sets = subtracts_ ? 4 : 1;
      const std::size_t slot_bytes =
          sizeof(Sum) * (histograms_.slot_size() + places * (width_ + 3));
      most_open_ = nodes / 2 + rows.trees;
      const std::size_t wanted =
          std::min(nodes / (subtracts_ ? 8 : 4) + rows.trees, items / (max_small_rows_ + 1) + 1);
      capacity_ = std::clamp<std::size_t>(layout_.histogram_bytes / slot_bytes / sets, 1, wanted);
      for (std::size_t i = 0; i < lists_.size(); ++i) {
        room_in(lists_[i].numbers, device_,
                2 * capacity_ + slots() + 2 * capacity_ + 2 + 4 * most_open_);
        device_.zero(lists_[i].numbers.view());
        room_in(lists_[i].sums, device_, slots() * (width_ + 3));
        room_in(lists_[i].cells, device_,
                i == 0 || subtracts_ ? slots() * histograms_.slot_size() : 0);
      }
      room_in(candidates_, device_, slots() * places);
      room_in(scratch_, device_, slots() * (places + 1) * width_);
      room_in(found_, device_, slots());
      room_in(picks_, device_, slots() * layout_.picks);
      room_in(nodes_, device_, nodes);
      room_in(routes_, device_, nodes);
      room_in(sums_, device_, nodes * width_);
      room_in(splits_, device_, nodes / 2);
      room_in(lefts_, device_, nodes / 2 * width_);
    }
    room_in(order_, device_, items);
    room_in(terms_, device_, items);
    return {growth,
            static_cast<int>(capacity_),
            max_small_rows_,
            static_cast<int>(items),
            rows.trees,
            static_cast<int>(features_.size()),
            layout_.picks,
            layout_.is_forest,
            subtracts_,
            is_constrained_,
            has_categories_ ? layout_.category_penalty : 0,
            features_.data(),
            edges_.data(),
            tallies_.data(),
            nodes_.data(),
            routes_.data(),
            sums_.data(),
            splits_.data(),
            lefts_.data(),
            {},
            {}};
  }

  [[nodiscard]] PassLists lists_of(int pass) const {
    const Lists& own = lists_[pass % 2];
    int* next = own.numbers.data();
    const auto take = [&](std::size_t count) { return std::exchange(next, next + count); };
    PassLists lists{};
    lists.tallies = &tallies_.data()->passes[pass % 3];
    lists.siblings = reinterpret_cast<SiblingPair*>(take(2 * capacity_));
    lists.slot_nodes = take(slots());
    lists.starts = take(capacity_ + 1);
    lists.small_nodes = take(most_open_);
    lists.small_starts = take(most_open_);
    lists.waiting = take(most_open_);
    lists.cursors = take(capacity_ + most_open_);
    lists.penalties = own.sums.data();
    lists.bounds = reinterpret_cast<ValueBounds*>(own.sums.data() + slots());
    lists.totals = own.sums.data() + 3 * slots();
    return lists;
  }

  void queue_pass(GrowingTrees trees, const Rows& rows, int pass) {
    trees.now = lists_of(pass);
    trees.next = lists_of(pass + 1);
    Histograms histograms = histograms_;
    histograms.cells = lists_[subtracts_ ? pass % 2 : 0].cells.data();
    histograms.picks = layout_.picks > 0 ? picks_.data() : nullptr;
    histograms.pick_stride = layout_.picks;
    const long long resident = 2048LL * processors_;
    const auto grid = [&](long long threads, int block) {
      return Launch{std::min(threads, 2 * resident), block};
    };
    // No pass has more slots than a full level.
    const long long counted =
        std::min<long long>(capacity_, 1LL * trees.roots << std::min(pass, 20));
    const long long to_clear = counted * static_cast<long long>(histograms.slot_size()) / 16;
    launch(
        gpu_,
        grid(std::max<long long>(trees.items / routed_by_a_thread + 1, to_clear), router_threads),
        route_and_place, trees, rows, histograms, picks_.data(),
        &tallies_.data()->passes[(pass + 2) % 3], order_.data(),
        reinterpret_cast<int2*>(terms_.data()));
    counter_.count(rows, {order_.data(), terms_.data(), trees.now.starts}, trees.capacity,
                   histograms, reinterpret_cast<const int*>(&trees.now.tallies->slots) + 1);
    const Search search{.histograms = histograms,
                        .criteria = trees.growth.criteria,
                        .end_place = histograms.place_count,
                        .counted = trees.capacity,
                        .slots = static_cast<int>(slots()),
                        .parents = lists_[(pass + 1) % 2].cells.data(),
                        .siblings = trees.now.siblings,
                        .totals = trees.now.totals,
                        .candidates = candidates_.data(),
                        .scratch = scratch_.data() + slots() * width_,
                        .splits = found_.data(),
                        .lefts = scratch_.data(),
                        .penalties = trees.now.penalties,
                        .bounds = is_constrained_ ? trees.now.bounds : nullptr};
    launch(gpu_, grid(counted * histograms.place_count * Warp::size, 64),
           layout_.is_forest || is_constrained_ ? search_slots<false> : search_slots<true>, trees,
           search);
    launch(gpu_, grid(2 * counted * Warp::size, 64), settle_slots, trees, search);
    if (max_small_rows_ == 0) return;
    const long long open = std::min<long long>(most_open_, 1LL * trees.roots << std::min(pass, 20));
    Launch small = grid(open * Warp::size, small_warps * Warp::size);
    small.shared_bytes =
        small_warps * sizeof(Sum) * SmallColumn::words_for(max_small_rows_, width_);
    launch(gpu_, small, search_small_nodes, trees, rows, order_.data(), terms_.data());
  }

  Device device_;
  const Gpu& gpu_;
  TreeLayout layout_;
  int width_;
  bool subtracts_;
  Buffer<Feature> features_, places_;
  Buffer<Edge> edges_;
  Buffer<GrowthTallies> tallies_;
  DenseCounter counter_;
  Histograms histograms_;
  int processors_ = processors_of(gpu_), max_small_rows_ = 0;
  bool has_categories_ = false, is_constrained_ = false;

  std::size_t capacity_ = 0, most_open_ = 0;
  std::array<Lists, 2> lists_;
  Buffer<Candidate> candidates_;
  Buffer<Split> found_;
  Buffer<int> picks_, order_;
  Buffer<Term> terms_;
  Buffer<GrowingNode> nodes_;
  Buffer<Route> routes_;
  Buffer<MadeSplit> splits_, host_splits_;
  Buffer<Sum> planted_, scratch_, sums_, lefts_, host_lefts_;
};

}  // namespace

std::unique_ptr<WholeTrees> make_whole_trees(const Device& device, TreeLayout layout) {
  return std::make_unique<CudaWholeTrees>(device, std::move(layout));
}

}  // namespace tessera::kernels::tree
