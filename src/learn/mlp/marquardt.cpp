// Hagan and Menhaj, "Training feedforward networks with the Marquardt algorithm", in double
// precision. An epoch sums the normal equations over all rows, and damps them until a step helps.
// Each rank sums some of the equations, with the rows in their order, so all sums are the same on
// any number of ranks.
#include <numeric>

#include "learn/mlp/optimizer.hpp"
#include "store/damage.hpp"

namespace tessera::mlp {
namespace {

constexpr int block_rows = 1024;
constexpr std::ptrdiff_t jacobian_pitch = block_rows + 8;
constexpr double first_damping = 1, min_damping = 1e-10, max_damping = 1e10;

class Marquardt final : public NetOptimizer<double> {
 public:
  explicit Marquardt(const TrainingPlan& plan)
      : NetOptimizer(plan, block_rows),
        size_(static_cast<int>(weight_count(plan.stages))),
        pitch_(kernel::padded(size_ + 1)),
        own_{size_ * context_.cluster().rank() / context_.cluster().size(),
             size_ * (context_.cluster().rank() + 1) / context_.cluster().size()},
        jacobian_(device_, std::size_t{jacobian_pitch} * pitch_),
        normal_(device_, std::size_t{1} * size_ * pitch_),
        system_(device_, normal_.size()),
        solution_(device_, std::size_t{2} * size_) {
    device_.zero(jacobian_.view());
  }

  std::optional<double> advance(int /*epoch*/) override {
    if (summed_ == 0) device_.zero(normal_.view());
    if (summed_ < rows_.count()) add_next_rows();
    if (summed_ < rows_.count()) return std::nullopt;
    if (!is_merged_) context_.all_reduce(normal_.view(), Reduction::sum);
    is_merged_ = true;
    if (!loss_before_) loss_before_ = rows_.mean_loss(net_, loss_);
    const double before = loss_before_.value_or(0);
    const std::vector<double> start = weights();
    take_step(start);
    const double loss = rows_.mean_loss(net_, loss_);
    const bool helped = loss < before;
    damping_ = helped ? std::max(damping_ / 10, min_damping) : damping_ * 10;
    if (!helped) net_.upload(start, net_.weights);
    if (!helped && !has_converged()) return std::nullopt;
    summed_ = 0;
    is_merged_ = false;
    loss_before_.reset();
    return helped ? loss : before;
  }

  [[nodiscard]] bool has_converged() const override { return damping_ > max_damping; }

  // Each step that does not help multiplies the damping by ten, at most twenty times.
  [[nodiscard]] double epoch_share() const override {
    const double summed = static_cast<double>(summed_) / static_cast<double>(rows_.count());
    return 0.9 * summed + (loss_before_ ? std::log10(damping_ / min_damping) / 220 : 0);
  }

  void fields(Archive& a) {
    a("damping", damping_).optional("summed_rows", summed_).optional("loss_before", loss_before_);
  }

  Document save(store::Writer& shard) override {
    if (context_.cluster().is_root()) keep(shard, "weights", net_.weights);
    if (summed_ > 0) keep(shard, "normal_equations", device_.download(own_equations()));
    return Document::of(*this);
  }

  void load(const Document& saved, std::span<const store::Location> shards) override {
    restore(store::Reader(shards[0], shard_format), "weights", net_.weights);
    saved.read(*this);
    store::expect(summed_ >= 0 && summed_ <= rows_.count());
    if (summed_ == 0) return loss_before_.reset();
    std::vector<double> all;
    for (const store::Location& shard : shards)
      std::ranges::copy(store::Reader(shard, shard_format).reals("normal_equations"),
                        std::back_inserter(all));
    store::expect(all.size() == normal_.size());
    device_.zero(normal_.view());
    device_.copy(own_equations(),
                 host_view(all).slice(std::size_t{1} * own_.first * pitch_, own_equations().size));
  }

 private:
  [[nodiscard]] View<double> own_equations() const {
    return normal_.view().slice(std::size_t{1} * own_.first * pitch_,
                                std::size_t{1} * (own_.end - own_.first) * pitch_);
  }

