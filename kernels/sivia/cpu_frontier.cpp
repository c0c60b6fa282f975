// The frontier on the CPU. Each thread works through a stack of its own. When one runs dry, all
// pause at the end of their batch, and it takes half of the largest stack.
#include <atomic>
#include <bit>
#include <queue>
#include <utility>

#include "core/stopwatch.hpp"
#include "kernels/enclosure/interruptible.hpp"
#include "kernels/sivia/backend.hpp"
#include "kernels/sivia/region.hpp"

namespace tessera::kernels {
namespace {

constexpr double step_seconds = 1e-3, brief_seconds = 1e-4;
constexpr double operations_to_share = 5e5;  // Waking the threads takes longer than fewer do.
constexpr StackSizes one_box_sizes{.batch = 32, .stack = 4, .leaves = 0};

template <class T>
class alignas(64) Worker {
 public:
  Worker(const Device& device, const EnclosureShape& shape, const StackSizes& sizes)
      : isa_(device.isa),
        sizes_(sizes),
        variables_(shape.variables),
        width_(variables_ + 1),
        region_width_(region_width(shape.variables, shape.weighs)),
        stack_(device, sizes.stack * width_),
        cells_(device, std::vector(sizes.batch * width_, narrow_code<T>(whole_side))),
        bounds_(device, std::size_t{1} * sizes.batch * shape.bound_rows()),
        scratch_(device, std::size_t{1} * sizes.batch * shape.scratch_rows) {}

  std::int64_t pending = 0;
  std::vector<std::uint64_t> tally;
  std::array<Cells, kept_kinds> leaves;

  [[nodiscard]] Code<T>* box(std::int64_t position) const {
    return stack_.data() + position * width_;
  }

  [[nodiscard]] bool has_room_for_leaves() const {
    const std::size_t held = (leaves[0].size() + leaves[1].size() + leaves[2].size()) / variables_ +
                             leaves[kept_regions].size() / region_width_;
    return held + std::size_t{max_peels} * sizes_.batch <= static_cast<std::size_t>(sizes_.leaves);
  }

  // Without `halt`, a slow batch watches for an interrupt by itself.
  void settle_batch(const FrontierPlan<T>& plan, const ClassifierPlan<T>& classifier,
                    const volatile int* halt = nullptr) {
    const Pass& pass = classifier.pass;
    const std::int64_t taken =
        boxes_to_take(pending, sizes_.stack, pass.depth, sizes_.batch >> pass.fan.bits);
    const int count = fill_batch(taken, pass.fan);
    const Batch<T> batch{cells_.data(),   bounds_.data(),
                         scratch_.data(), &count,
                         sizes_.batch,    cells_.data() + variables_ * sizes_.batch,
                         nullptr,         halt};
    halt != nullptr ? plan.enclosure->bound(batch) : bound_interruptibly(*plan.enclosure, batch);
    if (halt != nullptr && *halt != 0) return;

    BatchOutput<T> out{box(pending - taken), tally.data(), {}};
    if (pass.keeps_boxes) room_.resize(kept_kinds * room_for_a_kind());
    for (int kind = 0; kind < kept_kinds && pass.keeps_boxes; ++kind)
      out.leaves[kind] = &room_[kind * room_for_a_kind()];
    TESSERA_PICK_ISA(isa_, settle(classifier, batch, out));
    pending = (out.children - box(0)) / static_cast<std::int64_t>(width_);
    for (int kind = 0; kind < kept_kinds && pass.keeps_boxes; ++kind)
      leaves[kind].insert(leaves[kind].end(), &room_[kind * room_for_a_kind()], out.leaves[kind]);
  }

  // Removes every second box from the bottom up, at most `max_boxes`, handing each to `take`.
  template <class Take>
  void shed(std::int64_t max_boxes, const Take& take) {
    const std::int64_t shed = std::min(pending / 2, max_boxes);
    for (std::int64_t k = 0; k < shed; ++k) {
      take(box(2 * k));
      std::copy_n(box(2 * k + 1), width_, box(k));
    }
    if (shed > 0) std::copy(box(2 * shed), box(pending), box(shed));
    pending -= shed;
  }

