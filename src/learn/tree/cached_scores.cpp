// An ensemble's cached predictions for its training rows, in a checkpoint. They go by the rows'
// numbers in the table, so that any ranks can take them up.
#include <algorithm>
#include <ranges>

#include "jobs/job.hpp"
#include "learn/tree/gradient_store.hpp"
#include "store/damage.hpp"

namespace tessera::tree {
namespace {

// The scores are stored in slices, and an index has the first and last row of each and its size. A
// rank so reads only the slices that hold rows of its own.
constexpr std::size_t values_in_a_slice = 1 << 18;

// The place of the first row with this number or a higher one.
std::size_t place_of(const RowNumbers& rows, std::uint64_t number) {
  return *std::ranges::partition_point(std::views::iota(std::size_t{0}, rows.size()),
                                       [&](std::size_t row) { return rows[row] < number; });
}

}  // namespace

void GradientStore::save_scores(store::Writer& shard) const {
  const std::size_t width = scores_each_;
  shard.add_table("score_index", 3, store::Element::uint64);
  shard.add_table("score_rows", 1, store::Element::uint64);
  shard.add_table("scores", width, store::Element::float64);
  shard.keep_uncompressed("scores");
  const std::size_t most = values_in_a_slice / width + 1;
  for (std::size_t first = 0; first < row_numbers_.size(); first += most) {
    std::vector<std::uint64_t> numbers(std::min(most, row_numbers_.size() - first));
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = row_numbers_[first + i];
    shard.append("score_index",
                 std::array<std::uint64_t, 3>{numbers.front(), numbers.back(), numbers.size()});
    shard.append("score_rows", numbers);
    shard.append_reals(
        "scores", device_.download(scores_.view().slice(first * width, numbers.size() * width)));
  }
}

void GradientStore::load_scores(std::span<const store::Location> shards) const {
  const std::size_t width = scores_each_;
  std::size_t found = 0;
  for (const store::Location& path : shards) {
    const store::Reader shard(path, shard_format);
    store::expect(shard.shape("score_index").columns == 3 &&
                  shard.shape("score_rows").columns == 1 && shard.shape("scores").columns == width);
    const auto index = shard.rows("score_index", 0, shard.shape("score_index").rows);
    for (std::uint64_t at = 0, first = 0; at < index.size(); first += index[at + 2], at += 3) {
      const std::size_t begin = place_of(row_numbers_, index[at]);
      const std::size_t end = place_of(row_numbers_, index[at + 1] + 1);
      if (begin >= end) continue;
      const std::vector<std::uint64_t> numbers = shard.rows("score_rows", first, index[at + 2]);
      const std::vector<double> stored = shard.reals("scores", first, index[at + 2]);
      const View<double> part = scores_.view().slice(begin * width, (end - begin) * width);
      std::vector<double> own = device_.download(part);
      for (std::size_t i = 0, row = begin; i < numbers.size(); ++i) {
        while (row < end && row_numbers_[row] < numbers[i]) ++row;
        if (row == end || row_numbers_[row] != numbers[i]) continue;
        std::copy_n(&stored[i * width], width, &own[(row - begin) * width]);
        ++found;
      }
      device_.copy(part, host_view(own));
    }
  }
  if (found != row_numbers_.size()) throw rows_changed();
}

}  // namespace tessera::tree
