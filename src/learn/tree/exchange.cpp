#include "learn/tree/exchange.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/parallel.hpp"
#include "learn/tree/packed_bins.hpp"

namespace tessera::tree {
namespace {

// A message is a series of records, each for one slot and the places that the two ranks share.
// Rows come as their terms, and then their bins place by place.
struct RecordHead {
  std::int32_t slot;
  std::int32_t rows;  // or 0 for packed bins
  std::uint32_t bytes;
};

struct NarrowTerm {
  std::int16_t weight, value;
};

template <class Write>
void append_record(int slot, int rows, std::string& to, const Write& write) {
  const std::size_t start = to.size();
  to.append(sizeof(RecordHead), '\0');
  write();
  const RecordHead head{slot, rows,
                        static_cast<std::uint32_t>(to.size() - start - sizeof(RecordHead))};
  std::memcpy(&to[start], &head, sizeof head);
}

template <class Term>
void append_terms(std::span<const kernel::Term> terms, std::string& to) {
  using Part = decltype(Term::weight);
  to.resize(terms.size() * sizeof(Term));
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Term term{static_cast<Part>(terms[i].weight), static_cast<Part>(terms[i].value)};
    std::memcpy(&to[i * sizeof term], &term, sizeof term);
  }
}

template <class Term>
void add_column(const char* terms, const char* bins, int count, kernel::Sums sums, Sum* cells) {
  const std::size_t width = sums.width();
  for (int i = 0; i < count; ++i) {
    Term term{};
    std::memcpy(&term, terms + i * sizeof term, sizeof term);
    Sum* bin = cells + static_cast<unsigned char>(bins[i]) * width;
    sums.each_of({term.weight, term.value}, [bin](int k, Sum amount) { bin[k] += amount; });
  }
}

std::vector<int> ranks_of(const std::vector<RelayStage::Partner>& partners) {
  std::vector<int> ranks(partners.size());
  std::ranges::transform(partners, ranks.begin(), &RelayStage::Partner::rank);
  return ranks;
}

}  // namespace

int first_place_of(std::span<const kernel::Feature> places, int part, int parts) {
  const std::size_t bins = places.back().first + places.back().bins + std::size_t{1};
  return static_cast<int>(
      std::ranges::lower_bound(places, bins * part / parts, {}, &kernel::Feature::first) -
      places.begin());
}

HistogramExchange::HistogramExchange(Cluster& cluster, int threads,
                                     const kernel::Histograms& histograms)
    : cluster_(cluster),
      threads_(threads),
      histograms_(histograms),
      stages_(relay_stages(
          cluster.hosts(), cluster.rank(),
          std::bind_front(first_place_of, std::span(histograms.places, histograms.place_count)))) {}

std::span<Sum> HistogramExchange::cells_of(int slot, ItemRange places) const {
  if (places.empty()) return {};
  const kernel::Feature last = histograms_.places[places.end - 1];
  return {histograms_.at(slot, histograms_.places[places.first].first),
          histograms_.at(slot, last.first + last.bins + std::size_t{1})};
}

bool HistogramExchange::has_narrow_terms() const {
  const kernel::Sums sums = histograms_.sums;
  return (sums.only_counts() || sums.small) && sums.classes <= INT16_MAX;
}

// Fewer rows than this take fewer bytes than their packed bins would.
int HistogramExchange::min_counted_rows() const {
  constexpr std::size_t usual_bin_bytes = 6;
  const kernel::Sums sums = histograms_.sums;
  const std::size_t bin_bytes =
      sums.only_counts() ? std::min<std::size_t>(sums.classes, usual_bin_bytes) : usual_bin_bytes;
  const std::size_t term_bytes = has_narrow_terms() ? sizeof(NarrowTerm) : sizeof(kernel::Term);
  return static_cast<int>(histograms_.bins * bin_bytes /
                          (histograms_.place_count + stages_[0].targets.size() * term_bytes));
}

void HistogramExchange::begin_group(int slots) {
  has_cells_.assign(slots, 0);
  outgoing_.resize(stages_[0].targets.size());
  for (std::string& bytes : outgoing_) bytes.clear();
}

template <class Write>
void HistogramExchange::write_slots(const RelayStage& stage, const Write& write) {
  outgoing_.resize(stage.targets.size());
  std::vector others(threads_ - 1, std::vector<std::string>(outgoing_.size()));
  parallel_for(threads_, threads_, [&](std::size_t part) {
    for (auto slot = static_cast<int>(part); slot < std::ssize(has_cells_); slot += threads_)
      write(slot, std::span(part == 0 ? outgoing_ : others[part - 1]));
  });
  for (const std::vector<std::string>& part : others) {
    for (std::size_t target = 0; target < part.size(); ++target) outgoing_[target] += part[target];
  }
}