  void add_next_rows() {
    constexpr double max_blocks = 64;
    const double sharing = std::min(context_.cluster().size(), size_ / 16 + 1);
    const double cost = 2.0 * block_rows * size_ * size_ * net_.stages().back().outputs / sharing;
    const auto blocks = static_cast<std::int64_t>(std::min(step_budget() / cost, max_blocks)) + 1;
    std::vector<std::int64_t> numbers(std::min(blocks * block_rows, rows_.count() - summed_));
    std::iota(numbers.begin(), numbers.end(), summed_);
    const auto [values, labels] = rows_.fetch(numbers);
    for (std::size_t at = 0; at < numbers.size(); at += block_rows)
      add_block(values + numbers[at] * net_.stages()[0].pitch(),
                labels + numbers[at] * rows_.label_pitch(),
                static_cast<int>(std::min<std::size_t>(block_rows, numbers.size() - at)));
    summed_ += std::ssize(numbers);
  }

  // The Jacobian has a row for each weight, and then one of errors.
  void add_block(const double* rows, const double* labels, int count) {
    const std::vector<kernel::Stage>& stages = net_.stages();
    for (int output = 0; output < stages.back().outputs; ++output) {
      kernel::Finish<double> last = net_.forward(rows, count);
      last.labels = labels;
      last.label_pitch = rows_.label_pitch();
      last.deltas = net_.deltas(stages.size() - 1);
      last.output = output;
      kernel::for_each(device_, 1, count, last);
      net_.backward(count);
      double* next = jacobian_.data();
      for (std::size_t l = 0; l < stages.size(); next += stages[l++].size() * jacobian_pitch) {
        kernel::for_each(device_, static_cast<int>(stages[l].size()), count,
                         kernel::FillJacobian{{next, jacobian_pitch},
                                              net_.deltas(l),
                                              l == 0 ? rows : net_.values(l - 1).data,
                                              l == 0 ? 1 : net_.values(l - 1).stride,
                                              l == 0 ? stages[0].pitch() : 1,
                                              kernel::stride_for(stages[l].inputs)});
      }
      kernel::for_each(device_, 1, count, kernel::FillErrors{next, last});
      kernel::multiply_together<double>(device_,
                                        {.a = jacobian_.data() + own_.first * jacobian_pitch,
                                         .b = {jacobian_.data(), jacobian_pitch},
                                         .c = {own_equations().data, pitch_},
                                         .m = own_.end - own_.first,
                                         .k = count,
                                         .n = pitch_,
                                         .accumulates = true,
                                         .a_steps = {jacobian_pitch, 1, 0},
                                         .b_transposed = true});
    }
  }

  void take_step(std::vector<double> moved) {
    const kernel::Matrix<double> system{system_.data(), pitch_};
    kernel::for_each(device_, size_, size_ + 1,
                     kernel::Damp{system, {normal_.data(), pitch_}, damping_});
    for (int pivot = 0; pivot < size_; ++pivot)
      kernel::for_each(device_, size_, size_ - pivot, kernel::Eliminate{system, pivot});
    device_.copy_rows(solution_.data(), 1, system.data + size_, pitch_, 1, size_);
    device_.copy_rows(solution_.data() + size_, 1, system.data, pitch_ + 1, 1, size_);
    const std::vector<double> fractions = device_.download(solution_.view());
    for (int at = 0; at < size_; ++at) moved[at] -= fractions[at] / fractions[size_ + at];
    net_.upload(moved, net_.weights);
  }

  int size_, pitch_;
  kernel::Span own_;  // this rank's equations
  kernels::Buffer<double> jacobian_, normal_, system_, solution_;
  std::int64_t summed_ = 0;  // rows
  bool is_merged_ = false;   // Until then, the other ranks' equations are zeros here.
  std::optional<double> loss_before_;
  double damping_ = first_damping;
};

}  // namespace

std::unique_ptr<Optimizer> make_marquardt(const TrainingPlan& plan) {
  return std::make_unique<Marquardt>(plan);
}

}  // namespace tessera::mlp
