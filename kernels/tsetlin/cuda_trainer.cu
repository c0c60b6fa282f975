// Keeps the classes on the GPU, assigns an epoch's updates to them there, and launches training.
#include <bit>

#include "kernels/tsetlin/cuda_counts.cuh"
#include "kernels/tsetlin/cuda_train.cuh"
#include "kernels/tsetlin/cuda_updates.cuh"

namespace tessera::kernels::tsetlin {
namespace {

// A class is shared among blocks only if each then has work for this many lanes, as adding up their
// votes takes about a microsecond.
constexpr long long lanes_worth_a_block = 4096;
constexpr long long matches_worth_a_block = 512;

__global__ void draw_turns(Rule rule, Epoch epoch, Targets targets, std::uint32_t from, int count,
                           Turn* turns) {
  const int i = thread_index();
  if (i < count) turns[i] = turn_at(rule, epoch, targets, from + i);
}

// A block lists one class's updates in order, each warp from a run of turns. `used` starts at 0.
__global__ __launch_bounds__(1024) void assign_to_classes(const Turn* turns, int count,
                                                          int first_class, std::uint32_t* used,
                                                          Update* updates,
                                                          UpdateRange* update_ranges) {
  __shared__ std::uint32_t starts[32];
  const int number = first_class + blockIdx.x;
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int run = (count + 1023) / 1024 * 32;
  const auto list = [&](std::uint32_t at, bool writes) {
    for (int i = warp * run + lane; i < (warp + 1) * run; i += 32) {
      const bool teaches = i < count && turns[i].teaches(number);
      const unsigned found = __ballot_sync(whole_warp, teaches);
      if (writes && teaches)
        updates[at + __popc(found & ((1U << lane) - 1))] = turns[i].update_of(number);
      at += __popc(found);
    }
    return at;
  };
  const std::uint32_t own = list(0, false);
  if (lane == 0) starts[warp] = own;
  __syncthreads();
  std::uint32_t before = __reduce_add_sync(whole_warp, lane < warp ? starts[lane] : 0);
  if (threadIdx.x == 1023)
    update_ranges[blockIdx.x] = {atomicAdd(used, before + own), before + own};
  __syncthreads();
  list(update_ranges[blockIdx.x].first + before, true);
}

// A coalesced bank gets all updates.
__global__ void assign_to_bank(const Turn* turns, int count, int each, Update* updates,
                               UpdateRange* update_range) {
  const int i = thread_index();
  if (i == 0) *update_range = {0, static_cast<std::uint32_t>(count * each)};
  if (i < count * each) updates[i] = turns[i / each].update_of(turns[i / each].class_at(i % each));
}

enum class Method : std::uint8_t { by_columns, by_counts, by_update };

Method method_for(const Shape& shape) {
  return shape.convolves()                        ? Method::by_update
         : shape.fuzzy > 0 || shape.coalesced > 0 ? Method::by_counts
                                                  : Method::by_columns;
}

template <bool InSharedMemory>
auto kernel_for(Method method, bool usual, int group) {
  if (method == Method::by_update)
    return usual ? train_by_update<true, InSharedMemory> : train_by_update<false, InSharedMemory>;
  if (method == Method::by_counts)
    return usual ? train_by_counts<true, InSharedMemory> : train_by_counts<false, InSharedMemory>;
  if (InSharedMemory && usual && group == 32) return train_classes<true, true, 32>;
  return usual ? train_classes<true, InSharedMemory> : train_classes<false, InSharedMemory>;
}

class CudaTrainer final : public Trainer {
 public:
  CudaTrainer(const Device& device, const TrainingPlan& plan, Blocks blocks)
      : device_(device),
        gpu_(*device.gpu),
        plan_(plan),
        shape_(plan.shape),
        actions_(device, std::size_t{1} * shape_.clauses * shape_.words * plan.held.count),
        counters_(device, actions_.size() * shape_.counters),
        weights_(device, shape_.weights() * plan.held.count),
        update_ranges_(device, plan.held.count),
        posts_(device, std::size_t{64} * plan.held.count + 1) {
    const Method method = method_for(shape_);
    group_ =
        method == Method::by_counts
            ? 32
            : static_cast<int>(std::min(std::bit_ceil(static_cast<unsigned>(shape_.words)), 32U));
    // Blocks that wait for each other must all be running, so there is at most a large one for each
    // processor.
    const long long room = processors_of(gpu_) / plan.held.count;
    const long long matches = shape_.convolves() ? shape_.patches.words() : 0;
    const long long worth =
        matches > 0 ? shape_.clauses * matches / matches_worth_a_block
                    : 1LL * shape_.clauses * std::max(group_, shape_.words) / lanes_worth_a_block;
    members_ = static_cast<int>(std::max(
        std::min({blocks.per_class > 0 ? blocks.per_class : worth, room, 1LL * shape_.clauses}),
        1LL));
    share_ = (shape_.clauses + members_ - 1) / members_;
    const long long useful_threads = std::max(
        {1LL * share_ * group_, 8LL * shape_.words, matches * std::max(share_, shape_.features)});
    threads_ = static_cast<int>(std::min((useful_threads + 31) / 32 * 32, 1024LL));

    const std::size_t workspace =
        method == Method::by_update   ? update_workspace_size(shape_, share_)
        : method == Method::by_counts ? counts_workspace_size(shape_, share_)
                                      : workspace_size(shape_, share_);
    const std::size_t max_bytes =
        blocks.max_shared_bytes > 0
            ? blocks.max_shared_bytes
            : attribute(gpu_, cudaDevAttrMaxSharedMemoryPerBlockOptin) - 2048;
    const bool usual = shape_.states == 256;
    if (4 * workspace <= max_bytes) {
      shared_bytes_ = 4 * workspace;
      kernel_ = kernel_for<true>(method, usual, group_);
      if (method == Method::by_columns && blocks.per_class == 0) divide_blocks();
    } else {
      workspaces_ = {device, workspace * members_ * plan.held.count};
      kernel_ = kernel_for<false>(method, usual, group_);
    }
  }