 private:
  [[nodiscard]] std::size_t room_for_a_kind() const {
    return sizes_.batch * std::max(variables_ * max_peels, region_width_);
  }

  // The boxes stay on the stack until their children replace them.
  int fill_batch(std::int64_t taken, const Fan& fan) {
    const int count = static_cast<int>(taken << fan.bits);
    for (std::size_t i = 0; i < width_; ++i) {
      const Code<T>* from = box(pending - taken) + i;
      Code<T>* row = cells_.data() + i * sizes_.batch;
      if (fan.bits == 0 || i == variables_) {
        for (int k = 0; k < count; ++k) row[k] = from[(k >> fan.bits) * width_];
      } else {
        for (int k = 0; k < count; ++k) {
          row[k] = fan.cell(from[(k >> fan.bits) * width_], static_cast<int>(i), k);
        }
      }
    }
    return count;
  }

  Isa isa_;
  StackSizes sizes_;
  std::size_t variables_, width_, region_width_;
  Buffer<Code<T>> stack_;  // a row for each box
  Buffer<Code<T>> cells_;
  Buffer<T> bounds_;
  Buffer<T> scratch_;
  Cells room_;  // for the leaves of one batch
};

template <class T>
class CpuFrontier final : public Frontier {
 public:
  CpuFrontier(const Device& device, FrontierPlan<T> plan, const StackSizes& sizes)
      : plan_(std::move(plan)),
        classifier_(make_classifier(plan_, plan_.targets.data(), plan_.gates.data())),
        width_(classifier_.shape.variables + 1),
        batch_(sizes.batch),
        max_transfer_(sizes.stack / 4) {
    for (int thread = 0; thread < device.threads; ++thread) {
      workers_.emplace_back(device, classifier_.shape, sizes);
    }
  }

  void begin(const Pass& pass) override {
    classifier_.pass = pass;
    for (Worker<T>& worker : workers_) {
      worker.pending = 0;
      worker.leaves = {};
    }
    clear_tally();
  }

  void advance(bool briefly) override {
    seconds_ = briefly ? brief_seconds : step_seconds;
    const volatile int never = 0;
    if (operations() < slow_on_cpu) return settle_for_a_while(&never);
    run_interruptibly([&](const volatile int* halt) { settle_for_a_while(halt); });
  }

  [[nodiscard]] std::size_t batch_size() const override { return batch_ * workers_.size(); }
  [[nodiscard]] double operations() const override { return classifier_.shape.operations; }

  [[nodiscard]] std::size_t pending() const override {
    std::size_t total = 0;
    for (const Worker<T>& worker : workers_) total += worker.pending;
    return total;
  }

  [[nodiscard]] std::size_t appetite() const override {
    return pending() < workers_.size() ? max_transfer_ * workers_.size() : 0;
  }

  void push(std::span<const std::uint64_t> boxes) override {
    const std::size_t count = boxes.size() / width_;
    for (std::size_t k = 0, next = 0; k < workers_.size(); ++k) {
      for (Worker<T>& worker = workers_[k]; next < count * (k + 1) / workers_.size(); ++next) {
        Code<T>* to = worker.box(worker.pending++);
        for (std::size_t i = 0; i < width_; ++i)
          to[i] = narrow_pending<T>(boxes[next * width_ + i], i + 1 < width_);
      }
    }
  }

  Cells give_away() override {
    Cells boxes;
    for (Worker<T>& worker : workers_) {
      worker.shed(max_transfer_, [&](const Code<T>* box) { append(box, box + width_, boxes); });
    }
    return boxes;
  }

