// Threads take a class each. Where there are threads to spare and a class is large, several share
// its clauses and add up their votes for each row.
#include <omp.h>

#include <atomic>
#include <bit>

#include "kernels/tsetlin/cpu.hpp"
#include "kernels/tsetlin/trainer.hpp"

namespace tessera::kernels::tsetlin {
namespace {

// The unit of these thresholds is a test of one vector of a clause, which takes under 1 ns.
constexpr std::size_t worth_a_member = 1500;
constexpr std::size_t worth_threads = 200000;

class CpuTrainer final : public Trainer {
 public:
  CpuTrainer(const Device& device, const TrainingPlan& plan)
      : device_(device),
        plan_(plan),
        shape_(plan.shape),
        lanes_(std::min(widest_lanes(device.isa),
                        static_cast<int>(std::bit_ceil(static_cast<unsigned>(shape_.words))))),
        chunks_((shape_.words + lanes_ - 1) / lanes_),
        effort_(shape_.clauses *
                effort_of(shape_, shape_.convolves() ? widest_lanes(device.isa) : lanes_)),
        classes_(plan.held.count),
        members_(static_cast<int>(std::clamp<std::size_t>(
            std::min<std::size_t>(shape_.clauses / 2, effort_ / worth_a_member), 1,
            device.threads))) {}

  void load(int number, const ClassState& state) override {
    Class& held = classes_[number - plan_.held.first];
    const std::size_t plane = std::size_t{1} * shape_.clauses * chunks_ * lanes_;
    held = {{device_, plane}, {device_, plane * shape_.counters}, state.clauses.weights};
    device_.zero(held.actions.view());
    device_.zero(held.counters.view());
    each_action([&](std::size_t plain, std::size_t own) {
      held.actions.data()[own] = state.clauses.actions[plain];
    });
    each_counter([&](std::size_t plain, std::size_t own) {
      held.counters.data()[own] = state.counters[plain];
    });
  }

  [[nodiscard]] Clauses clauses(int number) const override {
    const Class& held = classes_[number - plan_.held.first];
    Clauses found{std::vector<Word>(std::size_t{1} * shape_.clauses * shape_.words), held.weights};
    each_action([&](std::size_t plain, std::size_t own) {
      found.actions[plain] = held.actions.data()[own];
    });
    return found;
  }

  [[nodiscard]] std::vector<Word> counters(int number) const override {
    const Class& held = classes_[number - plan_.held.first];
    std::vector<Word> found(std::size_t{1} * shape_.clauses * shape_.counters * shape_.words);
    each_counter(
        [&](std::size_t plain, std::size_t own) { found[plain] = held.counters.data()[own]; });
    return found;
  }

  void train(const EpochDraws& draws, ClassRange classes, std::uint32_t from,
             std::uint32_t to) override {
    const Epoch epoch = draws.with_masks_at(draws.masks().data());
    assign_updates(plan_, epoch, classes, from, to, updates_);
    const std::size_t work =
        std::ranges::max_element(updates_, {}, &std::vector<Update>::size)->size() * classes.count *
        (effort_ + 50);
    const int threads = work < worth_threads ? 1
                        : classes.count >= device_.threads
                            ? device_.threads
                            : classes.count * std::min(members_, device_.threads / classes.count);
    while (scratch_.size() < static_cast<std::size_t>(threads))
      scratch_.push_back({{device_, std::size_t{2} * chunks_ * lanes_},
                          {device_, 7 * (std::size_t{16} + shape_.clauses)},
                          {device_, column_scratch(shape_)}});
    std::vector<Post> posts(threads);
    std::atomic<int> next = 0;
#pragma omp parallel num_threads(threads) if (threads > 1)
    {
      const int thread = omp_get_thread_num();
      const int members = std::max(omp_get_num_threads() / classes.count, 1);
      const auto train_class = [&](int index) {
        Share share =
            share_of(epoch, classes.first + index, thread % members, members, scratch_[thread]);
        share.posts = &posts[thread - share.member];
        TESSERA_PICK_ISA(device_.isa, train_share)(share);
      };
      if (members == 1) {
        for (int index = next++; index < classes.count; index = next++) train_class(index);
      } else if (thread / members < classes.count) {
        train_class(thread / members);
      }
    }
  }

 private:
  struct Class {
    Buffer<Word> actions, counters;
    std::vector<std::int32_t> weights;
  };
  struct Scratch {
    Buffer<Word> literals;
    Buffer<std::int32_t> clauses;
    Buffer<Word> columns;
  };

  // These give each word's place in a ClassState and here.
  template <class Visit>
  void each_action(const Visit& visit) const {
    const int shift = std::countr_zero(static_cast<unsigned>(lanes_));
    for (std::size_t clause = 0, plain = 0; clause < static_cast<std::size_t>(shape_.clauses);
         ++clause) {
      for (std::size_t word = 0; word < static_cast<std::size_t>(shape_.words); ++word)
        visit(plain++,
              ((word >> shift) * shape_.clauses + clause) * lanes_ + (word & (lanes_ - 1)));
    }
  }
  template <class Visit>
  void each_counter(const Visit& visit) const {
    const int shift = std::countr_zero(static_cast<unsigned>(lanes_));
    for (std::size_t clause = 0, plain = 0; clause < static_cast<std::size_t>(shape_.clauses);
         ++clause) {
      for (int plane = 0; plane < shape_.counters; ++plane) {
        for (int word = 0; word < shape_.words; ++word)
          visit(plain++, ((clause * chunks_ + (word >> shift)) * shape_.counters + plane) * lanes_ +
                             (word & (lanes_ - 1)));
      }
    }
  }

  Share share_of(const Epoch& epoch, int number, int member, int members, const Scratch& scratch) {
    Class& held = classes_[number - plan_.held.first];
    const std::vector<Update>& updates = updates_[number - plan_.held.first];
    const auto edge = [&](std::int64_t part) {
      return static_cast<int>(shape_.clauses * part / members);
    };
    return {shape_,
            plan_.rule,
            epoch,
            lanes_,
            chunks_,
            number,
            edge(member),
            edge(member + 1),
            held.actions.data(),
            held.counters.data(),
            held.weights.data(),
            plan_.rows,
            updates.data(),
            updates.size(),
            nullptr,
            member,
            members,
            scratch.literals.data(),
            scratch.clauses.data(),
            scratch.columns.data()};
  }

  Device device_;
  TrainingPlan plan_;
  Shape shape_;
  int lanes_, chunks_;
  std::size_t effort_;
  std::vector<Class> classes_;
  std::vector<std::vector<Update>> updates_;
  int members_;  // the most threads that are worth giving one class
  std::vector<Scratch> scratch_;
};

}  // namespace

std::unique_ptr<Trainer> make_cpu_trainer(const Device& device, const TrainingPlan& plan) {
  return std::make_unique<CpuTrainer>(device, plan);
}

}  // namespace tessera::kernels::tsetlin