// The rows that wait to be sent never take more memory than the cells that they spare.
void HistogramExchange::count(kernel::Backend& backend, const kernel::Rows& rows,
                              const kernel::Route* routes, std::size_t chunks) {
  const auto slots = static_cast<int>(has_cells_.size());
  const int min_rows =
      std::max(rows.bins == nullptr ? 0 : static_cast<int>(min_counted_rows() / chunks), 1);
  const kernel::Sorted sorted = backend.sort_rows(rows, routes, slots, histograms_.features);
  write_slots(stages_[0], [&](int slot, std::span<std::string> to) {
    const int count = sorted.starts[slot + 1] - sorted.starts[slot];
    if (count > 0 && count < min_rows) append_rows(rows, sorted, slot, to);
    if (count >= min_rows && std::exchange(has_cells_[slot], 1) == 0)
      std::ranges::fill(cells_of(slot, {0, histograms_.place_count}), 0);
  });
  backend.count_sorted(rows, sorted, slots, histograms_, min_rows);
}

void HistogramExchange::append_rows(const kernel::Rows& rows, const kernel::Sorted& sorted,
                                    int slot, std::span<std::string> to) const {
  const int start = sorted.starts[slot];
  const std::size_t count = sorted.starts[slot + 1] - start;
  const std::span order(sorted.rows + start, count);
  std::string terms;
  (has_narrow_terms() ? append_terms<NarrowTerm>
                      : append_terms<kernel::Term>)({sorted.terms + start, count}, terms);
  for (std::size_t target = 0; target < to.size(); ++target) {
    const ItemRange places = stages_[0].targets[target].items;
    std::string& bytes = to[target];
    append_record(slot, static_cast<int>(count), bytes, [&] {
      bytes += terms;
      bytes.append(count * places.size(), '\0');
      char* next = bytes.data() + bytes.size() - count * places.size();
      for (int place = places.first; place < places.end; ++place) {
        const std::uint8_t* column = rows.bins + histograms_.pick(slot, place);
        const std::size_t width = rows.width;
        for (const int row : order) *next++ = static_cast<char>(column[row * width]);
      }
    });
  }
}

void HistogramExchange::add_rows(std::string_view bytes, int count, int slot,
                                 ItemRange places) const {
  const char* bins = bytes.data() + bytes.size() - std::size_t{1} * count * places.size();
  for (int place = places.first; place < places.end; ++place, bins += count) {
    (has_narrow_terms()
         ? add_column<NarrowTerm>
         : add_column<kernel::Term>)(bytes.data(), bins, count, histograms_.sums,
                                     histograms_.at(slot, histograms_.places[place].first));
  }
}

void HistogramExchange::run(const RelayStage& stage, ItemRange held_before) {
  const int width = histograms_.sums.width();
  write_slots(stage, [&](int slot, std::span<std::string> to) {
    for (std::size_t target = 0; has_cells_[slot] != 0 && target < to.size(); ++target) {
      const auto [rank, places] = stage.targets[target];
      if (rank == cluster_.rank()) continue;
      append_record(slot, 0, to[target], [&, cells = cells_of(slot, places)] {
        append_packed_bins(cells, width, to[target]);
      });
    }
  });
  incoming_.resize(stage.sources.size());
  cluster_.exchange(ranks_of(stage.targets), outgoing_, ranks_of(stage.sources), incoming_);
  for (std::string& bytes : outgoing_) bytes.clear();

  struct Record {
    int rows;
    ItemRange places;
    std::string_view bytes;
  };
  std::vector<std::vector<Record>> records(has_cells_.size());
  for (std::size_t source = 0; source < incoming_.size(); ++source) {
    for (std::string_view rest = incoming_[source]; !rest.empty();) {
      RecordHead head{};
      std::memcpy(&head, rest.data(), sizeof head);
      records.at(head.slot).push_back(
          {head.rows, stage.sources[source].items, rest.substr(sizeof head, head.bytes)});
      rest.remove_prefix(sizeof head + head.bytes);
    }
  }
  const ItemRange held = stage.held;
  parallel_for(threads_, records.size(), [&](std::size_t number) {
    const auto slot = static_cast<int>(number);
    if (has_cells_[slot] == 0 && records[slot].empty() && &stage != &stages_.back()) return;
    const ItemRange kept = std::exchange(has_cells_[slot], 1) != 0 ? held_before : ItemRange{};
    std::ranges::fill(cells_of(slot, {held.first, std::min(held.end, kept.first)}), 0);
    std::ranges::fill(cells_of(slot, {std::max(held.first, kept.end), held.end}), 0);
    for (const auto& [rows, places, bytes] : records[slot]) {
      rows > 0 ? add_rows(bytes, rows, slot, places)
               : add_packed_bins(bytes, width, cells_of(slot, places));
    }
  });
}

void HistogramExchange::merge() {
  ItemRange held{0, histograms_.place_count};
  for (const RelayStage& stage : stages_) run(stage, std::exchange(held, stage.held));
}

}  // namespace tessera::tree