  void visit_pending(const std::function<void(Cells&)>& look) override {
    for (const Worker<T>& worker : workers_) {
      Cells boxes;
      append(worker.box(0), worker.box(worker.pending), boxes);
      look(boxes);
    }
  }

  View<std::uint64_t> tally() override { return host_view(tally_); }

  void clear_tally() override {
    tally_.assign(tally_words(classifier_.pass.depth), 0);
    for (Worker<T>& worker : workers_) worker.tally = tally_;
  }

  Leaves take_leaves() override {
    for (int status = 0; status < kept_kinds; ++status) {
      taken_[status].clear();
      for (Worker<T>& worker : workers_) {
        Cells& own = worker.leaves[status];
        taken_[status].insert(taken_[status].end(), own.begin(), own.end());
        own.clear();
      }
    }
    return {taken_[0], taken_[1], taken_[2], taken_[kept_regions]};
  }

 private:
  void settle_for_a_while(const volatile int* halt) {
    const Stopwatch step;
    const auto has_room = [](const Worker<T>& worker) { return worker.has_room_for_leaves(); };
    while (pending() > 0 && step.seconds() < seconds_ && std::ranges::all_of(workers_, has_room)) {
      const bool is_worth_threads =
          pending() > 1 && static_cast<double>(pending()) * operations() > operations_to_share;
      if (is_worth_threads) share_out();
      std::atomic<bool> pause = false;
      const int threads = static_cast<int>(workers_.size());
#pragma omp parallel for num_threads(threads) \
    schedule(static, 1) if (threads > 1 && is_worth_threads)
      for (int thread = 0; thread < threads; ++thread) {
        Worker<T>& worker = workers_[thread];
        while (worker.pending > 0) {
          worker.settle_batch(plan_, classifier_, halt);
          if (pause.load(std::memory_order_relaxed) || step.seconds() >= seconds_ ||
              !worker.has_room_for_leaves() || !is_worth_threads) {
            break;
          }
        }
        pause.store(true, std::memory_order_relaxed);
      }
    }
    gather_tallies();
  }

  void append(const Code<T>* first, const Code<T>* last, Cells& boxes) const {
    for (; first != last; ++first)
      boxes.push_back(widen_pending<T>(*first, (boxes.size() + 1) % width_ != 0));
  }

  // This runs after every step, long before a thread's low words could overflow.
  void gather_tallies() {
    for (Worker<T>& worker : workers_) {
      for (std::size_t word = 0; word < tally_.size(); ++word) {
        tally_[word] += std::exchange(worker.tally[word], 0);
      }
    }
    for (int depth = 0; depth <= classifier_.pass.depth; ++depth)
      carry_shares(tally_.data(), depth);
    carry_masses(tally_.data() + tally_.size());
  }

  void share_out() {
    for (Worker<T>& idle : workers_) {
      if (idle.pending > 0) continue;
      Worker<T>& busiest = *std::ranges::max_element(workers_, {}, &Worker<T>::pending);
      busiest.shed(max_transfer_,
                   [&](const Code<T>* box) { std::copy_n(box, width_, idle.box(idle.pending++)); });
    }
  }

