#include "datasets/profile.hpp"

#include <cstring>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"
#include "datasets/sample.hpp"

namespace tessera::datasets {
namespace {

// These are for all threads together, each of which has its own lists. A column costs far less in a
// table that is too wide for `FewValues`.
constexpr std::size_t max_listed_columns = 1 << 15, max_profiled_columns = 1 << 20;
constexpr std::uint64_t exchanged_cells = 1 << 20;  // of the sample, at a time
constexpr std::size_t rows_at_once = 127;  // which stay in the first cache, and a byte can count

struct Entry {
  double value;
  std::uint64_t count;
  std::size_t column;
};

// Zeros are never counted, but found by subtraction, so that sparse rows cost only their entries.
// The label is the last column.
class Profiler {
 public:
  Profiler(const Table& table, Samples samples)
      : width_(table.schema().features.size() + 1),
        sums_(sum_kinds * width_ + 2),
        extremes_(2 * width_, -std::numeric_limits<double>::infinity()),
        is_counted_(width_, 1),

        sampled_(samples != Samples::none ? width_ : 0),
        unsampled_(samples != Samples::none && width_ - 1 <= FewValues::max_columns ? width_ - 1
                                                                                    : 0),
        samples_(samples != Samples::none),
        has_one_holder_(samples == Samples::on_one_rank),
        sample_(table.rows(), table.is_sparse() ? table.cells() : table.rows() * (width_ - 1)) {
    for (std::size_t column = 0; column + 1 < width_; ++column)
      is_counted_[column] = table.schema().features[column].kind != Column::Kind::number ? 1 : 0;
    for (std::size_t column = 0; column + 1 < width_; ++column) {
      if (is_counted_[column] != 0) listed_.push_back(column);
    }
  }

  // Most labels are small integers, which are tallied without a search.
  void add_labels(const std::vector<double>& labels, std::span<const std::size_t> rows) {
    const auto take = [&](double label, std::uint64_t times) {
      measure(width_ - 1, label, times);
      if (label != 0 && !std::isnan(label)) count(width_ - 1, label, times);
    };
    std::array<std::uint64_t, 64> small{};
    for (const std::size_t row : rows) {
      const double label = labels[row];
      if (label >= 0 && label < small.size() && label == static_cast<int>(label)) {
        ++small[static_cast<int>(label)];
      } else {
        take(label, 1);
      }
    }
    for (std::size_t label = 0; label < small.size(); ++label) {
      if (small[label] > 0) take(static_cast<double>(label), small[label]);
    }
  }

  // Takes at most `rows_at_once` rows.
  void add(const Batch& batch, std::span<const std::size_t> rows) {
    if (!batch.is_sparse())
      batch.with_cells([&](const auto* cells) { measure_dense(cells, rows); });
    sums_[sum_kinds * width_] += rows.size();
    // In a loop of their own, the draws overlap.
    std::array<bool, rows_at_once> are_sampled{};
    for (std::size_t i = 0; samples_ && i < rows.size(); ++i)
      are_sampled[i] = sample_.has(batch.first_row + rows[i]);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::size_t row = rows[i];
      const bool sampled = are_sampled[i];
      sums_[sum_kinds * width_ + 1] += sampled ? 1 : 0;
      const auto take = [&](std::size_t column, double value) {
        measure(column, value);
        note(column, value, sampled);
      };

      if (batch.is_sparse()) {
        batch.visit(row, take);
      } else if (sampled) {
        batch.with_cells([&](const auto* cells) { sample_dense(cells + row * (width_ - 1)); });
      } else {
        for (const std::size_t column : listed_) note(column, batch.cell(row, column), false);
      }
    }
  }

  // Follows `add` for dense rows. A column at a time, its set stays in the cache, and most are
  // soon crowded.
  template <class T>
  void list_values(const T* cells, std::span<const std::size_t> rows) {
    for (std::size_t column = 0; column < unsampled_.size(); ++column) {
      FewValues& few = unsampled_[column];
      const std::uint64_t* sums = &sums_[sum_kinds * column];
      if (is_counted_[column] != 0) continue;
      if (sums[not_bit] == 0 && sums[not_zero] > sums[absent]) few.add(1);
      for (std::size_t i = 0; sums[not_bit] > 0 && i < rows.size() && !few.is_crowded(); ++i) {
        if (const double value = cells[rows[i] * (width_ - 1) + column]; value != 0) few.add(value);
      }
    }
  }

