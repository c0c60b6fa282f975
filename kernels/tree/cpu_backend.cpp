// Threads share the rows to route them, and then the nodes and features to count them.
#include <algorithm>
#include <utility>

#include "core/parallel.hpp"
#include "kernels/tree/cpu.hpp"
#include "kernels/tree/cpu_count.hpp"

namespace tessera::kernels::tree {
namespace {

constexpr std::size_t worth_threads = 1 << 16;  // cells
constexpr std::size_t places_worth_threads = 100;

class CpuBackend final : public BackendOf<CpuBackend> {
 public:
  explicit CpuBackend(Device device) : device_(std::move(device)) {}

  void bin(View<const float> values, int width, const float* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }
  void bin(View<const double> values, int width, const double* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }

  void count(const Rows& rows, const Route* routes, int slots,
             const Histograms& histograms) override {
    count_sorted(rows, sort(rows, routes, slots, histograms.features), slots, histograms);
  }

  Sorted sort_rows(const Rows& rows, const Route* routes, int slots,
                   const Feature* features) override {
    return sort(rows, routes, slots, features);
  }

  // A node with much of the rows is shared among threads by its features.
  void count_sorted(const Rows& rows, const Sorted& sorted, int slots,
                    const Histograms& histograms) override {
    const std::size_t all = sorted.starts[slots] - sorted.starts[0];
    const std::size_t width = histograms.place_count;
    const int threads = all * width < worth_threads ? 1 : device_.threads;
    std::vector<Task> tasks;
    for (int slot = 0; slot < slots; ++slot) {
      const std::size_t size = sorted.starts[slot + 1] - sorted.starts[slot];
      const std::size_t parts = size == 0 ? 0 : std::min(width, (size * threads - 1) / all + 1);
      for (std::size_t part = 0; part < parts; ++part)
        tasks.push_back({slot, width * part / parts, width * (part + 1) / parts, size / parts});
    }
    if (slots < 1024) std::ranges::stable_sort(tasks, std::greater(), &Task::work);
    const std::size_t run = tasks.size() / 1024 + 1;
    parallel_for(threads, (tasks.size() + run - 1) / run, [&](std::size_t part) {
      for (std::size_t i = part * run; i < std::min(tasks.size(), (part + 1) * run); ++i)
        count_places(rows, sorted, histograms, tasks[i].slot, static_cast<int>(tasks[i].first),
                     static_cast<int>(tasks[i].end));
    });
  }

  void search_rows(const Rows& rows, const Route* routes, const Search& search) override {
    const Sorted sorted = sort(rows, routes, search.slots, search.histograms.features);
    each(search.slots,
         [&](std::size_t slot) { search_slot(rows, sorted, search, static_cast<int>(slot)); });
  }

  template <class Step>
  void each_in_lanes(std::size_t count, const Step& step) const {
    const auto take = [&](std::size_t number) { step(OneLane{}, number); };
    count < places_worth_threads ? parallel_for(1, count, take) : each(count, take);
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
    const std::size_t items = std::size_t{1} * rows.trees * rows.count;
    const std::size_t parts = items < 16384 ? 1 : device_.threads;
    const auto each_item = [&](std::size_t part, const auto& take) {
      const auto first = static_cast<int>(rows.count * part / parts);
      const auto end = static_cast<int>(rows.count * (part + 1) / parts);
      for (int tree = 0, trees = rows.trees, count = rows.count; tree < trees; ++tree) {
        for (int row = first; row < end; ++row) take(tree, row, tree * count + row);
      }
    };
    slot_of_.resize(items);
    order_.resize(items + rows_ahead + 16 * parts);
    terms_.resize(order_.size());
    // Place 0 is for the rows that have no slot.
    std::vector places(parts, std::vector<int>(slots + 17));
    parallel_for(device_.threads, parts, [&](std::size_t part) {
      // Dense rows are spelt out, so that the other forms' tests are not made for each.
      if (rows.bins != nullptr && rows.nodes != nullptr) {
        return each_item(part, [routes, bins = rows.bins, width = std::size_t{1} * rows.width,
                                nodes = rows.nodes, counts = places[part].data() + 1,
                                slot_of = slot_of_.data()](int /*tree*/, int row, int item) {
          const std::uint8_t* own = bins + row * width;
          __builtin_prefetch(own + 2048);
          int node = nodes[item];
          while (node >= 0 && routes[node].feature >= 0)
            node = routes[node].left +
                   static_cast<int>(!routes[node].goes_left.has(own[routes[node].feature]));
          nodes[item] = node;
          ++counts[slot_of[item] = node < 0 ? -1 : routes[node].slot];
        });
      }
      each_item(part, [=, counts = places[part].data() + 1, slot_of = slot_of_.data()](
                          int tree, int row, int item) {
        ++counts[slot_of[item] = route_row(rows, tree, row, routes, features)];
      });
    });
    starts_.assign(slots + 1, 0);
    for (int slot = 0, at = 0; slot < slots; starts_[++slot] = at) {
      for (std::vector<int>& counts : places)
        counts[slot + 1] = std::exchange(at, at + counts[slot + 1]);
    }
    parallel_for(device_.threads, parts, [&](std::size_t part) {
      places[part][0] = static_cast<int>(items + rows_ahead + 16 * part);
      each_item(part,
                [next = places[part].data() + 1, slot_of = slot_of_.data(), order = order_.data(),
                 to = terms_.data(), from = rows.terms](int /*tree*/, int row, int item) {
                  const int slot = slot_of[item], at = next[slot];
                  next[slot] = at + (slot >= 0 ? 1 : 0);
                  order[at] = row;
                  to[at] = from[item];
                });
    });
    std::fill_n(&order_[starts_.back()], rows_ahead, 0);
    return {order_.data(), terms_.data(), starts_.data()};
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

  Device device_;
  std::vector<Term> terms_;
  std::vector<int> slot_of_, order_, starts_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Device& device) {
  return std::make_unique<CpuBackend>(device);
}

}  // namespace tessera::kernels::tree
