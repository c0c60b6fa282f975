#include <algorithm>
#include <mutex>

#include "kernels/tree/cuda_sort.cuh"

namespace tessera::kernels::tree {
namespace {

constexpr std::size_t upload_bytes = 2 << 20;

struct SearchPlace {
  Search search;
  std::size_t offset;
  __device__ void operator()(Warp warp, std::size_t number) const {
    search_place(warp, search, Place::numbered(search, offset + number));
  }
};

struct PickSplit {
  Search search;
  __device__ void operator()(Warp warp, std::size_t slot) const { pick_split(warp, search, slot); }
};

template <class Step>
__global__ void for_each(std::size_t count, const __grid_constant__ Step step) {
  const std::size_t number = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (number < count) step(number);
}

template <class Cell, class T>
__global__ void bin_cells(const Cell* __restrict__ values, const std::uint32_t* rows, int count,
                          int width, const T* __restrict__ edges, std::uint8_t* bins) {
  const int cell = thread_index();
  if (cell >= count) return;
  const int column = cell % width;
  const T value =
      values[rows == nullptr ? cell : std::size_t{1} * rows[cell / width] * width + column];
  bins[cell] = bin_of(edges + std::size_t{256} * column, value);
}

template <class Step>
__global__ void for_each_warp(std::size_t count, const __grid_constant__ Step step) {
  if (Warp::number() < count) step(Warp::here(), Warp::number());
}

class CudaBackend final : public BackendOf<CudaBackend> {
 public:
  CudaBackend(const Device& device, std::vector<Feature> places)
      : device_(device), gpu_(*device.gpu), counter_(device, std::move(places)) {}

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

  void bin_listed(const float* values, std::span<const std::uint32_t> rows, int width,
                  const float* edges, std::uint8_t* bins) override {
    bin_in_place(values, rows, width, edges, bins);
  }
  void bin_listed(const double* values, std::span<const std::uint32_t> rows, int width,
                  const double* edges, std::uint8_t* bins) override {
    bin_in_place(values, rows, width, edges, bins);
  }

  void search(const Search& search) override {
    const std::size_t places = search.end_place - search.first_place;
    each_in_lanes(search.counted * places, SearchPlace{search, 0});
    each_in_lanes((search.slots - search.counted) * places,
                  SearchPlace{search, search.counted * places});
    each_in_lanes(search.slots, PickSplit{search});
  }

  void count(const Rows& rows, const Route* routes, int slots,
             const Histograms& histograms) override {
    if (histograms.is_blank)
      gpu_.zero(histograms.cells, slots * histograms.slot_size() * sizeof(Sum));
    const Sorted sorted = sort(rows, routes, slots, histograms.features);
    const long long items = 1LL * rows.trees * rows.count;
    if (rows.bins == nullptr || items < 256LL * slots) {
      const int lanes = std::min(histograms.place_count, 32);
      launch(gpu_, {lanes * items}, count_directly, rows, spots_.data(), histograms, lanes);
    } else {
      counter_.count(rows, sorted, slots, histograms);
    }
    wait();
  }

  template <class Step>
  void each(std::size_t count, const Step& step) const {
    launch(gpu_, {static_cast<long long>(count), count < 1 << 17 ? 32 : 256}, for_each<Step>, count,
           step);
  }

  template <class Step>
  void each_in_lanes(std::size_t count, const Step& step) const {
    launch(gpu_, {static_cast<long long>(Warp::size * count), 64}, for_each_warp<Step>, count,
           step);
  }

  void wait() const { check(cudaStreamSynchronize(gpu_.stream()), "growing a tree"); }

  Sorted sort_rows(const Rows& rows, const Route* routes, int slots,
                   const Feature* features) override {
    return sort(rows, routes, slots, features, true);
  }

  Sorted sort(const Rows& rows, const Route* routes, int slots, const Feature* features,
              bool keeps_order = false) {
    const int items = rows.trees * rows.count;
    if (order_.size() < static_cast<std::size_t>(items)) {
      order_ = {device_, static_cast<std::size_t>(items)};
      spots_ = {device_, order_.size()};
      terms_ = {device_, order_.size()};
    }
    if (starts_.size() <= static_cast<std::size_t>(slots))
      starts_ = {device_, 2 * (slots + std::size_t{1024})};
    gpu_.zero(starts_.data(), (slots + 1) * sizeof(int));
    launch(gpu_, {items, 1024}, route_rows, rows, routes, features, slots, starts_.data(),
           spots_.data());
    if (keeps_order) launch(gpu_, {32LL * slots, 32}, number_in_order, items, spots_.data());
    launch(gpu_, {256, 256}, sum_counts, starts_.data(), slots + 1);
    launch(gpu_, {items}, place_rows, rows, spots_.data(), starts_.data(), order_.data(),
           terms_.data());
    return {order_.data(), terms_.data(), starts_.data()};
  }

 private:
  // One thread cannot copy pageable memory as fast as the bus takes it, so each that calls this
  // sends its own rows, and bins them on its own stream.
  template <class Cell, class T>
  void bin_all(View<const Cell> values, int width, const T* edges, std::uint8_t* bins) {
    const std::shared_ptr<Gpu> aside = gpu_.aside();
    const std::size_t piece = room_bytes(width) / sizeof(Cell) / width * width;
    std::byte* room = take_room(width);
    for (std::size_t first = 0; first < values.size; first += piece) {
      const int count = static_cast<int>(std::min(piece, values.size - first));
      aside->copy(room, values.data + first, count * sizeof(Cell));
      launch(*aside, {count}, bin_cells<Cell, T>, reinterpret_cast<const Cell*>(room), nullptr,
             count, width, edges, bins + first);
    }
    give_back(room, *aside);
  }

  template <class T>
  void bin_in_place(const T* values, std::span<const std::uint32_t> rows, int width, const T* edges,
                    std::uint8_t* bins) {
    const std::shared_ptr<Gpu> aside = gpu_.aside();
    std::byte* room = take_room(width);
    aside->copy(room, rows.data(), rows.size_bytes());
    const int count = static_cast<int>(rows.size()) * width;
    launch(*aside, {count}, bin_cells<T, T>, values, reinterpret_cast<const std::uint32_t*>(room),
           count, width, edges, bins);
    give_back(room, *aside);
  }

  static std::size_t room_bytes(int width) {
    return std::max(upload_bytes, sizeof(double) * width);
  }

  void give_back(std::byte* room, const Gpu& user) {
    check(cudaStreamSynchronize(user.stream()), "binning");
    const std::lock_guard lock(mutex_);
    spare_rooms_.push_back(room);
  }

  std::byte* take_room(int width) {
    const std::size_t bytes = room_bytes(width);
    const std::lock_guard lock(mutex_);
    if (spare_rooms_.empty()) {
      std::byte* all = rooms_.emplace_back(device_, bytes * device_.threads).data();
      for (int i = 0; i < device_.threads; ++i) spare_rooms_.push_back(all + i * bytes);
    }
    std::byte* room = spare_rooms_.back();
    spare_rooms_.pop_back();
    return room;
  }

  Device device_;
  const Gpu& gpu_;
  DenseCounter counter_;
  Buffer<int> order_, starts_;
  Buffer<int2> spots_;
  Buffer<Term> terms_;
  std::mutex mutex_;
  std::vector<Buffer<std::byte>> rooms_;
  std::vector<std::byte*> spare_rooms_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(const Device& device, std::vector<Feature> places) {
  return std::make_unique<CudaBackend>(device, std::move(places));
}

}  // namespace tessera::kernels::tree
