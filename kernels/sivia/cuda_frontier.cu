// The frontier on a GPU. Boxes reach the host only to be stolen, saved or stored.
#include <thread>
#include "core/interrupt.hpp"
#include "core/stopwatch.hpp"
#include "kernels/sivia/cuda_kernels.cuh"

namespace tessera::kernels {
namespace cuda {
namespace {

constexpr double step_seconds = 4e-3;
constexpr int max_batches_a_step = 32;
// A thread bounds a box alone, and may take a twentieth of a second for this many operations.
constexpr double operations_a_step = 4e6;

template <class T>
class CudaFrontier final : public Frontier {
 public:
  CudaFrontier(const Device& device, FrontierPlan<T> plan, const StackSizes& sizes)
      : device_(device),
        gpu_(*device.gpu),
        plan_(std::move(plan)),
        sizes_(sizes),
        targets_(device, plan_.targets),
        gates_(device, plan_.gates),
        classifier_(make_classifier(plan_, targets_.data(), gates_.data())),
        variables_(classifier_.shape.variables),
        width_(variables_ + 1),
        region_width_(region_width(variables_, classifier_.shape.weighs)),
        codes_(device, sizes.stack * width_),
        cells_(device, rows(width_)),
        bounds_(device, rows(classifier_.shape.bound_rows())),
        scratch_(device, rows(classifier_.shape.scratch_rows)),
        transfer_(device, rows(width_)),
        tally_(device, tally_words(plan_.deepest)),
        tally_copies_(device, tally_.size() * tally_copies),
        control_(device, 1),
        halt_(device, std::vector{0}),
        stack_{codes_.data(), sizes.stack, 0} {
    device_.zero(tally_copies_.view());
    // An empty step loads the kernels, and shows at once if this GPU cannot run them.
    begin({.depth = 0});
    advance(false);
  }

  void begin(const Pass& pass) override {
    classifier_.pass = pass;
    if (pass.keeps_boxes && leaves_.size() == 0) {
      leaves_ = Buffer<Code<T>>(device_, std::size_t{1} * sizes_.leaves * (variables_ + 1));
      picked_ = {device_, std::size_t{1} * sizes_.leaves * variables_};
      picked_count_ = {device_, 1};
      taken_ = {Device{}, picked_.size()};
    }
    if (pass.keeps_regions && regions_.size() == 0) {
      regions_ = {device_, std::size_t{1} * sizes_.leaves * region_width_};
      taken_regions_ = {Device{}, regions_.size()};
    }
    stack_.bottom = 0;
    host_control_ = {};
    set_top(0);
    clear_tally();
  }

  void advance(bool /*briefly*/) override {
    const Stopwatch step;
    const bool is_slow = operations() > operations_a_step;
    Batch<T> batch{cells_.data(),           bounds_.data(), scratch_.data(),
                   &control_.data()->count, sizes_.batch,   cells_.data() + rows(variables_)};
    batch.halt = is_slow ? halt_.data() : nullptr;
    batches_a_step_ = static_cast<int>(
        std::clamp<double>(operations_a_step / (operations() + 1), 1, batches_a_step_));
    for (int k = 0; k < batches_a_step_; ++k, turn_ = 1 - turn_) {
      launch(gpu_, {sizes_.batch}, take<T>, control_.data(), turn_, stack_, classifier_.pass.fan,
             cells_.data(), sizes_.batch, variables_, classifier_.pass.depth, sizes_.leaves);
      plan_.enclosure->bound(batch);
      if (is_slow) await_bounds();
      with_classifier_size(variables_, [&](auto size) {
        launch(gpu_, {sizes_.batch, settle_block}, settle<T, decltype(size)::value>, classifier_,
               batch, control_.data(), turn_, stack_, tally_copies_.data(), leaves_.data(),
               regions_.data());
      });
    }
    constexpr int block = TallyWord::count * 32;
    launch(gpu_, {tally_words(classifier_.pass.depth) * 32LL, block}, gather_tallies,
           tally_copies_.data(), tally_.data(), classifier_.pass.depth);
    if (classifier_.shape.is_probability)
      launch(gpu_, {32, 32}, carry_tail, tally_.data(), classifier_.pass.depth);
    gpu_.copy(&host_control_, control_.data(), sizeof host_control_);
    // Batches shrink as the room for leaves runs out, and are empty once the stack is.
    if (host_control_.leaves + host_control_.regions > sizes_.leaves / 2 || pending() == 0) {
      batches_a_step_ = std::max(batches_a_step_ * 3 / 4, 1);
      return;
    }
    batches_a_step_ = step.seconds() < step_seconds
                          ? std::min(batches_a_step_ + 2, max_batches_a_step)
                          : std::max(batches_a_step_ / 2, 1);
  }

  std::size_t batch_size() const override { return sizes_.batch; }
  double operations() const override { return classifier_.shape.operations; }
  std::size_t pending() const override { return top() - stack_.bottom; }

