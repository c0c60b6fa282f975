// Back-propagation over shuffled batches. The shuffle is of all ranks' rows, and each rank takes
// some of a batch's micro-batches, so the weights are the same on any number of them.
#include <utility>

#include "learn/mlp/optimizer.hpp"
#include "store/damage.hpp"

namespace tessera::mlp {
namespace {

using kernel::micro_batch;
using kernels::Buffer;

// The rows of each batch that a rank works on.
struct BatchShare {
  BatchShare(const Cluster& cluster, int batch_size)
      : micro_batches(kernel::micro_batches_in(batch_size)) {
    // With one micro-batch, it costs less for every rank to find its gradient than to send it.
    const std::int64_t ranks = micro_batches == 1 ? 1 : cluster.size();
    const auto start = [&](std::int64_t rank) {
      return static_cast<int>(std::min<std::int64_t>(
          (rank * micro_batches + ranks - 1) / ranks * micro_batch, batch_size));
    };
    first = start(cluster.rank() % ranks);
    count = start(cluster.rank() % ranks + 1) - first;
    most = start(1);
    for (int rank = 0; rank < ranks; ++rank)
      of_ranks.push_back((start(rank + 1) - start(rank) + micro_batch - 1) / micro_batch);
  }

  int micro_batches;
  int first = 0, count = 0, most = 0;
  std::vector<int> of_ranks;  // the micro-batches of each
};

int descent_capacity(const TrainingPlan& plan) {
  constexpr int for_validation = 32;
  const BatchShare share(plan.context.cluster(), plan.given.batch_for(plan.data.training_rows));
  return std::min(kernel::Net<float>::usual_capacity(plan.context.device(), plan.stages),
                  std::max(share.most / micro_batch, for_validation) * micro_batch);
}

class Descent final : public NetOptimizer<float> {
 public:
  explicit Descent(const TrainingPlan& plan)
      : NetOptimizer(plan, descent_capacity(plan)),
        batch_size_(plan.given.batch_for(rows_.count())),
        batches_(static_cast<int>((rows_.count() + batch_size_ - 1) / batch_size_)),
        share_(context_.cluster(), batch_size_),
        is_sharded_(suits_sharding()),
        pitch_(plan.stages[0].pitch()),
        batches_at_once_(affordable_batches()),
        first_(zeros(net_.weights.size())),
        second_(zeros(given_.optimizer == Parameters::Method::adam ? net_.weights.size() : 0)),
        gradients_(zeros(
            net_.weights.size() *
            (is_sharded_ ? share_.of_ranks[0]
                         : std::max(std::min(share_.count, net_.capacity()) / micro_batch, 1)))),
        arrivals_(zeros(is_sharded_ ? share_.micro_batches * slice().size : 0)),
        batch_(zeros(std::size_t{1} * kernel::padded(std::min(share_.count, net_.capacity())) *
                     pitch_)),
        losses_(zeros(std::size_t{1} * batches_at_once_ * share_.count)),
        total_(device_, is_summed() ? slice().size : 0),
        order_(device_, losses_.size()),
        clock_(device_, 1),
        earlier_epochs_(plan.data.perceptron.history.size()) {
    device_.zero(total_.view());
  }

  void fields(Archive& a) {
    double loss = loss_so_far_.value();
    ExactSum beyond = loss_so_far_;
    beyond.add(-loss);
    std::vector<double> rest = a.reads() ? std::vector<double>{} : beyond.parts();
    a("batches", done_)("updates", updates_)("loss", loss).optional("loss_rest", rest);
    loss_so_far_ = {};
    loss_so_far_.add(loss);
    for (const double part : rest) loss_so_far_.add(part);
  }

