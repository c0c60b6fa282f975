#include "kernels/art/categories.hpp"
#include "kernels/art/cuda_learn.cuh"

namespace tessera::kernels::art {
namespace {

class CudaBackend final : public Backend {
 public:
  Update learn(const Rows& rows, int limit) override {
    Work work = prepare(rows);
    work.limit = limit;
    const View<int> chosen = room_in(chosen_, device, rows.count());
    work.chosen = chosen.data;
    work.input_labels = upload_to(input_labels_, device, rows.labels);
    run(work);
    const Summary summary = device.download(summary_.view())[0];
    count = summary.count;
    return {device.download(chosen.slice(0, summary.learnt)), summary.changed != 0};
  }

  std::vector<Candidate> predict(const Rows& rows) override {
    run(prepare(rows));
    return device.download(notes_.view().slice(0, rows.count()));
  }

 private:
  Work prepare(const Rows& rows) {
    return {.parameters = parameters,
            .width = width,
            .limit = 0,
            .templates = pairs.data(),
            .sizes = sizes.data(),
            .labels = labels.data(),
            .summary = upload_to(summary_, device, std::array{Summary{count, 0, 0}}),
            .first = 0,
            .rows = static_cast<int>(rows.count()),
            .inputs = upload_to(inputs_, device, rows.pairs),
            .input_sizes = upload_to(input_sizes_, device, rows.sizes),
            .input_labels = nullptr,
            .overlaps = room_in(overlaps_, device, sizes.size() * gpu_block).data,
            .stride = static_cast<int>(sizes.size()),
            .notes = room_in(notes_, device, rows.count()).data,
            .chosen = nullptr};
  }

  // The count of categories stays on the GPU, so the host only queues.
  void run(Work work) const {
    const Gpu& gpu = *device.gpu;
    const long long resident = 2 * processors_of(gpu);
    for (const int all = work.rows; work.first < all; work.first += gpu_block) {
      work.rows = std::min(gpu_block, all - work.first);
      launch(gpu, {256 * resident, 256}, score_rows, work);
      launch(gpu, {1024LL * work.rows, 1024}, note_bests, work);
      if (work.chosen != nullptr)
        launch(gpu, {learning_threads, learning_threads}, take_rows, work);
    }
  }

  Buffer<Pair> inputs_;
  Buffer<int> input_sizes_, input_labels_, overlaps_, chosen_;
  Buffer<Summary> summary_;
  Buffer<Candidate> notes_;
};

}  // namespace

std::unique_ptr<Backend> cuda_backend() { return std::make_unique<CudaBackend>(); }

}  // namespace tessera::kernels::art
