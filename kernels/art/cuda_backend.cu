#include "kernels/art/backend.hpp"
#include "kernels/art/cuda_learn.cuh"

namespace tessera::kernels::art {
namespace {

constexpr int blocks_per_processor = 2;

__global__ void __launch_bounds__(gpu_block, blocks_per_processor)
    take_rows(const __grid_constant__ Work work) {
  __shared__ int guess[gpu_block];
  __shared__ bool is_outdated[gpu_block];
  __shared__ alignas(Candidate) std::byte of_warps[gpu_block / 32 * sizeof(Candidate)];
  Learner(work, guess, is_outdated, reinterpret_cast<Candidate*>(of_warps)).run();
}

class CudaBackend final : public Backend {
 public:
  Lesson learn(const Rows& rows, int limit) override {
    Work work = prepare(rows);
    work.limit = limit;
    const View<int> chosen = room_in(chosen_, device, rows.count());
    work.chosen = chosen.data;
    work.input_labels = upload(input_labels_, rows.labels);
    run(work);
    const Summary summary = device.download(summary_.view())[0];
    if (summary.learnt == work.rows) count = summary.count;
    return {device.download(chosen.slice(0, summary.learnt)), summary.changed != 0};
  }

  std::vector<Candidate> predict(const Rows& rows) override {
    if (rows.count() == 0) return {};
    Work work = prepare(rows);
    const View<Candidate> predictions = room_in(predictions_, device, rows.count());
    work.predictions = predictions.data;
    run(work);
    return device.download(predictions);
  }

 private:
  template <class T>
  const T* upload(Buffer<T>& buffer, std::span<const T> values) {
    device.copy(room_in(buffer, device, values.size()), host_view(values));
    return buffer.data();
  }

  Work prepare(const Rows& rows) {
    const std::size_t room = sizes.size();
    if (first_users_.size() < room) device.zero(room_in(first_users_, device, room));
    device.zero(room_in(summary_, device, 1));
    return {law,
            width,
            count,
            0,
            pairs.data(),
            sizes.data(),
            labels.data(),
            static_cast<int>(rows.count()),
            upload(inputs_, rows.pairs),
            upload(input_sizes_, rows.sizes),
            nullptr,
            room_in(overlaps_, device, room * gpu_block).data,
            static_cast<int>(room),
            first_users_.data(),
            room_in(versions_, device, std::size_t{gpu_block} * width).data,
            room_in(guesses_, device, 1).data,
            nullptr,
            nullptr,
            summary_.data()};
  }

  void run(Work work) const {
    void* arguments[]{&work};
    check(cudaLaunchCooperativeKernel(take_rows, blocks_per_processor * processors_of(*device.gpu),
                                      gpu_block, arguments, 0, device.gpu->stream()),
          "launching a kernel");
  }

  Buffer<Pair> inputs_, versions_;
  Buffer<int> input_sizes_, input_labels_, overlaps_, chosen_;
  Buffer<std::uint8_t> first_users_;
  Buffer<Guesses> guesses_;
  Buffer<Summary> summary_;
  Buffer<Candidate> predictions_;
};

}  // namespace

std::unique_ptr<Backend> cuda_backend() { return std::make_unique<CudaBackend>(); }

}  // namespace tessera::kernels::art
