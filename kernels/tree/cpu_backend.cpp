// Threads share the rows to route them, and then the nodes and features to count them.
#include <algorithm>
#include <utility>

#include "core/parallel.hpp"
#include "kernels/tree/cpu.hpp"
#include "kernels/tree/steps.hpp"

namespace tessera::kernels::tree {
namespace {

constexpr std::size_t worth_threads = 1 << 16;  // cells
constexpr int rows_ahead = 12;

class CpuBackend final : public BackendOf<CpuBackend> {
 public:
  static constexpr std::size_t span = 4096;

  CpuBackend(Device device, std::vector<Feature> features)
      : BackendOf(std::move(features)), device_(std::move(device)) {
    for (const Feature& feature : features_) firsts_.push_back(feature.first);
  }

  void bin(View<const float> values, int width, const float* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }
  void bin(View<const double> values, int width, const double* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }

  // A node with much of the rows is shared among threads by its features.
  void count(const Rows& rows, const Route* routes, int slots,
             const Histograms& histograms) override {
    sort(rows, routes, slots, histograms.features);
    const std::size_t width = histograms.feature_count;
    const int threads = starts_.back() * width < worth_threads ? 1 : device_.threads;
    std::vector<Task> tasks;
    for (int slot = 0; slot < slots; ++slot) {
      const std::size_t size = starts_[slot + 1] - starts_[slot];
      const std::size_t parts =
          size == 0 ? 0 : std::min(width, (size * threads - 1) / starts_.back() + 1);
      for (std::size_t part = 0; part < parts; ++part)
        tasks.push_back({slot, width * part / parts, width * (part + 1) / parts, size / parts});
    }
    std::ranges::stable_sort(tasks, std::greater(), &Task::work);
    parallel_for(threads, tasks.size(), [&](std::size_t i) {
      const Sums sums = histograms.sums;
      if (rows.bins == nullptr) return count_sparse(rows, histograms, tasks[i]);
      if (sums.only_counts())
        return count_dense(rows, histograms, tasks[i],
                           [](Sum* bin, Term term) { ++bin[term.value]; });
      count_dense(rows, histograms, tasks[i], [sums](Sum* bin, Term term) {
        sums.each_of(term, [bin](int k, Sum amount) { bin[k] += amount; });
      });
    });
  }

  template <class Step>
  void each(std::size_t count, const Step& step) const {
    const std::size_t parts = std::min<std::size_t>(count, 16 * device_.threads);
    parallel_for(device_.threads, parts, [&](std::size_t part) {
      for (std::size_t number = count * part / parts; number < count * (part + 1) / parts; ++number)
        step(number);
    });
  }

  static void wait() {}

  // A counting sort that keeps the rows' order, with a part of them for each thread.
  Sorted sort(const Rows& rows, const Route* routes, int slots, const Feature* features) {
    const std::size_t parts = rows.count < 4096 ? 1 : device_.threads;
    const auto edge = [&](std::size_t part) { return static_cast<int>(rows.count * part / parts); };
    slot_of_.resize(rows.count);
    order_.resize(rows.count + rows_ahead + parts);
    // Place 0 is for the rows that have no slot.
    std::vector places(parts, std::vector<int>(slots + 17));
    parallel_for(device_.threads, parts, [&](std::size_t part) {
      int* counts = places[part].data() + 1;
      for (int row = edge(part), end = edge(part + 1); row < end; ++row)
        ++counts[slot_of_[row] = route_row(rows, row, routes, features)];
    });
    starts_.assign(slots + 1, 0);
    for (int slot = 0, at = 0; slot < slots; starts_[++slot] = at) {
      for (std::vector<int>& counts : places)
        counts[slot + 1] = std::exchange(at, at + counts[slot + 1]);
    }
    parallel_for(device_.threads, parts, [&](std::size_t part) {
      int* next = places[part].data() + 1;
      int unused = 0;
      for (int row = edge(part), end = edge(part + 1); row < end; ++row) {
        const int slot = slot_of_[row];
        *(slot >= 0 ? order_.data() + next[slot] : &unused) = row;
        next[slot] += slot >= 0 ? 1 : 0;
      }
    });
    std::fill_n(&order_[starts_.back()], rows_ahead, 0);
    return {order_.data(), starts_.data()};
  }

 private:
  struct Task {
    int slot;
    std::size_t first, end, work;
  };

  template <class T>
  void bin_all(View<const T> values, int width, const T* edges, std::uint8_t* bins) const {
    const std::size_t rows = values.size / width;
    const std::size_t step = (worth_threads / 2 / width + 64) / 64 * 64;
    parallel_for(device_.threads, (rows + step - 1) / step, [&](std::size_t part) {
      const std::size_t first = part * step;
      TESSERA_PICK_ISA(device_.isa, bin_rows<T>)
      (values.data + first * width, std::min(step, rows - first), width, edges,
       bins + first * width);
    });
  }

  template <class Add>
  void count_dense(const Rows& rows, const Histograms& histograms, const Task& task,
                   Add add) const {
    Sum* cells = histograms.at(task.slot, 0);
    const std::size_t width = histograms.sums.width();
    const std::uint32_t* firsts = firsts_.data();
    const std::size_t first = task.first;
    const std::size_t end = task.end;
    for (const int *at = &order_[starts_[task.slot]], *last = &order_[starts_[task.slot + 1]];
         at < last; ++at) {
      const std::uint8_t* later = rows.bins + static_cast<std::size_t>(at[rows_ahead]) * rows.width;
      __builtin_prefetch(later + first);
      __builtin_prefetch(later + end - 1);
      __builtin_prefetch(rows.terms + at[rows_ahead]);
      const std::uint8_t* bins = rows.bins + static_cast<std::size_t>(*at) * rows.width;
      const Term term = rows.terms[*at];
#pragma GCC unroll 4
      for (std::size_t feature = first; feature < end; ++feature)
        add(cells + (firsts[feature] + bins[feature]) * width, term);
    }
  }

  void count_sparse(const Rows& rows, const Histograms& histograms, const Task& task) const {
    const std::size_t first = firsts_[task.first];
    const std::size_t end = task.end < firsts_.size() ? firsts_[task.end] : histograms.bins;
    for (int i = starts_[task.slot]; i < starts_[task.slot + 1]; ++i) {
      const int row = order_[i];
      for (std::uint32_t at = rows.starts[row]; at < rows.starts[row + 1] && rows.entries[at] < end;
           ++at) {
        Sum* bin = histograms.at(task.slot, rows.entries[at]);
        if (rows.entries[at] >= first)
          histograms.sums.each_of(rows.terms[row], [bin](int k, Sum amount) { bin[k] += amount; });
      }
    }
  }

  Device device_;
  std::vector<std::uint32_t> firsts_;
  std::vector<int> slot_of_, order_, starts_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Device& device, std::vector<Feature> features) {
  return std::make_unique<CpuBackend>(device, std::move(features));
}

}  // namespace tessera::kernels::tree
