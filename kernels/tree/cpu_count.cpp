#include "kernels/tree/cpu_count.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace tessera::kernels::tree {
namespace {

// Small moments are added as one word: the rows, the weight and the value, from the lowest bit up.
constexpr int packed_rows = 4096, weight_shift = 13, value_shift = 37;
constexpr int min_packed_rows = 256;
constexpr int tile = 16;  // places, whose words fit in the first cache

struct Run {
  const std::uint8_t* bins;
  std::size_t width;
  const int* rows;
  const Term* terms;
  int count;

  [[nodiscard]] const std::uint8_t* row(int i) const { return bins + rows[i] * width; }
};

template <int Places>
void add_packed(Run run, const int* picks, int lowest, int highest, Sum* __restrict__ words) {
  std::array<std::size_t, Places> columns{};
  std::copy_n(picks, Places, columns.begin());
  for (int i = 0; i < run.count; ++i) {
    __builtin_prefetch(run.row(i + rows_ahead) + lowest);
    __builtin_prefetch(run.row(i + rows_ahead) + highest);
    const std::uint8_t* bins = run.row(i);
    const Sum word = 1 + (Sum{run.terms[i].weight} << weight_shift) +
                     run.terms[i].value * (Sum{1} << value_shift);
    TESSERA_UNROLL
    for (int k = 0; k < Places; ++k) words[256 * k + bins[columns[k]]] += word;
  }
}

void count_packed(const Run& all, const Histograms& histograms, const CountTask& task) {
  const int slot = task.slot, first = task.first, end = task.end;
  static constexpr auto adders = []<int... Less>(std::integer_sequence<int, Less...>) {
    return std::array{add_packed<Less + 1>...};
  }(std::make_integer_sequence<int, tile>());
  std::array<Sum, std::size_t{256} * tile> words{};
  const int tiles = (end - first + tile - 1) / tile;
  const auto start_of = [&](std::int64_t part) {
    return first + static_cast<int>((end - first) * part / tiles);
  };
  for (int done = 0; done < all.count; done += packed_rows) {
    const Run run{all.bins, all.width, all.rows + done, all.terms + done,
                  std::min(packed_rows, all.count - done)};
    for (int part = 0; part < tiles; ++part) {
      const int from = start_of(part);
      const int size = start_of(part + 1) - from;
      std::array<int, tile> picks{};
      for (int k = 0; k < size; ++k) picks[k] = histograms.pick(slot, from + k);
      // A short row is fetched whole, for the later tiles too.
      const bool is_short = all.width <= 64;
      adders[size - 1](run, picks.data(), is_short ? 0 : picks[0],
                       is_short ? static_cast<int>(all.width) - 1 : picks[size - 1], words.data());
      for (int k = 0; k < size; ++k) {
        Sum* cell = task.cells + histograms.first_cell(from + k);
        for (int bin = 0, last = histograms.features[picks[k]].bins; bin <= last;
             ++bin, cell += 3) {
          const Sum word = std::exchange(words[256 * k + bin], 0);
          cell[0] += word >> weight_shift & ((1 << (value_shift - weight_shift)) - 1);
          cell[1] += word >> value_shift;
          cell[2] += word & ((1 << weight_shift) - 1);
        }
      }
    }
  }
}

template <class Pick, class Add>
void count_dense(Run run, const Histograms& histograms, const CountTask& task, Pick pick, Add add) {
  Sum* cells = task.cells;
  const int first = task.first, end = task.end;
  const std::size_t width = histograms.sums.width();
  const Feature* places = histograms.places;
  for (int i = 0; i < run.count; ++i) {
    __builtin_prefetch(run.row(i + rows_ahead) + pick(first));
    __builtin_prefetch(run.row(i + rows_ahead) + pick(end - 1));
    const std::uint8_t* bins = run.row(i);
    const Term term = run.terms[i];
#pragma GCC unroll 4
    for (int place = first; place < end; ++place)
      add(cells + (places[place].first + bins[pick(place)]) * width, term);
  }
}

// The search fills in the bins of 0.
template <class Add>
void count_sparse(const Rows& rows, const Run& run, const Histograms& histograms,
                  const CountTask& task, Add add) {
  const PlacesOfFeatures places(histograms, task.slot, task.first, task.end, rows.width);
  const std::size_t width = histograms.sums.width();
  for (int i = 0; i < run.count; ++i) {
    const int row = run.rows[i];
    __builtin_prefetch(rows.entries + rows.starts[run.rows[i + rows_ahead]]);
    for (std::uint32_t at = rows.starts[row], end = rows.starts[row + 1]; at < end; ++at) {
      if (const int place = places.of(feature_in(rows.entries[at])); place >= 0)
        add(task.cells + (histograms.places[place].first + bin_in(rows.entries[at])) * width,
            run.terms[i]);
    }
  }
}

// All are -1 between uses.
thread_local std::vector<int> drawn_places;

}  // namespace

PlacesOfFeatures::PlacesOfFeatures(const Histograms& histograms, int slot, int first, int end,
                                   int features)
    : histograms_(histograms),
      slot_(slot),
      first_(first),
      end_(end),
      places_(histograms.feature_places) {
  if (places_ != nullptr) return;
  drawn_places.resize(std::max<std::size_t>(drawn_places.size(), features), -1);
  for (int place = first; place < end; ++place) drawn_places[histograms.pick(slot, place)] = place;
  places_ = drawn_places.data();
}

PlacesOfFeatures::~PlacesOfFeatures() {
  for (int place = first_; histograms_.feature_places == nullptr && place < end_; ++place)
    drawn_places[histograms_.pick(slot_, place)] = -1;
}

void count_places(const Rows& rows, const Sorted& sorted, const Histograms& histograms,
                  const CountTask& task) {
  const Run run{rows.bins, static_cast<std::size_t>(rows.width), sorted.rows + task.from,
                sorted.terms + task.from, task.to - task.from};
  const Sums sums = histograms.sums;
  const auto itself = [](int place) { return place; };
  const auto add = [sums](Sum* bin, Term term) {
    sums.each_of(term, [bin](int k, Sum amount) { bin[k] += amount; });
  };
  if (rows.bins == nullptr) {
    count_sparse(rows, run, histograms, task, add);
  } else if (sums.small && sums.classes == 0 && run.count >= min_packed_rows) {
    count_packed(run, histograms, task);
  } else if (histograms.picks != nullptr) {
    const int* picks = histograms.picks + std::size_t{1} * task.slot * histograms.pick_stride;
    count_dense(
        run, histograms, task, [picks](int place) { return picks[place]; }, add);
  } else if (sums.only_counts()) {
    count_dense(run, histograms, task, itself, [](Sum* bin, Term term) { ++bin[term.value]; });
  } else {
    count_dense(run, histograms, task, itself, add);
  }
}

}  // namespace tessera::kernels::tree
