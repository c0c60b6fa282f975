#include "kernels/tree/cpu_count.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace tessera::kernels::tree {
namespace {

// Small sums are added as one word, of so many rows at most. Moments lie there as the rows, the
// weight and the value, from the lowest bit up; up to four classes have `count_bits` each.
constexpr int packed_rows = 4096, count_bits = 13, value_shift = 37, max_packed_classes = 4;
constexpr int min_packed_rows = 256;
constexpr int tile = 14;  // places, whose words fit in the first cache

struct Run {
  const std::uint8_t* bins;
  std::size_t width;
  const int* rows;
  const Term* terms;
  int count;

  [[nodiscard]] const std::uint8_t* row(int i) const { return bins + rows[i] * width; }
};

// Each row's bins are loaded before the row before it is added, as a load may have to wait until
// the addresses of all earlier stores are known.
template <int Places>
void add_neighbours(Run run, int first, int last_fetched, const Sum* amounts,
                    Sum* __restrict__ words) {
  std::array<std::uint64_t, (Places + 7) / 8> next{};
  std::memcpy(next.data(), run.row(0) + first, sizeof next);
  const std::uint8_t* later = run.row(1) + first;
  Sum next_amount = amounts[0];
  for (int i = 0; i < run.count; ++i) {
    const std::uint8_t* ahead = run.row(i + rows_ahead);
    __builtin_prefetch(ahead + first);
    __builtin_prefetch(ahead + last_fetched);
    const auto bins = next;
    const Sum amount = std::exchange(next_amount, amounts[i + 1]);
    std::memcpy(next.data(), later, sizeof next);
    later = run.row(i + 2) + first;
    TESSERA_UNROLL
    for (int k = 0; k < Places; ++k) words[256 * k + (bins[k / 8] >> k % 8 * 8 & 255)] += amount;
  }
}

template <int Places>
void add_picked(Run run, const int* picks, const Sum* amounts, Sum* __restrict__ words) {
  std::array<std::size_t, Places> columns{};
  std::copy_n(picks, Places, columns.begin());
  for (int i = 0; i < run.count; ++i) {
    __builtin_prefetch(run.row(i + rows_ahead) + columns.front());
    __builtin_prefetch(run.row(i + rows_ahead) + columns.back());
    const std::uint8_t* bins = run.row(i);
    const Sum amount = amounts[i];
    TESSERA_UNROLL
    for (int k = 0; k < Places; ++k) words[256 * k + bins[columns[k]]] += amount;
  }
}

// Adds a place's words to its cells, and clears them.
void unpack(Sum* __restrict__ words, int bins, int classes, Sum* __restrict__ cells) {
  constexpr Sum count_mask = (1 << count_bits) - 1;
  for (int bin = 0; classes == 0 && bin < bins; ++bin) {
    cells[3 * bin] += words[bin] >> count_bits & ((1 << (value_shift - count_bits)) - 1);
    cells[3 * bin + 1] += words[bin] >> value_shift;
    cells[3 * bin + 2] += words[bin] & count_mask;
  }
  for (int k = 0; k < classes; ++k) {
    for (int bin = 0; bin < bins; ++bin)
      cells[classes * bin + k] += words[bin] >> count_bits * k & count_mask;
  }
  std::fill_n(words, bins, 0);
}

void count_packed(const Run& all, const Histograms& histograms, const CountTask& task) {
  static constexpr auto adders = []<int... Less>(std::integer_sequence<int, Less...>) {
    return std::pair(std::array{add_neighbours<Less + 1>...}, std::array{add_picked<Less + 1>...});
  }(std::make_integer_sequence<int, tile>());
  // The words are all 0 between calls.
  thread_local std::vector<Sum> room(256 * tile + packed_rows + 1);
  Sum *const words = room.data(), *const amounts = words + std::size_t{256} * tile;
  const int classes = histograms.sums.classes, places = task.end - task.first;
  const int tiles = (places + tile - 1) / tile;
  const auto start_of = [&](std::int64_t part) {
    return task.first + static_cast<int>(places * part / tiles);
  };
  for (int done = 0; done < all.count; done += packed_rows) {
    const Run run{all.bins, all.width, all.rows + done, all.terms + done,
                  std::min(packed_rows, all.count - done)};
    for (int i = 0; i < run.count; ++i) {
      const Term term = run.terms[i];
      amounts[i] =
          classes > 0 ? Sum{1} << count_bits * term.value
                      : 1 + (Sum{term.weight} << count_bits) + term.value * (Sum{1} << value_shift);
    }
    for (int part = 0; part < tiles; ++part) {
      const int from = start_of(part), size = start_of(part + 1) - from;
      // The rest of a cache line is fetched for the later tiles.
      if (histograms.picks == nullptr) {
        adders.first[size - 1](run, from, std::min(from + 63, task.end - 1), amounts, words);
      } else {
        adders.second[size - 1](
            run, histograms.picks + std::size_t{1} * task.slot * histograms.pick_stride + from,
            amounts, words);
      }
      for (int k = 0; k < size; ++k)
        unpack(words + std::ptrdiff_t{256} * k,
               histograms.features[histograms.pick(task.slot, from + k)].bins + 1, classes,
               task.cells + histograms.first_cell(from + k));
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
  const std::size_t width = histograms.sums.width();
  const auto count = [&, cells = task.cells, starts = rows.starts,
                      entries = rows.entries](const auto& first_bin_of) {
    for (int i = 0; i < run.count; ++i) {
      const Term term = run.terms[i];
      __builtin_prefetch(entries + starts[run.rows[i + rows_ahead]]);
      for (const std::uint32_t *at = entries + starts[run.rows[i]],
                               *end = entries + starts[run.rows[i] + 1];
           at < end; ++at) {
        if (const std::int64_t first = first_bin_of(feature_in(*at)); first >= 0)
          add(cells + (first + bin_in(*at)) * width, term);
      }
    }
  };
  // Without a draw, only features that have places have entries.
  if (histograms.pick_stride == 0 && task.end - task.first == histograms.place_count)
    return count([features = histograms.features](int feature) { return features[feature].first; });
  const PlacesOfFeatures places(histograms, task.slot, task.first, task.end, rows.width);
  count([&](int feature) {
    const int place = places.of(feature);
    return place < 0 ? -1 : std::int64_t{histograms.places[place].first};
  });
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
  if (rows.bins == nullptr && sums.classes == 0) {
    count_sparse(rows, run, histograms, task, [](Sum* bin, Term term) {
      Sums{}.each_of(term, [bin](int k, Sum amount) { bin[k] += amount; });
    });
  } else if (rows.bins == nullptr) {
    count_sparse(rows, run, histograms, task, add);
  } else if (run.count >= min_packed_rows &&
             (sums.classes == 0 ? sums.small
                                : sums.only_counts() && sums.classes <= max_packed_classes)) {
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
