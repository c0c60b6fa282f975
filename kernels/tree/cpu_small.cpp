// A small node's column has only the bins that its rows fall in, and stays in the cache.
#include <array>
#include <bit>
#include <vector>

#include "kernels/tree/cpu_count.hpp"

namespace tessera::kernels::tree {
namespace {

class SmallNode {
 public:
  SmallNode(const Rows& rows, const Sorted& sorted, const Search& search, int slot)
      : rows_(rows),
        sums_(search.criteria.sums),
        features_(search.histograms.features),
        order_(sorted.rows + sorted.starts[slot]),
        terms_(sorted.terms + sorted.starts[slot]),
        bins_(sorted.starts[slot + 1] - sorted.starts[slot]) {}

  // Cumulative, with all the feature's bins or without the empty ones.
  Column column_of(int number, bool whole) {
    const Feature feature = features_[number];
    std::array<std::uint64_t, 4> used{};
    for (std::size_t i = 0; i < bins_.size(); ++i) {
      bins_[i] = rows_.bins != nullptr
                     ? rows_.bins[std::size_t{1} * order_[i] * rows_.width + number]
                     : sparse_bin(rows_, order_[i], feature);
      used[bins_[i] / 64] |= std::uint64_t{1} << bins_[i] % 64;
    }
    used[feature.bins / 64] |= std::uint64_t{1} << feature.bins % 64;
    int count = 0;
    for (int word = 0; word < 4; ++word) {
      for (std::uint64_t bits = used[word]; bits != 0; bits &= bits - 1, ++count) {
        const int bin = originals_[count] = 64 * word + std::countr_zero(bits);
        places_[bin] = whole ? bin : count;
      }
    }
    const int bins = places_[feature.bins], width = sums_.width();
    thread_local std::vector<Sum> own;
    own.assign(std::size_t{1} * (bins + 1) * width, 0);
    Sum* cells = own.data();
    for (std::size_t i = 0; i < bins_.size(); ++i)
      sums_.each_of(terms_[i], [first = places_[bins_[i]] * width, cells](int k, Sum amount) {
        cells[first + k] += amount;
      });
    for (int i = width; i < bins * width; ++i) cells[i] += cells[i - width];
    return {cells, bins, width};
  }

  // A threshold's code in the last column, as in a whole one.
  [[nodiscard]] int original(int code) const { return 2 * originals_[code / 2] + code % 2; }

 private:
  const Rows& rows_;
  Sums sums_;
  const Feature* features_;
  const int* order_;
  const Term* terms_;
  std::vector<int> bins_;
  std::array<int, max_bins + 1> places_, originals_;
};

}  // namespace

void search_slot(const Rows& rows, const Sorted& sorted, const Search& search, int slot) {
  const Histograms& all = search.histograms;
  const std::size_t first_sum = std::size_t{1} * slot * search.criteria.sums.width();
  const Sum* totals = search.totals + first_sum;
  SmallNode node(rows, sorted, search, slot);
  Split split;
  int code = 0;
  for (int place = 0; place < all.place_count; ++place) {
    const int feature = all.pick(slot, place);
    const bool categorical = all.features[feature].categorical;
    const Candidate found =
        best_in(search.criteria, node.column_of(feature, false), all.features[feature],
                search.penalty_of(slot), totals, 0, max_bins, search.lefts + first_sum);
    if (found.gain <= split.gain) continue;
    split.gain = found.gain;
    split.feature = feature;
    code = categorical ? found.code : node.original(found.code);
  }
  if (split.feature >= 0)
    spell_out(search.criteria, node.column_of(split.feature, true),
              all.features[split.feature].categorical, code, totals, split,
              search.lefts + first_sum);
  search.splits[slot] = split;
}

}  // namespace tessera::kernels::tree