  // The host sees only the sample.
  void add(const Batch& batch, std::span<const std::size_t> rows, FeatureProfiler& features) {
    std::vector<std::uint32_t> sampled;
    for (const std::size_t row : rows) {
      const bool is_sampled = samples_ && sample_.has(batch.first_row + row);
      if (is_sampled) sampled.push_back(row);
    }
    sums_[sum_kinds * width_] += rows.size();
    sums_[sum_kinds * width_ + 1] += sampled.size();
    const std::vector<double> cells =
        features.add(batch, std::vector<std::uint32_t>(rows.begin(), rows.end()), sampled);
    for (std::size_t at = 0; at < cells.size(); ++at) note(at % batch.width, cells[at], true);
  }

  void absorb(const std::vector<FeatureSummary>& features) {
    for (std::size_t column = 0; column < features.size(); ++column) {
      const FeatureSummary& own = features[column];
      sums_[sum_kinds * column + not_zero] += own.not_zero;
      sums_[sum_kinds * column + absent] += own.missing;
      sums_[sum_kinds * column + not_bit] += own.not_bit;
      extremes_[2 * column] = -(own.least + 0.0);
      extremes_[2 * column + 1] = own.most;
      for (std::size_t i = 0; column < unsampled_.size() && i < own.values.size(); ++i)
        unsampled_[column].add(own.values[i]);
    }
  }

  void absorb(Profiler other) {
    weights = {std::max(weights[0], other.weights[0]), std::max(weights[1], other.weights[1])};
    for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] += other.sums_[i];
    for (std::size_t i = 0; i < extremes_.size(); ++i)
      extremes_[i] = std::max(extremes_[i], other.extremes_[i]);
    for (std::size_t column = 0; column < sampled_.size(); ++column)
      std::ranges::move(other.sampled_[column], std::back_inserter(sampled_[column]));
    for (const auto& [column, counts] : other.counts_) {
      for (const auto& [value, rows] : counts) count(column, value, rows);
    }
    for (std::size_t column = 0; column < unsampled_.size(); ++column)
      unsampled_[column].add(other.unsampled_[column]);
  }

  Profile finish(const Readers& readers) {
    for (std::size_t column = 0; column < unsampled_.size(); ++column)
      sums_[sum_kinds * column + crowded] = unsampled_[column].is_crowded() ? 1 : 0;
    readers.cluster.all_reduce(host_view(weights), Reduction::max);
    readers.cluster.all_reduce(host_view(sums_), Reduction::sum);
    readers.cluster.all_reduce(host_view(extremes_), Reduction::max);
    Profile found{
        sums_[sum_kinds * width_], std::vector<ColumnProfile>(width_), {}, weights[0], -weights[1]};
    for (std::size_t first = 0, end = 0; first < width_; first = end) {
      for (std::uint64_t cells = 0; end < width_ && cells < exchanged_cells; ++end)
        cells += sums_[sum_kinds * end + sampled_not_zero] +
                 (has_few_values(end) ? FewValues::most * readers.cluster.size() : 0);
      const std::vector<Entry> entries = extract_entries(first, end);
      for (const std::string& bytes : readers.cluster.all_gather(
               {reinterpret_cast<const char*>(entries.data()), entries.size() * sizeof(Entry)})) {
        for (std::size_t at = 0; at < bytes.size(); at += sizeof(Entry)) {
          Entry entry{};
          std::memcpy(&entry, &bytes[at], sizeof entry);
          found.features[entry.column].counts.emplace_back(entry.value, entry.count);
        }
      }
      if (samples_ && readers.cluster.size() > 1) share_samples(readers.cluster, first, end);
      parallel_for(readers.threads, end - first, [&](std::size_t i) {
        ColumnProfile& column = found.features[first + i];
        complete(first + i, column);
        if (has_one_holder_ && is_counted_[first + i] == 0 &&
            sample_holder(first + i, readers.cluster) != readers.cluster.rank())
          column.counts = {};
      });
    }
    found.label = std::move(found.features.back());
    found.features.pop_back();
    return found;
  }

  std::array<double, 2> weights{0.0, -HUGE_VAL};  // the heaviest, and minus the lightest

