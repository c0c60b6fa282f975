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
void add_column(std::string_view terms, const char* bins, int count, kernel::Sums sums,
                Sum* cells) {
  const std::size_t width = sums.width();
  for (int i = 0; i < count; ++i) {
    Term term{};
    std::memcpy(&term, &terms[i * sizeof term], sizeof term);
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

struct HistogramExchange::Record {
  int rows;
  ItemRange places;
  std::string_view bytes;
};

HistogramExchange::HistogramExchange(Cluster& cluster, int threads,
                                     const kernel::Histograms& layout)
    : cluster_(cluster),
      threads_(threads),
      layout_(layout),
      stages_(relay_stages(
          cluster.hosts(), cluster.rank(),
          std::bind_front(first_place_of, std::span(layout.places, layout.place_count)))),
      own_places_(layout.place_count) {
  const ItemRange own = stages_.back().held;
  for (int place = own.first; place < own.end; ++place) {
    own_places_[place] = layout.places[place];
    own_places_[place].first -= layout.places[own.first].first;
  }
}

kernel::Histograms HistogramExchange::own_layout() const {
  kernel::Histograms own = layout_;
  own.places = own_places_.data();
  own.bins = cell_count(stages_.back().held) / own.sums.width();
  return own;
}

std::size_t HistogramExchange::first_cell(int place) const {
  return (place < layout_.place_count ? layout_.places[place].first : layout_.bins) *
         layout_.sums.width();
}

std::size_t HistogramExchange::cell_count(ItemRange places) const {
  return first_cell(places.end) - first_cell(places.first);
}

bool HistogramExchange::has_narrow_terms() const {
  const kernel::Sums sums = layout_.sums;
  return (sums.only_counts() || sums.small) && sums.classes <= INT16_MAX;
}

// Fewer rows than this take fewer bytes than their packed bins would.
int HistogramExchange::min_counted_rows() const {
  constexpr std::size_t usual_bin_bytes = 6;
  const kernel::Sums sums = layout_.sums;
  const std::size_t bin_bytes =
      sums.only_counts() ? std::min<std::size_t>(sums.classes, usual_bin_bytes) : usual_bin_bytes;
  const std::size_t term_bytes = has_narrow_terms() ? sizeof(NarrowTerm) : sizeof(kernel::Term);
  return static_cast<int>(layout_.bins * bin_bytes /
                          (layout_.place_count + stages_[0].targets.size() * term_bytes));
}

void HistogramExchange::begin_group(int slots) {
  counted_.assign(slots, {});
  outgoing_.resize(stages_[0].targets.size());
  for (std::string& bytes : outgoing_) bytes.clear();
}

template <class Write>
void HistogramExchange::write_slots(int threads, const Write& write) {
  std::vector others(threads - 1, std::vector<std::string>(outgoing_.size()));
  parallel_for(threads, threads, [&](std::size_t part) {
    for (auto slot = static_cast<int>(part); slot < std::ssize(counted_); slot += threads)
      write(slot, Outgoing(part == 0 ? outgoing_ : others[part - 1]));
  });
  for (const std::vector<std::string>& part : others) {
    for (std::size_t target = 0; target < part.size(); ++target) outgoing_[target] += part[target];
  }
}

// The rows that wait to be sent never take more memory than the histogram that they spare.
void HistogramExchange::count(kernel::Backend& backend, const kernel::Rows& rows,
                              const kernel::Route* routes, std::size_t chunks) {
  const auto slots = static_cast<int>(counted_.size());
  const int min_rows =
      std::max(rows.bins == nullptr ? 0 : static_cast<int>(min_counted_rows() / chunks), 1);
  const kernel::Sorted sorted = backend.sort_rows(rows, routes, slots, layout_.features);
  const auto rows_of = [&](int slot) { return sorted.starts[slot + 1] - sorted.starts[slot]; };
  std::size_t moved = 0;
  for (int slot = 0; slot < slots; ++slot) moved += rows_of(slot) < min_rows ? rows_of(slot) : 0;
  write_slots(threads_for(moved * layout_.place_count), [&](int slot, Outgoing to) {
    if (rows_of(slot) > 0 && rows_of(slot) < min_rows) append_rows(rows, sorted, slot, to);
  });
  for (int slot = 0; slot < slots; ++slot) {
    if (rows_of(slot) < min_rows) continue;
    if (counted_[slot].empty()) {
      counted_[slot].swap(spare_);
      counted_[slot].assign(layout_.slot_size(), 0);
    }
    kernel::Histograms one = layout_;
    one.cells = counted_[slot].data();
    if (one.picks != nullptr) one.picks += std::size_t{1} * slot * one.pick_stride;
    backend.count_sorted(rows, {sorted.rows, sorted.terms, sorted.starts + slot}, 1, one);
    if (chunks == 1) flush(slot);
  }
}

void HistogramExchange::flush(int slot) {
  if (counted_[slot].empty()) return;
  parallel_for(threads_for(layout_.slot_size()), outgoing_.size(), [&](std::size_t target) {
    append_bins(stages_[0].targets[target], slot, counted_[slot].data(), 0, outgoing_[target]);
  });
  spare_ = std::exchange(counted_[slot], {});
}

void HistogramExchange::append_rows(const kernel::Rows& rows, const kernel::Sorted& sorted,
                                    int slot, Outgoing to) const {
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
        const std::uint8_t* column = rows.bins + layout_.pick(slot, place);
        const std::size_t width = rows.width;
        for (const int row : order) *next++ = static_cast<char>(column[row * width]);
      }
    });
  }
}

