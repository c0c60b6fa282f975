#include "prove/verify/workers.hpp"

#include <omp.h>

#include "core/parallel.hpp"
#include "kernels/enclosure/interruptible.hpp"

namespace tessera::prove::verify {
namespace {

constexpr std::size_t vector_of_boxes = kernels::column_block;

// These are multiplications. A thread or a GPU takes about 30 ms for the first two, and a GPU's
// launches for one node take as long as a thread does for the third.
constexpr double thread_step = 4e8, gpu_step = 1e11, launch_cost = 3e5;
// One thread moves each box to a GPU and back, which takes as long as this many.
constexpr double transfer_cost = 1e4;
constexpr std::size_t max_gpu_boxes = 1 << 15, max_gpu_bytes = std::size_t{1} << 32;

Boxes last_of(Boxes boxes, std::size_t count) { return boxes.part(boxes.size() - count, count); }

int own_thread(int threads, std::size_t parts) {
  return threads == 1 || parts < 2 ? 0 : omp_get_thread_num();
}

}  // namespace

Workers::Engine::Engine(const kernels::Device& device, const Query& query)
    : graph(std::make_shared<const DeviceGraph>(device, query.graph, DeviceGraph::Use::bounds)),
      crown(graph, Crown::Slopes::adaptive, query.variables) {
  for (int thread = 0; thread < (device.gpu ? 1 : device.threads); ++thread) {
    planes.emplace_back(crown);
    attackers.emplace_back(query, graph);
  }
}

Workers::Workers(const Context& context, const Query& query)
    : context_(context),
      query_(query),
      cpu_({context.device().threads, context.device().isa}, query),
      branchers_(context.device().threads, Brancher(query)),
      attack_cost_(Attacker::evaluations * (query.graph.cost() + 100)) {
  std::size_t clauses = 0;
  for (const Case& one : query.cases) clauses = std::max(clauses, one.clauses.size());
  bound_cost_ = cpu_.crown.operations(static_cast<int>(clauses)) + 1e4;
  words_per_box_ = cpu_.crown.words_per_box() + 2 * cpu_.attackers[0].words_per_box() +
                   clauses * (2 * cpu_.crown.plane_words() + 6);
  const double bytes = sizeof(double) * vector_of_boxes * static_cast<double>(words_per_box_);
  const auto memory = static_cast<double>(context.host_memory());
  if (bytes > memory)
    throw InputError("this network needs at least " + format_size(bytes * 1.01) +
                     " a rank, but has " + format_size(memory) + "; raise --memory");
  threads_ = static_cast<int>(std::clamp<double>(memory / 2 / bytes, 1, context.device().threads));
}

std::size_t Workers::gpu_share(std::size_t boxes, double cost, std::size_t launches) {
  const kernels::Device& device = context_.device();
  if (!device.gpu || cost < transfer_cost * threads_) return 0;
  const std::size_t room =
      std::min(context_.memory() / 2, max_gpu_bytes) / (sizeof(double) * words_per_box_);
  const double affordable = gpu_step * 2 / device.gpu->info().double_slowdown / cost;
  const std::size_t most =
      std::min({room, max_gpu_boxes, static_cast<std::size_t>(affordable) + vector_of_boxes});
  const std::size_t count = std::min(boxes, most / vector_of_boxes * vector_of_boxes);
  const double vectors =
      std::ceil(static_cast<double>(count) / static_cast<double>(vector_of_boxes * threads_));
  if (vectors * vector_of_boxes * cost <
      launch_cost * static_cast<double>(launches * query_.graph.nodes.size()))
    return 0;
  if (!gpu_) gpu_.emplace(device, query_);
  return count;
}

template <class Work>
std::size_t Workers::on_threads(Boxes boxes, double cost, bool substitutes, const Work& work) {
  // A slow box fills the vectors by itself, with the columns of its back-substitutions.
  const bool is_slow = cost * vector_of_boxes > 8 * thread_step;
  const std::size_t each = is_slow && substitutes ? 1 : vector_of_boxes;
  const auto turns = static_cast<std::size_t>(thread_step / (cost * vector_of_boxes)) + 1;
  const Boxes taken = last_of(boxes, std::min(boxes.size(), turns * each * threads_));
  const std::size_t parts = (taken.size() + each - 1) / each;
  const auto run = [&](const volatile int* halt) {
    parallel_for(threads_, parts, [&](std::size_t part) {
      work(own_thread(threads_, parts), taken.part(part * each, each), halt);
    });
  };
  is_slow ? kernels::run_interruptibly(run) : run(nullptr);
  return taken.size();
}

std::size_t Workers::bound(Boxes boxes, std::vector<Outcome>& outcomes) {
  constexpr std::size_t launches = 8, boxes_to_decide = 128;
  outcomes.assign(branchers_.size(), {});
  const std::size_t count = gpu_share(boxes.size(), bound_cost_, launches);
  if (count == 0 || !gpu_) {
    return on_threads(
        boxes, bound_cost_, true, [&](int thread, Boxes part, const volatile int* halt) {
          Planes& planes = cpu_.planes[thread];
          planes.find(query_, part, halt);
          Words& children = outcomes[thread].children;
          const std::size_t earlier = children.size();
          for (std::size_t i = 0; i < part.size() && (halt == nullptr || *halt == 0); ++i)
            branchers_[thread].decide(part[i], planes.of_box(i), outcomes[thread]);
          cpu_.attackers[thread].rank(std::span(children).subspan(earlier));
        });
  }
  const Boxes taken = last_of(boxes, count);
  Planes& planes = gpu_->planes[0];
  planes.find(query_, taken, nullptr);
  const int threads = static_cast<int>(branchers_.size());
  const std::size_t parts = (count + boxes_to_decide - 1) / boxes_to_decide;
  parallel_for(threads, parts, [&](std::size_t part) {
    const int thread = own_thread(threads, parts);
    for (std::size_t i = part * boxes_to_decide; i < std::min(count, (part + 1) * boxes_to_decide);
         ++i)
      branchers_[thread].decide(taken[i], planes.of_box(i), outcomes[thread]);
  });
  Words& children = outcomes[0].children;
  for (Outcome& other : std::span(outcomes).subspan(1)) {
    children.insert(children.end(), other.children.begin(), other.children.end());
    other.children.clear();
  }
  gpu_->attackers[0].rank(children);
  return count;
}

std::size_t Workers::attack(Boxes boxes, Attacker::Start start, std::vector<Candidate>& found) {
  if (const std::size_t count = gpu_share(boxes.size(), attack_cost_, Attacker::evaluations);
      count > 0 && gpu_) {
    gpu_->attackers[0].attack(last_of(boxes, count), start, nullptr, found);
    return count;
  }
  std::vector<std::vector<Candidate>> by_thread(threads_);
  const std::size_t count =
      on_threads(boxes, attack_cost_, false, [&](int thread, Boxes part, const volatile int* halt) {
        cpu_.attackers[thread].attack(part, start, halt, by_thread[thread]);
      });
  for (std::vector<Candidate>& own : by_thread) std::ranges::move(own, std::back_inserter(found));
  return count;
}

}  // namespace tessera::prove::verify
