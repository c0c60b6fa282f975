// Trains some banks of a Tsetlin machine on one device. Banks never read each other's state.
#pragma once

#include <algorithm>
#include <memory>

#include "kernels/device/device.hpp"
#include "kernels/tsetlin/rule.hpp"

namespace tessera::kernels::tsetlin {

// A range of classes or of banks, by their numbers in the machine.
struct ClassRange {
  int first = 0, count = 0;

  [[nodiscard]] TESSERA_RULE bool has(int number) const {
    return number >= first && number < first + count;
  }
};

// The rows and targets outlast the trainer. They lie on the device, or if sparse, on the host.
struct TrainingPlan {
  Shape shape;
  Rule rule;
  ClassRange held;
  const Word* rows = nullptr;
  Targets targets = {};
  const std::uint64_t* row_starts = nullptr;  // of sparse rows, and their end
};

// An epoch's random choices, with its masks on the host.
class EpochDraws {
 public:
  EpochDraws(const Shape& shape, std::uint64_t seed, std::uint32_t number, std::uint32_t rows,
             double specificity);

  // The epoch takes these rows, one for each that there is. The list lies on the trainer's device.
  void take_rows(const std::uint32_t* drawn) { epoch_.drawn = drawn; }

  [[nodiscard]] const std::vector<Word>& masks() const { return masks_; }
  [[nodiscard]] Epoch with_masks_at(const Word* masks) const {
    Epoch epoch = epoch_;
    epoch.masks = masks;
    return epoch;
  }

 private:
  Epoch epoch_;
  std::vector<Word> masks_;
};

// The most rows to train on at once, so that their updates take little room.
inline std::uint32_t longest_stretch(const Rule& rule) {
  return std::max((1 << 21) / std::max(rule.updates_per_row(), 2), 1);
}

// Lists the updates of `banks` from some of an epoch's rows. `updates` gets a list for each bank
// that is held.
void assign_updates(const TrainingPlan& plan, const Epoch& epoch, ClassRange banks,
                    std::uint32_t from, std::uint32_t to,
                    std::vector<std::vector<Update>>& updates);

// What an update costs a CPU for each clause, in tests of one vector of `lanes` words.
inline std::size_t effort_of(const Shape& shape, int lanes) {
  if (shape.convolves())
    return shape.words + std::size_t{24} * ((shape.patches.words() + lanes - 1) / lanes);
  return (shape.words + lanes - 1) / lanes;
}

class Trainer {
 public:
  virtual ~Trainer() = default;

  // A bank must be loaded before it is trained or read.
  virtual void load(int number, const ClassState& state) = 0;
  [[nodiscard]] virtual Clauses clauses(int number) const = 0;
  [[nodiscard]] virtual std::vector<Word> counters(int number) const = 0;

  // Takes the epoch's rows from position `from` to before `to`, at most `longest_stretch`.
  virtual void train(const EpochDraws& draws, ClassRange classes, std::uint32_t from,
                     std::uint32_t to) = 0;
};

std::unique_ptr<Trainer> make_trainer(const Device& device, const TrainingPlan& plan);
std::unique_ptr<Trainer> make_cpu_trainer(const Device& device, const TrainingPlan& plan);
std::unique_ptr<Trainer> make_sparse_trainer(const Device& device, const TrainingPlan& plan);

// How a GPU's blocks share the work. Zero leaves the choice to the trainer.
struct Blocks {
  int per_class = 0;
  std::size_t max_shared_bytes = 0;
};
std::unique_ptr<Trainer> make_cuda_trainer(const Device& device, const TrainingPlan& plan,
                                           Blocks blocks = {});

}  // namespace tessera::kernels::tsetlin
