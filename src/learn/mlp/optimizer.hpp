// An optimizer at work on a network, in step on all ranks.
#pragma once

#include <utility>

#include "jobs/job.hpp"
#include "learn/mlp/data.hpp"

namespace tessera::mlp {

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // Collective. Works for a moment. If that ends the epoch, returns its mean loss.
  virtual std::optional<double> advance(int epoch) = 0;
  // Whether no step can lower the loss any more.
  [[nodiscard]] virtual bool has_converged() const { return false; }
  // Collective. Returns nothing if the set, which is not that of training, has no rows.
  virtual std::optional<double> loss_on(Set set) = 0;
  // This rank's validation rows.
  [[nodiscard]] virtual PredictedRows validation_rows(const Perceptron& shape) const = 0;

  [[nodiscard]] virtual std::vector<double> weights() const = 0;
  // How far the epoch under way has come, from 0 to below 1.
  [[nodiscard]] virtual double epoch_share() const = 0;
  // What is the same on all ranks goes only into the root's shard.
  virtual Document save(store::Writer& shard) = 0;
  virtual void load(const Document& saved, std::span<const store::Location> shards) = 0;
};

struct TrainingPlan {
  Context& context;
  const Parameters& given;
  const Data& data;
  std::vector<kernel::Stage> stages;
  std::vector<double> start;  // weights
};

std::unique_ptr<Optimizer> make_descent(const TrainingPlan& plan);
std::unique_ptr<Optimizer> make_marquardt(const TrainingPlan& plan);

// The network and the rows on the device, which both optimizers need.
template <class T>
class NetOptimizer : public Optimizer {
 public:
  NetOptimizer(const TrainingPlan& plan, int capacity)
      : context_(plan.context),
        device_(context_.device()),
        given_(plan.given),

        loss_(given_.loss(plan.data.perceptron.target)),
        net_(device_, plan.stages, plan.start, capacity),
        rows_(plan.data.load<T>(Set::training)) {
    for (const Set set : {Set::validation, Set::holdout, Set::test})
      measured_.emplace(set, plan.data.load<T>(set));
  }

  std::optional<double> loss_on(Set set) override {
    const SpreadRows<T>& own = measured_.at(set);
    return own.count() > 0 ? std::optional(own.mean_loss(net_, loss_)) : std::nullopt;
  }
  [[nodiscard]] PredictedRows validation_rows(const Perceptron& shape) const override {
    return measured_.at(Set::validation).predict(net_, shape);
  }
  [[nodiscard]] std::vector<double> weights() const override { return net_.download(net_.weights); }

 protected:
  static void keep(store::Writer& shard, const std::string& name,
                   const std::vector<double>& values) {
    shard.add_table(name, 1,
                    sizeof(T) == sizeof(float) ? store::Element::float32 : store::Element::float64);
    if (values.size() > many_weights) shard.keep_uncompressed(name);
    shard.append_reals(name, values);
  }

  // These two take a number for each weight, or none at all.
  void keep(store::Writer& shard, const std::string& name, const kernels::Buffer<T>& from) const {
    keep(shard, name, from.size() > 0 ? net_.download(from) : std::vector<double>{});
  }

  void restore(const store::Reader& shard, const std::string& name,
               const kernels::Buffer<T>& to) const {
    const std::vector<double> stored = shard.reals(name);
    if (stored.size() != (to.size() > 0 ? weight_count(net_.stages()) : 0))
      throw InputError("the checkpoint's network does not fit this job");
    if (to.size() > 0) net_.upload(stored, to);
  }

  // The floating-point operations of a step that lasts a tenth of a second or less.
  [[nodiscard]] double step_budget() const { return device_.gpu ? 5e11 : 2e9; }

  Context& context_;
  const kernels::Device& device_;
  const Parameters& given_;
  kernel::Loss loss_;
  kernel::Net<T> net_;
  SpreadRows<T> rows_;
  std::map<Set, SpreadRows<T>> measured_;
};

}  // namespace tessera::mlp