 private:
  enum Sum : std::uint8_t {
    not_zero,
    sampled_not_zero,
    sampled_one,
    absent,
    not_bit,
    crowded,
    sum_kinds
  };

  // Without a branch, as zeros may come at random. A zero among the extremes does no harm.
  void measure(std::size_t column, double value, std::uint64_t times = 1) {
    std::uint64_t* sums = &sums_[sum_kinds * column];
    const auto is_absent = static_cast<std::uint64_t>(std::isnan(value));
    const auto is_set = static_cast<std::uint64_t>(value != 0);
    sums[not_zero] += times * is_set;
    sums[absent] += times * is_absent;
    sums[not_bit] += times * ((is_set & static_cast<std::uint64_t>(value != 1)) - is_absent);
    extremes_[2 * column] = std::max(extremes_[2 * column], -(value + 0.0));
    extremes_[2 * column + 1] = std::max(extremes_[2 * column + 1], value + 0.0);
  }

  // The same for whole rows, a vector of columns at a time. The last vector may overlap.
  template <class T>
  void measure_dense(const T* cells, std::span<const std::size_t> rows) {
    using Values [[gnu::vector_size(16)]] = T;
    constexpr std::size_t lanes = sizeof(Values) / sizeof(T);
    const std::size_t width = width_ - 1;
    for (std::size_t i = 0; width < lanes && i < rows.size() * width; ++i)
      measure(i % width, cells[rows[i / width] * width + i % width]);
    for (std::size_t column = 0; width >= lanes && column < width;) {
      const std::size_t first = std::min(column, width - lanes);
      using Limits = std::numeric_limits<T>;
      Values least = Values{} + (Limits::has_infinity ? Limits::infinity() : Limits::max());
      Values most = Limits::has_infinity ? -least : Values{};
      decltype(least < most) zeros{}, ones{}, numbers{};
      for (const std::size_t row : rows) {
        Values values;
        std::memcpy(&values, cells + row * width + first, sizeof values);
        __builtin_prefetch(cells + row * width + first + 64 / sizeof(T));
        least = values < least ? values : least;
        most = values > most ? values : most;
        zeros -= values == 0;
        ones -= values == 1;
        numbers -= values == values;  // NOLINT(misc-redundant-expression): false for NaN
      }
      for (std::size_t lane = column - first; lane < lanes; ++lane, ++column) {
        std::uint64_t* sums = &sums_[sum_kinds * column];
        sums[not_zero] += rows.size() - zeros[lane];
        sums[absent] += rows.size() - numbers[lane];
        sums[not_bit] += numbers[lane] - zeros[lane] - ones[lane];
        extremes_[2 * column] = std::max(extremes_[2 * column], -(least[lane] + 0.0));
        extremes_[2 * column + 1] = std::max(extremes_[2 * column + 1], most[lane] + 0.0);
      }
    }
  }

  // Bits come at random, so they are counted without a branch.
  template <class T>
  void sample_dense(const T* row) {
    for (std::size_t column = 0; column + 1 < width_; ++column) {
      const T value = row[column];
      if (is_counted_[column] != 0 ||
          static_cast<int>(value == 0) + static_cast<int>(value == 1) == 0) {
        note(column, value, true);
        continue;
      }
      sums_[sum_kinds * column + sampled_not_zero] += static_cast<std::uint64_t>(value);
      sums_[sum_kinds * column + sampled_one] += static_cast<std::uint64_t>(value);
    }
  }

  void note(std::size_t column, double value, bool sampled) {
    if (value == 0) return;
    sums_[sum_kinds * column + sampled_not_zero] += sampled ? 1 : 0;
    if (std::isnan(value)) return;
    if (is_counted_[column] != 0) {
      count(column, value, 1);
    } else if (sampled) {
      if (sampled_[column].empty()) sampled_[column].emplace_back();
      sampled_[column].back().push_back(value);
    } else if (column < unsampled_.size()) {
      unsampled_[column].add(value);
    }
  }

  void count(std::size_t column, double value, std::uint64_t rows) {
    auto& counts = counts_[column];
    if (counts.size() <= max_categories) counts[value] += rows;
  }

  // Whether no rank has found too many values in a column of numbers to list them all.
  [[nodiscard]] bool has_few_values(std::size_t column) const {
    return column < unsampled_.size() && sums_[sum_kinds * column + crowded] == 0;
  }

