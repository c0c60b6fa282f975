// Back-propagation over shuffled batches. The shuffle is of all ranks' rows, so a batch is the same
// on any number of them: each works on the rows of it that it holds.
#include <numeric>
#include <utility>

#include "learn/mlp/optimizer.hpp"
#include "store/damage.hpp"

namespace tessera::mlp {
namespace {

using kernels::Buffer;

// A rank may hold all of a batch.
int capacity_for(const TrainingPlan& plan) {
  const std::int64_t ranks = plan.context.cluster().size();
  const std::int64_t most = std::min<std::int64_t>(plan.given.batch_for(plan.data.training_rows),
                                                   (plan.data.training_rows + ranks - 1) / ranks);
  for (const kernel::Stage& stage : plan.stages) {
    if (most * kernel::stride_for(std::max(stage.inputs, stage.outputs)) > INT32_MAX)
      throw InputError("--batch is too large for layers this wide; lower it");
  }
  return std::max(static_cast<int>(most),
                  kernel::Net<float>::usual_capacity(plan.context.device(), plan.stages) / 4);
}

class Descent final : public NetOptimizer<float> {
 public:
  explicit Descent(const TrainingPlan& plan)
      : NetOptimizer(plan, capacity_for(plan)),
        batch_size_(plan.given.batch_for(plan.data.training_rows)),
        batches_(static_cast<int>((all_rows_ + batch_size_ - 1) / batch_size_)),
        gradient_(zeros(net_.weights.size())),
        first_(zeros(net_.weights.size())),
        second_(zeros(given_.optimizer == Parameters::Method::adam ? net_.weights.size() : 0)),
        batch_(zeros(std::size_t{1} * net_.capacity() * rows_.stride)),
        labels_(zeros(net_.capacity())),
        shares_(zeros(net_.capacity())),
        losses_(zeros(net_.capacity())),
        clock_(device_, 1),
        earlier_epochs_(plan.data.perceptron.history.size()) {}

  void fields(Archive& a) { a("batches", done_)("updates", updates_)("loss", loss_so_far_); }

  std::optional<double> advance(int epoch) override {
    if (epoch != shuffled_) shuffle(epoch);
    const double cost =
        6.0 * batch_size_ * static_cast<double>(net_.weights.size()) + step_budget() / 1000;
    const int count = std::min(batches_ - done_, static_cast<int>(step_budget() / cost) + 1);
    for (int k = 0; k < count; ++k) recorded_ ? recorded_() : learn();
    done_ += count;
    updates_ += count;
    if constexpr (kernels::has_cuda) {
      // Once cuBLAS has chosen its kernels. Collectives wait on the host, so they are not recorded.
      if (!recorded_ && device_.gpu && context_.cluster().size() == 1)
        recorded_ = kernel::cuda::record(*device_.gpu, [&] { learn(); });
    }
    gather_loss();
    if (done_ < batches_) return std::nullopt;
    done_ = 0;
    return std::exchange(loss_so_far_, 0) / static_cast<double>(all_rows_);
  }

  [[nodiscard]] double epoch_share() const override { return 1.0 * done_ / batches_; }

  Document save(store::Writer& shard) override {
    if (context_.cluster().is_root()) {
      keep(shard, "weights", net_.weights);
      keep(shard, "first_moments", first_);
      keep(shard, "second_moments", second_);
    }
    return Document::of(*this);
  }

  void load(const Document& saved, std::span<const store::Location> shards) override {
    const store::Reader shard(shards[0], shard_format);
    restore(shard, "weights", net_.weights);
    restore(shard, "first_moments", first_);
    restore(shard, "second_moments", second_);
    saved.read(*this);
    store::expect(done_ >= 0 && done_ < batches_ && updates_ >= 0);
  }

 private:
  [[nodiscard]] Buffer<float> zeros(std::size_t size) const {
    Buffer<float> made(device_, size);
    device_.zero(made.view());
    return made;
  }

  void shuffle(int epoch) {
    const Permutation order({*given_.seed}, Purpose::order, earlier_epochs_ + epoch, all_rows_);
    const Cluster& cluster = context_.cluster();
    const std::uint64_t ranks = cluster.size();
    std::vector<int> own(all_rows_);
    std::vector<int> counts(batches_);
    for (std::int64_t place = 0; place < all_rows_; ++place) {
      const std::uint64_t row = order(place);
      const std::int64_t batch = place / batch_size_;
      if (std::cmp_equal(row % ranks, cluster.rank()))
        own[batch * batch_size_ + counts[batch]++] = static_cast<int>(row / ranks);
    }
    width_ = std::max(std::ranges::max(counts), 1);
    std::vector<int> table(std::size_t{1} * batches_ * width_, -1);
    for (std::ptrdiff_t batch = 0; batch < batches_; ++batch)
      std::copy_n(own.begin() + batch * batch_size_, counts[batch], table.begin() + batch * width_);
    upload_to(order_, device_, table);
    const std::array clock{
        kernel::Clock<float>{updates_, done_, static_cast<float>(given_.rate_in(epoch)), 0, 0}};
    device_.copy(clock_.view(), host_view(clock));
    shuffled_ = epoch;
  }

  void learn() {
    const kernel::Matrix<float> batch{batch_.data(), rows_.stride};
    kernel::for_each(device_, width_, rows_.stride,
                     kernel::Gather<float>{{rows_.values.data(), rows_.stride},
                                           rows_.labels.data(),
                                           order_.data(),
                                           clock_.data(),
                                           width_,
                                           batch_size_,
                                           all_rows_,
                                           batch,
                                           labels_.data(),
                                           shares_.data()});
    kernel::Finish<float> last = net_.forward(batch, width_);
    last.loss = loss_;
    last.labels = labels_.data();
    last.weights = shares_.data();
    last.losses = losses_.data();
    last.clock = clock_.data();
    net_.differentiate(batch, width_, last, gradient_.data());
    context_.all_reduce(gradient_.view(), Reduction::sum);
    kernel::for_each(
        device_, 1, static_cast<int>(gradient_.size()),
        kernel::Update<float>{net_.weights.data(), first_.data(),
                              second_.size() > 0 ? second_.data() : nullptr, gradient_.data(),
                              clock_.data(), static_cast<float>(given_.momentum.value_or(0.9)),
                              static_cast<float>(given_.weight_decay.value_or(0))});
  }

  void gather_loss() {
    const std::vector<float> losses = device_.download(losses_.view().slice(0, width_));
    device_.zero(losses_.view().slice(0, width_));
    std::array sum{std::accumulate(losses.begin(), losses.end(), 0.0)};
    context_.all_reduce(host_view(sum), Reduction::sum);
    loss_so_far_ += sum[0];
    if (!std::isfinite(loss_so_far_)) done_ = batches_;  // The trainer reports divergence.
  }

  int batch_size_, batches_;
  Buffer<float> gradient_, first_, second_, batch_, labels_, shares_, losses_;
  Buffer<kernel::Clock<float>> clock_;
  std::size_t earlier_epochs_;  // Those of --from count, so that the rows come in new orders.
  Buffer<int> order_;           // for each batch, `width_` rows or gaps
  int width_ = 0;
  int shuffled_ = -1;
  int done_ = 0;  // batches of this epoch
  std::int64_t updates_ = 0;
  double loss_so_far_ = 0;
  std::function<void()> recorded_;
};

}  // namespace

std::unique_ptr<Optimizer> make_descent(const TrainingPlan& plan) {
  return std::make_unique<Descent>(plan);
}

}  // namespace tessera::mlp
