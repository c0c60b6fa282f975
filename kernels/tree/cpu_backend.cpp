// Threads share the rows to route them, and then the nodes and their rows or features to count
// them.
#include <algorithm>
#include <utility>

#include "core/parallel.hpp"
#include "kernels/tree/cpu.hpp"
#include "kernels/tree/cpu_count.hpp"
#include "kernels/tree/cpu_route.hpp"

namespace tessera::kernels::tree {
namespace {

constexpr std::size_t worth_threads = 1 << 14;  // cells
// Threads that share a node's rows each have a histogram of their own, up to this size.
constexpr std::size_t max_private_cells = 1 << 17;

class CpuBackend final : public BackendOf<CpuBackend> {
 public:
  explicit CpuBackend(Device device) : device_(std::move(device)) {}

  void bin(View<const float> values, int width, const float* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }
  void bin(View<const double> values, int width, const double* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }
  void bin(View<const std::uint8_t> values, int width, const float* edges,
           std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }

  void count(const Rows& rows, const Route* routes, int slots,
             const Histograms& histograms) override {
    count_sorted(rows, sort_rows(rows, routes, slots, histograms.features), slots, histograms);
  }

  void count_sorted(const Rows& rows, const Sorted& sorted, int slots,
                    const Histograms& histograms) override {
    const std::size_t size = histograms.slot_size();
    const std::size_t all = sorted.starts[slots] - sorted.starts[0];
    const std::size_t each_row = cells_in_a_row(rows, histograms);
    const int threads = threads_for(all * each_row + slots * size);
    const bool shares_rows = size <= max_private_cells * (rows.bins != nullptr ? 1 : 8);
    std::vector<CountTask> tasks;
    std::vector<int> shared;  // the slot of each private histogram
    Sum* privates =
        shares_rows && threads > 1 ? room_in(privates_, device_, 2 * size * threads).data : nullptr;
    for (int slot = 0; slot < slots; ++slot) {
      const int from = sorted.starts[slot], to = sorted.starts[slot + 1];
      const std::size_t count = to - from, places = histograms.place_count;
      const std::size_t parts =
          threads == 1 ? 1
          : shares_rows
              ? std::min(2 * count * threads / (all + 1), count * each_row / size / 2) + 1
              : std::min(places,
                         std::max<std::size_t>(count * threads / (all + 1), threads / slots) + 1);
      const auto cut = [&](std::size_t whole, std::size_t part) {
        return static_cast<int>(whole * part / parts);
      };
      for (std::size_t part = 0; part < parts; ++part) {
        CountTask& task = tasks.emplace_back(
            CountTask{slot, from, to, 0, histograms.place_count, histograms.at(slot, 0)});
        if (!shares_rows) {
          task.first = cut(places, part);
          task.end = cut(places, part + 1);
          continue;
        }
        task.from = from + cut(count, part);
        task.to = from + cut(count, part + 1);
        if (part == 0) continue;
        task.cells = privates + shared.size() * size;
        shared.push_back(slot);
      }
    }
    if (slots < 1024)
      std::ranges::stable_sort(tasks, {},
                               [](const CountTask& task) { return task.from - task.to; });
    const std::size_t run = tasks.size() / 1024 + 1;
    parallel_for(threads, (tasks.size() + run - 1) / run, [&](std::size_t part) {
      for (std::size_t i = part * run; i < std::min(tasks.size(), (part + 1) * run); ++i) {
        const CountTask& task = tasks[i];
        if (histograms.is_blank || task.cells != histograms.at(task.slot, 0))
          std::fill(
              task.cells + histograms.first_cell(task.first),
              task.cells +
                  (task.end < histograms.place_count ? histograms.first_cell(task.end) : size),
              0);
        count_places(rows, sorted, histograms, task);
      }
    });
    const std::size_t adders = threads_for(shared.size() * size);
    parallel_for(threads, shared.empty() ? 0 : adders, [&](std::size_t part) {
      for (std::size_t i = 0; i < shared.size(); ++i) {
        Sum* to = histograms.at(shared[i], 0);
        const Sum* from = privates_.data() + i * size;
        const std::size_t end = size * (part + 1) / adders;
#pragma omp simd
        for (std::size_t at = size * part / adders; at < end; ++at) to[at] += from[at];
      }
    });
  }