  std::optional<double> advance(int epoch) override {
    const int count = std::min(batches_ - done_, batches_at_once_);
    line_up(epoch, count);
    if constexpr (kernels::has_cuda) {
      // Collectives wait on the host, so they cannot be recorded.
      if (!recorded_ && device_.gpu && context_.cluster().size() == 1)
        recorded_ = kernel::cuda::record(*device_.gpu, [&] { learn(); });
    }
    for (int k = 0; k < count; ++k) recorded_ ? recorded_() : learn();
    done_ += count;
    updates_ += count;
    gather_loss(count);
    // The trainer reports divergence.
    if (done_ < batches_ && std::isfinite(loss_so_far_.value())) return std::nullopt;
    done_ = 0;
    return std::exchange(loss_so_far_, {}).value() / static_cast<double>(rows_.count());
  }

  [[nodiscard]] double epoch_share() const override { return 1.0 * done_ / batches_; }

  Document save(store::Writer& shard) override {
    if (is_sharded_) {
      for (const View<float> moments : {first_.view(), second_.view()})
        context_.cluster().gather_slices(moments);
    }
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

  [[nodiscard]] bool is_summed() const { return share_.micro_batches > 1; }

  // Up to two gradients in floats take no more bytes than their exact sum in doubles.
  [[nodiscard]] bool suits_sharding() const {
    const Cluster& cluster = context_.cluster();
    return is_summed() && !device_.gpu && cluster.size() > 1 && share_.of_ranks[0] <= 2 &&
           std::ssize(cluster.neighbours()) == cluster.size();
  }

  struct Slice {
    std::size_t first, size;
  };
  [[nodiscard]] Slice slice() const {
    const Cluster& cluster = context_.cluster();
    const std::size_t all = net_.weights.size();
    if (!is_sharded_) return {0, all};
    const std::size_t first = cluster.slice_start(all, cluster.rank());
    return {first, cluster.slice_start(all, cluster.rank() + 1) - first};
  }

  [[nodiscard]] int affordable_batches() const {
    constexpr double max_values = 1 << 23;
    const double cost =
        6.0 * kernel::padded(share_.most) * static_cast<double>(net_.weights.size()) +
        step_budget() / 1000;
    const double values = 1.0 * share_.most * (context_.cluster().size() > 1 ? pitch_ : 1);
    return std::min(static_cast<int>(std::min(step_budget() / cost, max_values / values)) + 1,
                    batches_);
  }

  // Brings this rank's rows of the next batches to its device. Where the epoch's last batch ends
  // early, any row stands in.
  void line_up(int epoch, int batches) {
    const Permutation shuffled({*given_.seed}, Purpose::order, earlier_epochs_ + epoch,
                               rows_.count());
    const std::int64_t start = std::int64_t{done_} * batch_size_;
    std::vector<std::int64_t> numbers;
    for (std::int64_t batch = 0; batch < batches; ++batch) {
      const std::int64_t first = start + batch * batch_size_ + share_.first;
      for (std::int64_t place = first; place < first + share_.count; ++place)
        numbers.push_back(static_cast<std::int64_t>(shuffled(place % rows_.count())));
    }
    lined_up_ = rows_.fetch(numbers);
    const std::vector<int> order(numbers.begin(), numbers.end());
    device_.copy(order_.view(), host_view(order));
    const std::array clock{kernel::Clock{updates_, rows_.count() - start, 0,
                                         static_cast<float>(given_.rate_in(epoch)), 0, 0}};
    device_.copy(clock_.view(), host_view(clock));
  }

  // Takes some of this rank's rows of the batch.
  void differentiate(int first, int count, float* gradients) {
    kernel::for_each(device_, count, pitch_,
                     kernel::Gather<float>{{lined_up_.values, pitch_},
                                           order_.data() + first,
                                           {batch_.data(), pitch_},
                                           clock_.data(),
                                           share_.count});
    kernel::Finish<float> last = net_.forward(batch_.data(), count);
    last.loss = loss_;
    last.labels = lined_up_.labels;
    last.label_pitch = rows_.label_pitch();
    last.losses = losses_.data() + first;
    last.part = {clock_.data(), order_.data() + first, share_.count, share_.first + first,
                 batch_size_};
    net_.differentiate(batch_.data(), count, last, gradients);
  }

  void learn() {
    if (!is_summed()) {
      differentiate(0, share_.count, gradients_.data());
      return update(gradients_.data());
    }
    if (is_sharded_) return learn_in_slices();
    if (share_.count == 0) device_.zero(total_.view());
    for (int first = 0, count = 0; first < share_.count; first += count) {
      count = std::min(share_.count - first, net_.capacity());
      if (count > micro_batch) count -= count % micro_batch;
      differentiate(first, count, gradients_.data());
      const int all = std::max(count / micro_batch, 1);
      for (int done = 0; done < all;) {
        const float* next = gradients_.data() + done * total_.size();
        done += device_.gpu && all - done >= 8 ? add_gradients<8>(next, first + done > 0)
                                               : add_gradients<1>(next, first + done > 0);
      }
    }
    context_.all_reduce(total_.view(), Reduction::sum);
    update(total_.data());
  }

  void learn_in_slices() {
    const std::size_t all = net_.weights.size();
    for (int first = 0; first < share_.count; first += micro_batch)
      differentiate(first, std::min(share_.count - first, micro_batch),
                    gradients_.data() + first / micro_batch * all);
    context_.cluster().scatter_slices(gradients_.view(), all, share_.of_ranks, arrivals_.view());
    for (int done = 0; done < share_.micro_batches; ++done)
      add_gradients<1>(arrivals_.data() + done * total_.size(), done > 0);
    update(total_.data());
    context_.cluster().gather_slices(net_.weights.view());
  }

  template <int Count>
  int add_gradients(const float* gradients, bool continues) {
    const auto size = static_cast<int>(total_.size());
    const auto limit = static_cast<float>(kernel::largest_gradient / share_.micro_batches);
    kernel::for_each(
        device_, 1, size,
        kernel::AddGradients<Count>{{gradients, size}, limit, total_.data(), continues});
    return Count;
  }

  template <class Sum>
  void update(const Sum* gradient) {
    kernel::for_each(device_, 1, 1, kernel::Tick{clock_.data(), batch_size_});
    const auto [first, size] = slice();
    kernel::for_each(
        device_, 1, static_cast<int>(size),
        kernel::Update<Sum>{net_.weights.data() + first, first_.data() + first,
                            second_.size() > 0 ? second_.data() + first : nullptr, gradient,
                            clock_.data(), static_cast<float>(given_.momentum.value_or(0.9)),
                            static_cast<float>(given_.weight_decay.value_or(0))});
  }

  void gather_loss(std::size_t batches) {
    if (is_summed() && !context_.cluster().is_root()) loss_so_far_ = {};
    for (const float loss : device_.download(losses_.view().slice(0, batches * share_.count)))
      loss_so_far_.add(loss);
    if (is_summed()) add_over_ranks(context_.cluster(), {&loss_so_far_, 1});
  }

  int batch_size_, batches_;
  BatchShare share_;
  bool is_sharded_;  // so that this rank updates only its slice of the weights and moments
  int pitch_, batches_at_once_;
  Buffer<float> first_, second_, gradients_, arrivals_, batch_, losses_;
  Buffer<double> total_;
  Buffer<int> order_;  // for each batch that is lined up, the places of this rank's rows
  Buffer<kernel::Clock> clock_;
  SpreadRows<float>::OnDevice lined_up_{};
  std::size_t earlier_epochs_;  // Those of --from count, so that the rows come in new orders.
  int done_ = 0;                // batches of this epoch
  std::int64_t updates_ = 0;
  ExactSum loss_so_far_;
  std::function<void()> recorded_;
};

}  // namespace

std::unique_ptr<Optimizer> make_descent(const TrainingPlan& plan) {
  return std::make_unique<Descent>(plan);
}

}  // namespace tessera::mlp