  std::size_t appetite() const override {
    return pending() < static_cast<std::size_t>(sizes_.batch >> classifier_.pass.fan.bits)
               ? sizes_.batch
               : 0;
  }

  void push(std::span<const std::uint64_t> boxes) override {
    const int codes = static_cast<int>(boxes.size());
    device_.copy(transfer_.view(), host_view(boxes));
    launch(gpu_, {codes}, write_boxes<T>, stack_, top(), width_, codes, transfer_.data());
    set_top(top() + codes / width_);
  }

  Cells give_away() override {
    const Word count = std::min<Word>(pending() / 2, std::max(sizes_.batch / 8, 1));
    Cells boxes;
    read(stack_.bottom, count, boxes);
    stack_.bottom += count;
    return boxes;
  }

  void visit_pending(const std::function<void(Cells&)>& look) override {
    Cells boxes;
    for (Word first = stack_.bottom; first < top(); first += sizes_.batch) {
      read(first, std::min<Word>(top() - first, sizes_.batch), boxes);
      look(boxes);
    }
  }

  View<std::uint64_t> tally() override {
    return tally_.view().slice(0, tally_words(classifier_.pass.depth));
  }

  void clear_tally() override { device_.zero(tally()); }

  Leaves take_leaves() override {
    Leaves all;
    if (host_control_.leaves + host_control_.regions == 0) return all;
    all[kept_regions] = {taken_regions_.data(),
                         std::size_t{1} * host_control_.regions * region_width_};
    device_.copy(taken_regions_.view(), regions_.view().slice(0, all[kept_regions].size()));
    device_.zero(picked_count_.view());
    for (std::size_t status = 0, first = 0; status < leaf_statuses && host_control_.leaves > 0;
         first += all[status++].size()) {
      launch(gpu_, {host_control_.leaves, 1024}, pick_leaves<T>, leaves_.data(),
             host_control_.leaves, variables_, status, picked_count_.data(), picked_.data());
      all[status] = {
          taken_.data() + first,
          std::size_t{1} * device_.download(picked_count_.view())[0] * variables_ - first};
    }
    device_.copy(taken_.view(),
                 picked_.view().slice(0, std::size_t{1} * host_control_.leaves * variables_));
    host_control_.leaves = host_control_.regions = 0;
    set_top(top());
    return all;
  }

 private:
  std::size_t rows(int count) const { return std::size_t{1} * sizes_.batch * count; }
  Word top() const { return host_control_.top[turn_]; }

  void set_top(Word top) {
    host_control_.top[0] = host_control_.top[1] = top;
    gpu_.copy(control_.data(), &host_control_, sizeof host_control_);
  }

  // The batch's boxes are still on the stack, so after an interrupt only its top is put back.
  void await_bounds() {
    try {
      for (; !gpu_.idle(); std::this_thread::sleep_for(std::chrono::microseconds(200)))
        check_interrupt();
    } catch (...) {
      const int halted = 1;
      gpu_.aside()->copy(halt_.data(), &halted, sizeof halted);
      set_top(top());
      device_.zero(halt_.view());
      throw;
    }
  }

  // `count` is at most a batch.
  void read(Word first, Word count, Cells& boxes) const {
    const int codes = static_cast<int>(count) * width_;
    boxes.resize(codes);
    launch(gpu_, {codes}, read_boxes<T>, stack_, first, width_, codes, transfer_.data());
    device_.copy(host_view(boxes), transfer_.view().slice(0, codes));
  }

  Device device_;
  const Gpu& gpu_;
  FrontierPlan<T> plan_;
  StackSizes sizes_;
  Buffer<TargetInterval<T>> targets_;
  Buffer<Gate> gates_;
  ClassifierPlan<T> classifier_;
  int variables_, width_, region_width_;
  Buffer<Code<T>> codes_, cells_, leaves_;
  Buffer<T> bounds_, scratch_;
  Buffer<std::uint64_t> transfer_, tally_;
  Buffer<std::uint64_t> picked_, taken_;  // the leaves by their status, here and on the host
  Buffer<std::uint64_t> regions_, taken_regions_;
  Buffer<int> picked_count_;
  Buffer<Word> tally_copies_;
  Buffer<Control> control_;
  Buffer<int> halt_;
  Stack<T> stack_;
  Control host_control_{};
  int turn_ = 0;
  int batches_a_step_ = 2;
};

}  // namespace
}  // namespace cuda

template <class T>
std::unique_ptr<Frontier> make_cuda_frontier(const Device& device, FrontierPlan<T> plan,
                                             const StackSizes& sizes) {
  return std::make_unique<cuda::CudaFrontier<T>>(device, std::move(plan), sizes);
}

template std::unique_ptr<Frontier> make_cuda_frontier(const Device&, FrontierPlan<float>,
                                                      const StackSizes&);
template std::unique_ptr<Frontier> make_cuda_frontier(const Device&, FrontierPlan<double>,
                                                      const StackSizes&);

}  // namespace tessera::kernels