  // What this rank found in some columns.
  std::vector<Entry> extract_entries(std::size_t first, std::size_t end) {
    std::vector<Entry> entries;
    for (std::size_t column = first; column < end; ++column) {
      if (const auto counted = counts_.extract(column)) {
        for (const auto& [value, count] : counted.mapped())
          entries.push_back({value, count, column});
      }
      // A column of bits needs no sample.
      const bool has_bits = sums_[sum_kinds * column + not_bit] == 0;
      if (samples_ && has_bits) sampled_[column].clear();
      if (has_bits || !has_few_values(column)) continue;
      for (const double value : unsampled_[column].values()) entries.push_back({value, 0, column});
    }
    return entries;
  }

  // Each list travels after its column's number and its length.
  void share_samples(Cluster& cluster, std::size_t first, std::size_t end) {
    std::vector<int> holders;
    for (std::size_t column = first;
         column < end && std::ssize(holders) < (has_one_holder_ ? cluster.size() : 1); ++column)
      holders.push_back(sample_holder(column, cluster));
    std::vector<std::string> own(holders.size()), all;
    for (std::size_t column = first; column < end; ++column) {
      const auto put = [&to = own[(column - first) % own.size()]](std::span<const double> values) {
        to.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
      };
      for (const std::vector<double>& list : std::exchange(sampled_[column], {})) {
        put(std::array{static_cast<double>(column), static_cast<double>(list.size())});
        put(list);
      }
    }
    if (has_one_holder_) {
      std::vector<int> sources(std::ranges::count(holders, cluster.rank()) * cluster.size());
      std::iota(sources.begin(), sources.end(), 0);
      all.resize(sources.size());
      cluster.exchange(holders, own, sources, all);
    } else {
      all = cluster.all_gather(own[0]);
    }
    for (const std::string& bytes : all) {
      for (const char* at = bytes.data(); at < bytes.data() + bytes.size();) {
        const auto take = [&](std::span<double> to) {
          std::memcpy(to.data(), std::exchange(at, at + to.size_bytes()), to.size_bytes());
        };
        std::array<double, 2> head{};
        take(head);
        take(sampled_[static_cast<std::size_t>(head[0])].emplace_back(
            static_cast<std::size_t>(head[1])));
      }
    }
  }

  void complete(std::size_t number, ColumnProfile& column) {
    const std::uint64_t* sums = &sums_[sum_kinds * number];
    const std::uint64_t* rows = &sums_[sum_kinds * width_];
    column.missing = sums[absent];
    column.not_zero = sums[not_zero];
    column.only_bits = sums[not_bit] == 0;
    column.least = -extremes_[2 * number];
    column.most = extremes_[2 * number + 1];
    if (sums[not_zero] < rows[0]) {
      column.least = std::min(column.least, 0.0);
      column.most = std::max(column.most, 0.0);
    }
    const std::uint64_t zeros =
        is_counted_[number] != 0 ? rows[0] - sums[not_zero] : rows[1] - sums[sampled_not_zero];
    auto& counts = column.counts;
    if (zeros > 0 || (number < unsampled_.size() && sums[not_zero] < rows[0]))
      counts.emplace_back(0, zeros);
    if (!column.only_bits && sums[sampled_one] > 0) counts.emplace_back(1, sums[sampled_one]);
    std::ranges::sort(counts);
    if (samples_ && !sampled_[number].empty()) {
      const auto listed =
          std::exchange(counts, count_values(std::exchange(sampled_[number], {}), counts.size()));
      const auto middle = counts.insert(counts.end(), listed.begin(), listed.end());
      std::inplace_merge(counts.begin(), middle, counts.end());
    }
    std::size_t kept = 0;
    for (const auto& entry : counts) {
      if (kept > 0 && counts[kept - 1].first == entry.first) {
        counts[kept - 1].second += entry.second;
      } else {
        counts[kept++] = entry;
      }
    }
    counts.resize(kept);
    if (kept > FewValues::most || sums[crowded] > 0)
      std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
    if (counts.capacity() > 2 * counts.size()) counts.shrink_to_fit();
  }

