// Hagan and Menhaj, "Training feedforward networks with the Marquardt algorithm", in double
// precision. An epoch sums the normal equations over all rows, and damps them until a step helps.
#include "learn/mlp/optimizer.hpp"
#include "store/damage.hpp"

namespace tessera::mlp {
namespace {

constexpr int block_rows = 1024;
constexpr double first_damping = 1, min_damping = 1e-10, max_damping = 1e10;

class Marquardt final : public NetOptimizer<double> {
 public:
  explicit Marquardt(const TrainingPlan& plan)
      : NetOptimizer(plan, block_rows),
        size_(static_cast<int>(net_.weights.size())),
        jacobian_(device_, std::size_t{block_rows} * (size_ + 1)),
        normal_(device_, std::size_t{1} * size_ * (size_ + 1)),
        system_(device_, normal_.size()),
        before_(device_, size_) {}

  std::optional<double> advance(int /*epoch*/) override {
    if (summed_ == 0) device_.zero(normal_.view());
    for (double spent = 0; summed_ < max_rows() && spent < step_budget(); summed_ += block_rows) {
      add_rows(summed_, std::min(block_rows, rows_.count() - summed_));
      spent += 2.0 * block_rows * size_ * size_ * net_.stages().back().outputs;
    }
    if (summed_ < max_rows()) return std::nullopt;
    if (!loss_before_) {
      context_.all_reduce(normal_.view(), Reduction::sum);
      device_.copy(before_.view(), net_.weights.view());
      loss_before_ = mean_loss(rows_);
    }
    const double before = loss_before_.value_or(0);
    take_step();
    const double loss = mean_loss(rows_);
    const bool helped = loss < before;
    damping_ = helped ? std::max(damping_ / 10, min_damping) : damping_ * 10;
    if (!helped) device_.copy(net_.weights.view(), before_.view());
    if (!helped && !has_converged()) return std::nullopt;
    summed_ = 0;
    loss_before_.reset();
    return helped ? loss : before;
  }

  [[nodiscard]] bool has_converged() const override { return damping_ > max_damping; }

  // Each step that does not help multiplies the damping by ten, at most twenty times.
  [[nodiscard]] double epoch_share() const override {
    const double summed = std::min(1.0, summed_ / static_cast<double>(max_rows()));
    return 0.9 * summed + (loss_before_ ? std::log10(damping_ / min_damping) / 220 : 0);
  }

  void fields(Archive& a) {
    a("damping", damping_).optional("summed_rows", summed_).optional("loss_before", loss_before_);
  }

  Document save(store::Writer& shard) override {
    if (context_.cluster().is_root()) keep(shard, "weights", net_.weights);
    if (summed_ > 0) keep(shard, "normal_equations", normal_);
    return Document::of(*this);
  }

  // On other ranks, the sums of an epoch under way are made again.
  void load(const Document& saved, std::span<const store::Location> shards) override {
    restore(store::Reader(shards[0], shard_format), "weights", net_.weights);
    saved.read(*this);
    const Cluster& cluster = context_.cluster();
    if (!std::cmp_equal(shards.size(), cluster.size())) summed_ = 0;
    store::expect(summed_ >= 0);
    if (summed_ == 0) return loss_before_.reset();
    restore(store::Reader(shards[cluster.rank()], shard_format), "normal_equations", normal_);
    if (loss_before_) device_.copy(before_.view(), net_.weights.view());
  }

 private:
  [[nodiscard]] std::int64_t max_rows() const {
    const int ranks = context_.cluster().size();
    return (all_rows_ + ranks - 1) / ranks;
  }

  [[nodiscard]] kernel::Matrix<double> with_errors(const kernels::Buffer<double>& buffer) const {
    return {buffer.data(), size_ + 1};
  }

  void add_rows(int first, int count) {
    const kernel::Matrix<double> jacobian = with_errors(jacobian_);
    for (int output = 0; count > 0 && output < net_.stages().back().outputs; ++output) {
      kernel::Finish<double> last = net_.forward(rows_.from(first), count);
      last.labels = rows_.labels.data() + first;
      last.deltas = net_.deltas(net_.stages().size() - 1);
      last.output = output;
      kernel::for_each(device_, count, 1, last);
      net_.backward(rows_.from(first), count,
                    [&](std::size_t stage, std::size_t weight, kernel::Matrix<double> inputs) {
                      kernel::for_each(
                          device_, count, static_cast<int>(net_.stages()[stage].size()),
                          kernel::FillJacobian<double>{jacobian, net_.deltas(stage), inputs,
                                                       static_cast<int>(weight), size_, last});
                    });
      net_.blas().multiply(kernel::Product<double>{with_errors(normal_), jacobian, jacobian, size_,
                                                   size_ + 1, count, true, false, 1});
    }
  }

  void take_step() {
    const kernel::Matrix<double> system = with_errors(system_);
    kernel::for_each(device_, size_, size_ + 1,
                     kernel::Damp<double>{system, with_errors(normal_), damping_});
    for (int pivot = 0; pivot < size_; ++pivot)
      kernel::for_each(device_, size_, size_ - pivot, kernel::Eliminate<double>{system, pivot});
    kernel::for_each(device_, 1, size_,
                     kernel::TakeStep<double>{net_.weights.data(), before_.data(), system, size_});
  }

  int size_;
  kernels::Buffer<double> jacobian_, normal_, system_, before_;
  int summed_ = 0;  // rows
  std::optional<double> loss_before_;
  double damping_ = first_damping;
};

}  // namespace

std::unique_ptr<Optimizer> make_marquardt(const TrainingPlan& plan) {
  return std::make_unique<Marquardt>(plan);
}

}  // namespace tessera::mlp
