// The search of a node's rows, without a histogram. It costs by the node's entries, and by the
// classes that it has.
#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "kernels/tree/compact_rule.hpp"
#include "kernels/tree/cpu_count.hpp"

namespace tessera::kernels::tree {
namespace {

class SmallNode {
 public:
  // Its vectors keep their room from one node to the next.
  Split search(const Rows& rows, const Sorted& sorted, const Search& search, int slot, int first,
               int end, Sum* left) {
    const Histograms& all = search.histograms;
    const int start = sorted.starts[slot];
    order_ = {sorted.rows + start, sorted.rows + sorted.starts[slot + 1]};
    take_classes(search.criteria_of(slot), search.totals + std::size_t{1} * slot * all.sums.width(),
                 sorted.terms + start);
    const bool is_sparse = rows.bins == nullptr;
    if (is_sparse) link_entries(rows, all, slot, first, end);
    const auto column_at = [&](int place) {
      const int feature = all.pick(slot, place);
      is_sparse ? take_linked(place) : take_dense(rows, feature);
      return column_of(all.features[feature], is_sparse);
    };
    Candidate best;
    int best_place = -1;
    for (int i = 0, count = is_sparse ? static_cast<int>(touched_.size()) : end - first; i < count;
         ++i) {
      const int place = is_sparse ? touched_[i] : first + i;
      // One side of any split has none of the zeros.
      if (is_sparse && lists_[place].count < criteria_.min_rows) continue;
      const Candidate found =
          best_in(criteria_, column_at(place), all.features[all.pick(slot, place)],
                  search.penalty_of(slot), totals_.data(), 0, max_bins, left_.data());
      if (found.gain < best.gain || (found.gain == best.gain && place > best_place)) continue;
      best = found;
      best_place = place;
    }
    Split split;
    if (best_place >= 0) {
      split.gain = best.gain;
      split.feature = all.pick(slot, best_place);
      spell_out_compact(criteria_, column_at(best_place), all.features[split.feature],
                        originals_.data(), best.code, totals_.data(), split, left_.data());
      std::fill_n(left, all.sums.width(), 0);
      for (std::size_t k = 0; k < sums_.size(); ++k) left[sums_[k]] = left_[k];
    }
    for (const int place : touched_) lists_[place] = {};
    touched_.clear();
    return split;
  }

 private:
  struct Cell {
    int row, bin;  // the row's place in the node
  };
  struct List {
    int last = -1, count = 0;
  };
  struct Link {
    Cell cell;
    int before;
  };

  // An absent class adds nothing to any gain. Three stay, as two are searched in another way.
  void take_classes(const SplitCriteria& criteria, const Sum* totals, const Term* terms) {
    criteria_ = criteria;
    const int classes = criteria.sums.classes;
    sums_.clear();
    totals_.clear();
    numbers_.resize(criteria.sums.width());
    auto spare = 3 - classes + std::count(totals, totals + classes, 0);
    for (int k = 0; k < criteria.sums.width(); ++k) {
      if (k < classes && totals[k] == 0 && spare-- <= 0) continue;
      numbers_[k] = static_cast<int>(sums_.size());
      sums_.push_back(k);
      totals_.push_back(totals[k]);
    }
    criteria_.sums.classes -= criteria.sums.width() - static_cast<int>(sums_.size());
    left_.resize(sums_.size());
    terms_.assign(terms, terms + order_.size());
    for (Term& term : terms_) term.value = classes > 0 ? numbers_[term.value] : term.value;
  }

  void link_entries(const Rows& rows, const Histograms& all, int slot, int first, int end) {
    lists_.resize(std::max<std::size_t>(lists_.size(), all.place_count));
    links_.clear();
    const PlacesOfFeatures places(all, slot, first, end, rows.width);
    for (int i = 0; i < std::ssize(order_); ++i) {
      for (std::uint32_t at = rows.starts[order_[i]]; at < rows.starts[order_[i] + 1]; ++at) {
        const int place = places.of(feature_in(rows.entries[at]));
        if (place < 0) continue;
        List& list = lists_[place];
        if (list.count++ == 0) touched_.push_back(place);
        links_.push_back({{i, bin_in(rows.entries[at])}, list.last});
        list.last = static_cast<int>(links_.size()) - 1;
      }
    }
  }

  void take_linked(int place) {
    cells_.clear();
    for (int at = lists_[place].last; at >= 0; at = links_[at].before)
      cells_.push_back(links_[at].cell);
  }

  void take_dense(const Rows& rows, int feature) {
    cells_.resize(order_.size());
    const std::uint8_t* column = rows.bins + feature;
    for (std::size_t i = 0, width = rows.width; i < order_.size(); ++i)
      cells_[i] = {static_cast<int>(i), column[order_[i] * width]};
  }

  // It is cumulative.
  Column column_of(Feature feature, bool lacks_zeros) {
    std::array<std::uint64_t, 4> used{};
    const auto use = [&](unsigned bin) { used[bin / 64] |= std::uint64_t{1} << bin % 64; };
    for (const Cell cell : cells_) use(cell.bin);
    use(feature.bins - 1);
    use(feature.bins);
    if (lacks_zeros) use(feature.zero);
    int count = 0;
    for (int word = 0; word < 4; ++word) {
      for (std::uint64_t bits = used[word]; bits != 0; bits &= bits - 1, ++count) {
        originals_[count] = static_cast<std::uint8_t>(64 * word + std::countr_zero(bits));
        places_[originals_[count]] = count;
      }
    }
    const Sums sums = criteria_.sums;
    const int bins = count - 1, width = sums.width();
    column_.assign(std::size_t{1} * count * width, 0);
    Sum* column = column_.data();
    for (const Cell cell : cells_)
      sums.each_of(terms_[cell.row], [bin = column + places_[cell.bin] * width](int k, Sum amount) {
        bin[k] += amount;
      });
    for (int k = 0; lacks_zeros && k < width; ++k) {
      Sum zeros = totals_[k];
      for (int bin = 0; bin < count; ++bin) zeros -= column[bin * width + k];
      column[places_[feature.zero] * width + k] += zeros;
    }
    for (int i = width; i < bins * width; ++i) column[i] += column[i - width];
    return {column, bins, width};
  }

  std::span<const int> order_;
  SplitCriteria criteria_;
  std::vector<int> sums_, numbers_;  // the sums that it keeps, and the place of each among those
  std::vector<Sum> totals_, left_, column_;
  std::vector<Term> terms_;
  std::vector<Cell> cells_;
  std::vector<List> lists_;  // of each place's entries
  std::vector<Link> links_;
  std::vector<int> touched_;
  std::array<int, max_bins + 1> places_{};
  std::array<std::uint8_t, max_bins + 1> originals_{};
};

}  // namespace

Split search_slot(const Rows& rows, const Sorted& sorted, const Search& search, int slot, int first,
                  int end, Sum* left) {
  thread_local SmallNode node;
  return node.search(rows, sorted, search, slot, first, end, left);
}

}  // namespace tessera::kernels::tree