  FrontierPlan<T> plan_;
  ClassifierPlan<T> classifier_;
  std::size_t width_;  // the words of a pending box
  std::size_t batch_;
  std::int64_t max_transfer_;  // the most boxes that an empty stack is given
  double seconds_ = 0;         // of the step under way
  std::vector<Worker<T>> workers_;
  std::vector<std::uint64_t> tally_;
  std::array<Cells, kept_kinds> taken_;
};

}  // namespace

template <class T>
std::unique_ptr<Frontier> make_cpu_frontier(const Device& device, FrontierPlan<T> plan,
                                            const StackSizes& sizes) {
  return std::make_unique<CpuFrontier<T>>(device, std::move(plan), sizes);
}

template <class T>
std::vector<Cells> inner_boxes_at(const FrontierPlan<T>& plan, Pass pass, const Cells& points) {
  ClassifierPlan<T> classifier = make_classifier(plan, plan.targets.data(), plan.gates.data());
  classifier.pass = pass;
  classifier.pass.keeps_boxes = true;
  const int variables = classifier.shape.variables;
  Worker<T> worker({}, classifier.shape, one_box_sizes);
  worker.tally.resize(tally_words(pass.depth));
  std::vector<Cells> found;
  for (auto point = points.begin(); point != points.end(); point += variables) {
    const auto holds = [&](const Code<T>* box) {
      return std::equal(box, box + variables, point, [](Code<T> side, std::uint64_t at) {
        const std::uint64_t code = widen_code<T>(side);
        return code - half_width(code) <= at && at < code + half_width(code);
      });
    };
    std::fill_n(worker.box(0), variables, narrow_code<T>(whole_side));
    worker.box(0)[variables] = 0;
    for (worker.pending = 1; worker.pending > 0;) {
      worker.leaves = {};
      worker.settle_batch(plan, classifier);
      if (worker.pending == 2 && holds(worker.box(1)))
        std::copy_n(worker.box(1), variables + 1, worker.box(0));
      worker.pending = worker.pending > 0 && holds(worker.box(0)) ? 1 : 0;
    }
    found.push_back(worker.leaves[static_cast<int>(BoxStatus::inner)]);
  }
  return found;
}

Cells inner_box_within(const FrontierPlan<double>& plan, const Cells& box) {
  constexpr int max_halvings = 20000;
  ClassifierPlan<double> classifier = make_classifier(plan, plan.targets.data(), plan.gates.data());
  const int variables = classifier.shape.variables;
  Worker<double> worker({}, classifier.shape, one_box_sizes);
  // In a pass that ends at the box's own depth it is measured, and in a deeper one it is halved.
  const auto settle = [&](const Cells& one, int depth) {
    classifier.pass = {.depth = depth};
    worker.tally.assign(tally_words(depth), 0);
    std::ranges::transform(one, worker.box(0), narrow_code<double>);
    worker.box(0)[variables] = 0;
    worker.pending = 1;
    worker.settle_batch(plan, classifier);
  };
  int depth = 0;
  for (const std::uint64_t code : box) depth += cell_bits - 1 - std::countr_zero(code);

  // An entry is the lower and upper bounds on a box's share in the set, its depth and its codes.
  std::priority_queue<std::tuple<std::uint64_t, std::uint64_t, int, Cells>> open;
  std::vector<Cells> parts{box};
  for (int halvings = 0; halvings < max_halvings; ++halvings) {
    check_interrupt();
    for (const Cells& part : parts) {
      settle(part, depth);
      const std::uint64_t* row = &worker.tally[std::size_t{1} * depth * TallyWord::count];
      if (row[TallyWord::inner] > 0) return part;
      if (row[TallyWord::open] > 0)
        open.emplace(row[TallyWord::surely_low], row[TallyWord::maybe_low], depth, part);
    }
    if (open.empty()) break;
    depth = std::get<int>(open.top()) + 1;
    settle(std::get<Cells>(open.top()), depth);
    open.pop();
    parts.assign(worker.pending, Cells(variables));
    for (int half = 0; half < worker.pending; ++half)
      std::transform(worker.box(half), worker.box(half) + variables, parts[half].begin(),
                     widen_code<double>);
  }
  return {};
}

template std::vector<Cells> inner_boxes_at(const FrontierPlan<float>&, Pass, const Cells&);
template std::vector<Cells> inner_boxes_at(const FrontierPlan<double>&, Pass, const Cells&);
template std::unique_ptr<Frontier> make_cpu_frontier(const Device&, FrontierPlan<float>,
                                                     const StackSizes&);
template std::unique_ptr<Frontier> make_cpu_frontier(const Device&, FrontierPlan<double>,
                                                     const StackSizes&);

}  // namespace tessera::kernels
