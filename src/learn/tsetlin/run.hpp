// The training of one machine on a context's ranks. In each epoch a rank trains its own banks at
// its own pace, with no messages; then all score the machine together.
#pragma once

#include <set>

#include "learn/tsetlin/coverage.hpp"
#include "learn/tsetlin/scorer.hpp"
#include "learn/tsetlin/snapshot.hpp"

namespace tessera::tsetlin {

class Run {
 public:
  // `data` and `given` must outlast it, and the machine gains each epoch's scores.
  Run(Context& context, Data& data, const Parameters& given);
  // Throws InputError if a run would not fit.
  static void require_memory(Context& context, const Data& data);

  // Either `begin`, or `restore` and then `load` for each class that this rank owns, and then
  // `end_loading`, which is collective. Those three run within store::undamaged.
  void begin();
  void restore(const Document& saved);
  void load(const SavedClass& saved, bool is_best);
  void end_loading();
  [[nodiscard]] bool owns(int number) const { return owned_.has(number); }

  // These mean what a Job's do. A rank contributes 1 if it has training left in the epoch.
  [[nodiscard]] bool is_scoring() const { return is_scoring_; }
  void step();
  [[nodiscard]] std::uint64_t contribution() const;
  void on_reduced(std::uint64_t ranks_training);
  [[nodiscard]] bool finished() const {
    return data_.machine.history.size() == last_epoch_ || gives_up_;
  }
  // The number of epochs that the finished machine has had, with those of --from.
  [[nodiscard]] std::size_t kept_epochs() const {
    return validation_.kept_epochs(data_.machine.history, first_epoch_);
  }
  // Collective. Goes back to the best epoch, chooses any threshold, and returns the final scores.
  Scores conclude();

  // What is common to all ranks, and this rank's classes.
  [[nodiscard]] Document state() const;
  void save_classes(ShardWriter& shard) const;

  // It counts only this job's epochs, and this rank's classes.
  [[nodiscard]] double epochs_done() const;
  // These are collective. The first is in epochs too, but counts all ranks' classes and the
  // scoring.
  [[nodiscard]] double work_done() const;
  [[nodiscard]] std::string digest() const;
  [[nodiscard]] Coverage coverage() const;
  [[nodiscard]] std::vector<double> votes(Set set,
                                          std::size_t stride) const;  // as Scorer gives them
  bool end_early();
  // Only the root has a file.
  void write_classes(store::Writer* file) const;

 private:
  struct State {
    void fields(Archive& a) {
      search.fields(a("data", data)("history", history).optional("scoring", scoring));
    }
    std::string data = {};
    History history;
    Search search = {};
    std::optional<Scorer::State> scoring = {};
  };

  void augment_rows() const;
  void calibrate(Scorer& scorer);
  void train();
  void end_epoch();
  [[nodiscard]] int positive() const {
    return positive_class(data_.machine.target, validation_.positive);
  }
  [[nodiscard]] kernel::ClassState state_of(int number) const {
    return {trainer_->clauses(number), trainer_->counters(number)};
  }
  [[nodiscard]] double whole_epochs() const {
    return static_cast<double>(data_.machine.history.size() - first_epoch_);
  }
  [[nodiscard]] std::uint32_t rows() const {
    return static_cast<std::uint32_t>(data_.rows(Set::training).size());
  }

  Context& context_;
  Data& data_;
  kernel::Shape shape_;
  ClassPartition partition_;
  kernel::ClassRange owned_;
  std::string start_model_;
  const Validation& validation_;
  std::size_t first_epoch_, last_epoch_;
  std::string data_digest_;

  std::array<kernels::Buffer<kernel::Word>, set_count> copies_;  // on a GPU
  DeviceSets sets_;
  kernels::Buffer<std::int32_t> targets_;
  kernels::Buffer<std::uint8_t> label_sets_;
  kernels::Buffer<kernel::Word> augmented_;  // the training images as this epoch has them
  kernels::Buffer<int> mirrors_;
  std::unique_ptr<kernel::Trainer> trainer_;
  std::unique_ptr<kernel::EpochDraws> draws_;
  std::vector<std::uint32_t> positions_;  // Each owned class's next row in the epoch.
  std::set<int> loaded_;
  kernels::Buffer<std::uint32_t> drawn_;    // the epoch's rows, if they have weights
  std::map<int, kernel::ClassState> best_;  // with early stopping, this rank's classes
  bool gives_up_ = false;
  double stretch_;  // rows in a step
  bool is_scoring_ = false;
  std::unique_ptr<Scorer> scorer_;
  std::optional<Scorer::State> scoring_;  // It waits here from a resume until there is a scorer.
};

}  // namespace tessera::tsetlin