  // A sibling is searched right after the slot that it is found from, while that is in the cache.
  void search(const Search& search) override {
    const std::size_t places = search.end_place - search.first_place;
    std::vector<int> derived(search.counted, -1);
    for (int slot = search.counted; slot < search.slots; ++slot)
      derived[search.siblings[slot - search.counted].sibling] = slot;
    const int threads = threads_for(4 * search.slots * search.histograms.slot_size());
    const std::size_t runs = std::min<std::size_t>(places, 4 * threads / search.counted + 1);
    in_runs(threads, search.counted * runs, [&](std::size_t number) {
      const auto slot = static_cast<int>(number / runs);
      const auto cut = [&](std::size_t run) {
        return search.first_place + static_cast<int>(places * run / runs);
      };
      search_places(search, slot, derived[slot], cut(number % runs), cut(number % runs + 1));
    });
    in_runs(threads_for(search.slots * (places + 200)), search.slots,
            [&](std::size_t slot) { pick_split(OneLane{}, search, slot); });
  }

  // If the nodes are few, threads share each one's places too.
  void search_rows(const Rows& rows, const Route* routes, const Search& search) override {
    const Histograms& all = search.histograms;
    const Sorted sorted = sort_rows(rows, routes, search.slots, all.features);
    const int threads = threads_for(8 * cells_in_a_row(rows, all) * sorted.starts[search.slots]);
    const std::size_t width = all.sums.width(), places = all.place_count;
    const std::size_t most = rows.bins != nullptr ? 4 * threads : threads;
    const std::size_t parts =
        threads == 1 ? 1 : std::clamp<std::size_t>(most / search.slots, 1, places);
    std::vector<Split> splits(parts == 1 ? 0 : search.slots * parts);
    std::vector<Sum> lefts(splits.size() * width);
    in_runs(threads, search.slots * parts, [&](std::size_t i) {
      const auto cut = [&](std::size_t part) { return static_cast<int>(places * part / parts); };
      (parts == 1 ? search.splits[i] : splits[i]) =
          search_slot(rows, sorted, search, static_cast<int>(i / parts), cut(i % parts),
                      cut(i % parts + 1), (parts == 1 ? search.lefts : lefts.data()) + i * width);
    });
    for (std::size_t i = 0; i < splits.size(); ++i) {
      if (i % parts > 0 && splits[i].gain <= search.splits[i / parts].gain) continue;
      search.splits[i / parts] = splits[i];
      std::copy_n(&lefts[i * width], width, search.lefts + i / parts * width);
    }
  }

  template <class Step>
  void each(std::size_t count, const Step& step) const {
    in_runs(device_.threads, count, step);
  }

  static void wait() {}