void HistogramExchange::append_bins(const RelayStage::Partner& target, int slot, const Sum* cells,
                                    int first, std::string& to) const {
  const std::span own(cells + cell_count({first, target.items.first}), cell_count(target.items));
  append_record(slot, 0, to, [&] { append_packed_bins(own, layout_.sums.width(), to); });
}

auto HistogramExchange::run(const RelayStage& stage) -> std::vector<std::vector<Record>> {
  incoming_.resize(stage.sources.size());
  cluster_.exchange(ranks_of(stage.targets), outgoing_, ranks_of(stage.sources), incoming_);
  for (std::string& bytes : outgoing_) bytes.clear();
  std::vector<std::vector<Record>> records(counted_.size());
  for (std::size_t source = 0; source < incoming_.size(); ++source) {
    for (std::string_view rest = incoming_[source]; !rest.empty();) {
      RecordHead head{};
      std::memcpy(&head, rest.data(), sizeof head);
      records.at(head.slot).push_back(
          {head.rows, stage.sources[source].items, rest.substr(sizeof head, head.bytes)});
      rest.remove_prefix(sizeof head + head.bytes);
    }
  }
  return records;
}

void HistogramExchange::sum(std::span<const Record> records, ItemRange places, Sum* cells) const {
  const auto cells_of = [&](int place) { return cells + cell_count({places.first, place}); };
  const auto add = has_narrow_terms() ? add_column<NarrowTerm> : add_column<kernel::Term>;
  std::fill_n(cells, cell_count(places), 0);
  for (const auto& [rows, own, bytes] : records) {
    if (rows == 0) {
      add_packed_bins(bytes, layout_.sums.width(), {cells_of(own.first), cell_count(own)});
      continue;
    }
    const char* bins = bytes.data() + bytes.size() - std::size_t{1} * rows * own.size();
    for (int place = own.first; place < own.end; ++place, bins += rows)
      add(bytes, bins, rows, layout_.sums, cells_of(place));
  }
}

void HistogramExchange::merge(Sum* cells) {
  for (int slot = 0; slot < std::ssize(counted_); ++slot) flush(slot);
  std::vector<std::vector<Record>> records = run(stages_[0]);
  for (std::size_t next = 1; next < stages_.size(); ++next) {
    const ItemRange held = stages_[next - 1].held;
    outgoing_.resize(stages_[next].targets.size());
    write_slots(threads_for(records.size() * cell_count(held)), [&](int slot, Outgoing to) {
      if (records[slot].empty()) return;
      const kernels::Buffer<Sum> relayed({}, cell_count(held));
      sum(records[slot], held, relayed.data());
      for (std::size_t target = 0; target < to.size(); ++target)
        append_bins(stages_[next].targets[target], slot, relayed.data(), held.first, to[target]);
    });
    records = run(stages_[next]);
  }
  const std::size_t slot_size = own_layout().slot_size();
  parallel_for(threads_for(records.size() * slot_size), records.size(), [&](std::size_t slot) {
    sum(records[slot], stages_.back().held, cells + slot * slot_size);
  });
}

}  // namespace tessera::tree