  void load(int number, const ClassState& state) override {
    device_.copy(part(actions_, number), host_view(state.clauses.actions));
    device_.copy(part(weights_, number), host_view(state.clauses.weights));
    device_.copy(part(counters_, number), host_view(state.counters));
  }

  Clauses clauses(int number) const override {
    return {device_.download(part(actions_, number)), device_.download(part(weights_, number))};
  }

  std::vector<Word> counters(int number) const override {
    return device_.download(part(counters_, number));
  }

  void train(const EpochDraws& draws, ClassRange classes, std::uint32_t from,
             std::uint32_t to) override {
    const int count = static_cast<int>(to - from);
    room_in(turns_, device_, to - from);
    room_in(updates_, device_, plan_.rule.updates_per_row() * turns_.size());
    const Epoch epoch = draws.with_masks_at(upload_to(masks_, device_, draws.masks()));

    // The word after the posts counts the updates that have been assigned.
    device_.zero(posts_.view());
    launch(gpu_, {count}, draw_turns, plan_.rule, epoch, plan_.targets, from, count, turns_.data());
    if (const int each = plan_.rule.updates_per_row(); shape_.coalesced > 0) {
      launch(gpu_, {count * each}, assign_to_bank, turns_.data(), count, each, updates_.data(),
             update_ranges_.data());
    } else {
      launch(gpu_, {1024LL * classes.count, 1024}, assign_to_classes, turns_.data(), count,
             classes.first, reinterpret_cast<std::uint32_t*>(posts_.data() + posts_.size() - 1),
             updates_.data(), update_ranges_.data());
    }
    TrainArgs args{shape_,
                   plan_.rule,
                   epoch,
                   classes,
                   plan_.rows,
                   updates_.data(),
                   update_ranges_.data(),
                   part(actions_, classes.first).data,
                   part(counters_, classes.first).data,
                   part(weights_, classes.first).data,
                   members_,
                   share_,
                   group_,
                   posts_.data(),
                   workspaces_.data()};
    void* arguments[] = {&args};
    check(cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(shared_bytes_)),
          "asking for shared memory");
    const dim3 grid(classes.count * members_);
    check(members_ > 1
              ? cudaLaunchCooperativeKernel(kernel_, grid, threads_, arguments, shared_bytes_,
                                            gpu_.stream())
              : cudaLaunchKernel(kernel_, grid, threads_, arguments, shared_bytes_, gpu_.stream()),
          "launching training");
    check(cudaStreamSynchronize(gpu_.stream()), "training");
  }

 private:
  // With three blocks on each processor, of different classes, one works while another waits for
  // its class's votes, and a hard class is spread over more processors.
  void divide_blocks() {
    constexpr int parts = 3, threads = 320, max_members = 48;
    const int members = parts * members_, share = (shape_.clauses + members - 1) / members;
    const std::size_t bytes = 4 * workspace_size(shape_, share);
    if (members_ == 1 || members > max_members || share * group_ < threads || bytes > 40 << 10)
      return;
    int resident = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel_, threads, bytes),
          "asking for room");
    if (resident < parts) return;
    members_ = members;
    share_ = share;
    threads_ = threads;
    shared_bytes_ = bytes;
  }

  template <class T>
  View<T> part(const Buffer<T>& all, int number) const {
    const std::size_t size = all.size() / plan_.held.count;
    return all.view().slice((number - plan_.held.first) * size, size);
  }

  Device device_;
  const Gpu& gpu_;
  TrainingPlan plan_;
  Shape shape_;
  Buffer<Word> actions_, counters_;
  Buffer<std::int32_t> weights_;
  Buffer<UpdateRange> update_ranges_;
  Buffer<unsigned long long> posts_;
  Buffer<Word> masks_;
  Buffer<Turn> turns_;
  Buffer<Update> updates_;
  Buffer<std::uint32_t> workspaces_;
  int group_ = 0, members_ = 0, share_ = 0, threads_ = 0;
  std::size_t shared_bytes_ = 0;
  void (*kernel_)(TrainArgs) = nullptr;
};

}  // namespace

std::unique_ptr<Trainer> make_cuda_trainer(const Device& device, const TrainingPlan& plan,
                                           Blocks blocks) {
  return std::make_unique<CudaTrainer>(device, plan, blocks);
}

}  // namespace tessera::kernels::tsetlin