  // A counting sort that keeps the rows' order, with a part of them for each thread.
  Sorted sort_rows(const Rows& rows, const Route* routes, int slots,
                   const Feature* features) override {
    const std::size_t trees = rows.trees, items = trees * rows.count;
    const std::size_t parts = threads_for(4 * items);
    const auto first_of = [&](std::size_t part) {
      return static_cast<int>(rows.count * part / parts);
    };
    Counted* counted = room_in(counted_, device_, items + parts).data;
    int* order = room_in(order_, device_, items + rows_ahead).data;
    Term* terms = room_in(terms_, device_, items + rows_ahead).data;
    router_.prepare(rows, routes, features);
    std::vector<std::vector<int>> places(parts);
    std::vector<const Counted*> ends(parts * trees);
    const auto list_of = [&](std::size_t part) { return counted + first_of(part) * trees + part; };
    parallel_for(device_.threads, parts, [&](std::size_t part) {
      Counted* next = list_of(part);
      for (int tree = 0; tree < rows.trees; ends[part * trees + tree++] = next)
        next = router_.route(rows, tree, first_of(part), first_of(part + 1), next);
      places[part].resize(slots + 16);
      int* counts = places[part].data();
      if (slots == 1) counts[0] = static_cast<int>(next - list_of(part));
      for (const Counted* one = list_of(part); slots > 1 && one < next; ++one) ++counts[one->slot];
    });
    starts_.assign(slots + 1, 0);
    for (int slot = 0, at = 0; slot < slots; starts_[++slot] = at) {
      for (std::vector<int>& counts : places) counts[slot] = std::exchange(at, at + counts[slot]);
    }
    parallel_for(device_.threads, parts, [&, order, terms](std::size_t part) {
      int* next = places[part].data();
      const Counted* one = list_of(part);
      for (std::size_t tree = 0; tree < trees; ++tree) {
        const Term* from = rows.terms + tree * rows.count;
        for (const Counted* end = ends[part * trees + tree]; one < end; ++one) {
          const int at = next[one->slot]++;
          order[at] = one->row;
          terms[at] = from[one->row];
        }
      }
    });
    std::fill_n(order + starts_.back(), rows_ahead, 0);
    return {order, terms, starts_.data()};
  }

 private:
  [[nodiscard]] int threads_for(std::size_t cells) const {
    return cells < worth_threads ? 1 : device_.threads;
  }

  static std::size_t cells_in_a_row(const Rows& rows, const Histograms& histograms) {
    return rows.starts != nullptr ? rows.starts[rows.count] / rows.count + 1
                                  : histograms.place_count;
  }

  template <class Step>
  static void in_runs(int threads, std::size_t count, const Step& step) {
    const std::size_t parts =
        std::min<std::size_t>(count, threads == 1 ? 1 : (count < 4096 ? 4 : 16) * threads);
    parallel_for(threads, parts, [&](std::size_t part) {
      for (std::size_t number = count * part / parts, end = count * (part + 1) / parts;
           number < end; ++number)
        step(number);
    });
  }

  void search_places(const Search search, int slot, int derived, int first, int end) const {
    constexpr int worth_vectors = 12;  // bins
    const bool is_newtons = search.criteria.criterion == Criterion::newton;
    for (int number = first; number < end; ++number) {
      for (int own = slot; own >= 0; own = own == slot ? derived : -1) {
        Place place(search, own, number);
        if (!is_newtons || place.feature.categorical) {
          search_place(OneLane{}, search, place);
          continue;
        }
        place.width = 3;  // as it is, but the compiler now knows it
        make_cumulative(OneLane{}, search, place);
        SplitCriteria criteria = search.criteria_of(own);
        criteria.monotonicity.direction = int{place.feature.direction};
        search.candidates[place.number_in(search)] =
            place.feature.bins < worth_vectors
                ? best_in(criteria, place.column(), place.feature, 0, place.totals, 0, max_bins,
                          nullptr)
                : TESSERA_PICK_ISA(device_.isa, best_newton_threshold)(criteria, place.column(),
                                                                       place.totals);
      }
    }
  }

  template <class Cell, class T>
  void bin_all(View<const Cell> values, int width, const T* edges, std::uint8_t* bins) const {
    TESSERA_PICK_ISA(device_.isa, bin_rows<Cell>)
    (values.data, values.size / width, width, edges, bins);
  }

  Device device_;
  Router router_;
  Buffer<Counted> counted_;
  Buffer<int> order_;
  Buffer<Term> terms_;
  Buffer<Sum> privates_;
  std::vector<int> starts_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Device& device) {
  return std::make_unique<CpuBackend>(device);
}

}  // namespace tessera::kernels::tree