  std::size_t width_;
  std::vector<std::uint64_t> sums_;  // for each column; then the rows, and those sampled
  std::vector<double> extremes_;     // for each column, minus the least and the most
  std::vector<std::uint8_t> is_counted_;
  std::vector<std::vector<std::vector<double>>> sampled_;  // a column has a list from each thread
  std::map<std::size_t, std::map<double, std::uint64_t>> counts_;
  std::vector<FewValues> unsampled_;
  std::vector<std::size_t> listed_;  // the features that are counted
  bool samples_, has_one_holder_;
  Sample sample_;
};

}  // namespace

Profile profile(const Readers& readers, const Table& table, const Partition& partition,
                Samples samples, Unlabelled unlabelled, FeatureProfiler* on_gpu) {
  const std::size_t width = table.schema().features.size();
  const std::size_t most =
      width <= FewValues::max_columns ? max_listed_columns : max_profiled_columns;
  const std::size_t workers = std::clamp<std::size_t>(
      std::min(most / (width + 1), table.max_own_batches()), 1, readers.threads);
  std::vector profilers(workers, Profiler(table, samples));
  const auto take = [&](const Batch& batch, int worker) {
    Profiler& profiler = profilers[worker];
    std::array extremes = profiler.weights;
    std::vector<std::size_t> rows;
    rows.reserve(batch.rows);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const bool labelled = batch.labels.empty() || !std::isnan(batch.labels[row]);
      if ((!labelled && unlabelled == Unlabelled::left_out) ||
          partition(batch.first_row + row) != Part::training)
        continue;
      if (!batch.labels.empty() && std::isinf(batch.labels[row]))
        throw InputError(table.where(batch.places[row]) + ": the label is infinite");
      const double weight = batch.weights.empty() ? 1 : batch.weights[row];
      if (!(weight >= 0 && std::isfinite(weight)))
        throw InputError(table.where(batch.places[row]) +
                         ": a weight must be a finite number, 0 or more");
      if (weight == 0) continue;
      extremes = {std::max(extremes[0], weight), std::max(extremes[1], -weight)};
      rows.push_back(row);
    }
    if (!batch.labels.empty()) profiler.add_labels(batch.labels, rows);
    if (batch.is_on_gpu) profiler.add(batch, rows, *on_gpu);
    for (std::size_t first = 0; !batch.is_on_gpu && first < rows.size(); first += rows_at_once)
      profiler.add(batch,
                   std::span(rows).subspan(first, std::min(rows_at_once, rows.size() - first)));
    if (!batch.is_sparse() && !batch.is_on_gpu)
      batch.with_cells([&](const auto* cells) { profiler.list_values(cells, rows); });
    profiler.weights = extremes;
  };
  table.read_own_together(static_cast<int>(workers), take,
                          on_gpu != nullptr ? Table::Values::on_gpu : Table::Values::borrowed);
  for (std::size_t worker = 1; worker < workers; ++worker)
    profilers[0].absorb(std::move(profilers[worker]));
  if (on_gpu != nullptr) profilers[0].absorb(on_gpu->finish());
  return profilers[0].finish(readers);
}

std::vector<double> common_values(const ColumnProfile& column, std::size_t most) {
  auto counts = column.counts;
  std::ranges::stable_sort(counts, std::greater(), &std::pair<double, std::uint64_t>::second);
  std::vector<double> values;
  for (std::size_t i = 0; i < std::min(most, counts.size()); ++i) {
    if (std::isfinite(counts[i].first)) values.push_back(counts[i].first);
  }
  std::ranges::sort(values);
  return values;
}

std::vector<double> quantile_edges(const ColumnProfile& column, std::size_t count) {
  const auto& counts = column.counts;
  std::uint64_t left = 0;
  for (const auto& entry : counts) left += entry.second;
  // A part is closed when it is nearer its share of the rest than it would be with the next value.
  std::vector<double> edges;
  std::uint64_t part = 0;
  for (std::size_t i = 0; i + 1 < counts.size() && edges.size() < count; ++i) {
    part += counts[i].second;
    const std::uint64_t parts = count + 1 - edges.size();
    if (counts.size() - i > parts && (2 * part + counts[i + 1].second) * parts < 2 * left) continue;
    edges.push_back(counts[i].first);
    left -= std::exchange(part, 0);
  }
  // The sample may have missed a rare value.
  if (edges.empty() && column.least < column.most) edges.push_back(column.least);
  for (double& edge : edges) edge = std::max(edge, std::numeric_limits<double>::lowest());
  return edges;
}

}  // namespace tessera::datasets
