#include "prove/verify/splitter.hpp"

#include <omp.h>

#include <numeric>

#include "core/parallel.hpp"
#include "kernels/enclosure/interruptible.hpp"

namespace tessera::prove::verify {
namespace {

using kernels::dual::Column;
using kernels::dual::Unit;

constexpr std::size_t header_units = 2 * BoxWord::ends;

// What a row holds in the place of a box's refuted clauses.
struct Plan {
  std::uint32_t split = 0;  // one more than the unit of the neuron to split, or 0
  std::uint32_t tries = 0;  // how often it has been bounded since its last split
};

Plan plan_of(Box row) { return std::bit_cast<Plan>(row[BoxWord::refuted]); }

// A subproblem is bounded again, rather than split, if better dual variables should gain more.
// After the first few tries, each has twice the steps of the last, and ends with shorter ones.
// Those after the last doubling move the inputs ever more slowly instead.
constexpr std::uint32_t short_tries = 2;
constexpr int max_doublings = 10;
// A subproblem is tight if its best split, made in this share of all slots, would not close it. It
// is then all but a linear program, which holds a counterexample or needs more steps.
constexpr double tight_share = 0.25;
// After so many tries, one that cannot be split is undecided.
constexpr std::uint32_t max_tries = 16;

// After so many, even a tight one is split. With many slots, long tries seldom repay their cost.
std::uint32_t max_tight_tries(int slots) { return slots <= 64 ? 10 : 4; }

int long_tries(Box row) {
  return static_cast<int>(std::clamp(plan_of(row).tries, short_tries, max_tries) - short_tries);
}

// Of rows that are grouped, those at the end that take the same steps.
Boxes last_alike(Boxes rows) {
  const int last = long_tries(rows[rows.size() - 1]);
  std::size_t first = 0;
  for (std::size_t stride = std::bit_floor(rows.size()); stride > 0; stride /= 2) {
    if (first + stride < rows.size() && long_tries(rows[first + stride - 1]) < last)
      first += stride;
  }
  return rows.part(first, rows.size());
}

// These are multiplications. A thread takes about 10 ms for the first and a GPU 30 ms for the
// second, and a GPU's launches for one pass through a node take as long as a thread for the third.
constexpr double split_thread_step = 2e8, split_gpu_step = 2e11, node_launch_cost = 1e5;
constexpr std::size_t thread_columns = 32, max_gpu_columns = 1 << 16;
constexpr std::size_t max_batch_bytes = std::size_t{1} << 32;

std::span<const Unit> units_of(std::span<const std::uint64_t> rows) {
  return std::span(reinterpret_cast<const Unit*>(rows.data()), 2 * rows.size())
      .subspan(header_units);
}

}  // namespace

Splitter::Engine::Engine(std::shared_ptr<const DeviceGraph> graph, int threads)
    : layers(std::move(graph)) {
  for (int thread = 0; thread < threads; ++thread) crowns.emplace_back(layers);
}

Splitter::Splitter(const Context& context, const Query& query, const Root& root,
                   std::shared_ptr<const DeviceGraph> graph)
    : context_(context),
      query_(query),
      root_(root),
      cpu_(std::move(graph), context.device().threads) {}

void Splitter::group(Words& words) const {
  const Boxes rows = Boxes::of_width(words, root_.width());
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](std::size_t place) { return long_tries(rows[place]); };
  if (std::ranges::is_sorted(order, {}, key)) return;
  std::ranges::stable_sort(order, {}, key);
  Words sorted;
  sorted.reserve(words.size());
  for (const std::size_t place : order) rows.copy(place, sorted);
  words = std::move(sorted);
}

void Splitter::append_root(std::uint64_t term, Words& to) const {
  const RootState& state = root_.state();
  to.insert(to.end(), {mixed(mixed(3, state.origin), term), term});
  to.resize(to.size() + root_.width() - 2);
}

template <class Work>
std::size_t Splitter::share(std::size_t items, std::size_t columns, const BetaCrown::Batch& shape,
                            const Work& work) {
  constexpr std::size_t block = kernels::dual::block;
  const kernels::Device& device = context_.device();
  const double cost = root_.cost(shape.node, shape.iterations);
  const std::size_t bytes = BetaCrown::bytes_per_column(root_.relaxed(), shape);
  const std::size_t room = context_.host_memory() / 2 / bytes / block;  // in blocks
  if (bytes * block > context_.host_memory())
    throw InputError("this network needs at least " +
                     format_size(1.01 * static_cast<double>(bytes * block)) + " a rank, but has " +
                     format_size(static_cast<double>(context_.host_memory())) + "; raise --memory");
  const std::size_t threads = std::clamp<std::size_t>(room, 1, device.threads);
  const std::size_t blocks_each = (items * columns + block * threads - 1) / (block * threads);

  const double launches = (2.0 * shape.iterations + 2) * (shape.node + 3);
  const std::size_t gpu_blocks = std::min(context_.memory() / 2, max_batch_bytes) / bytes / block;
  if (device.gpu && gpu_blocks > 0 &&
      static_cast<double>(blocks_each * block) * cost > launches * node_launch_cost) {
    if (!gpu_)
      gpu_.emplace(
          std::make_shared<const DeviceGraph>(device, query_.graph, DeviceGraph::Use::gradients),
          1);
    gpu_->layers.update(root_.relaxed(), shape.node);
    const std::size_t most = std::min({gpu_blocks * block, max_gpu_columns,
                                       static_cast<std::size_t>(split_gpu_step / cost) + block});
    // Batches of equal size leave no small one at the end.
    const std::size_t batches = (items - 1) / (most / columns) + 1,
                      count = (items - 1) / batches + 1;
    work(gpu_->crowns[0], 0, items - count, count, nullptr);
    return count;
  }

  cpu_.layers.update(root_.relaxed(), shape.node);
  const std::size_t width = block * std::clamp<std::size_t>(std::min(room / threads, blocks_each),
                                                            1, thread_columns / block);
  const double part_cost = cost * static_cast<double>(width);
  const std::size_t each = width / columns,
                    turns = static_cast<std::size_t>(split_thread_step / part_cost) + 1;
  const std::size_t count = std::min(items, turns * each * threads),
                    parts = (count + each - 1) / each;
  const auto run = [&](const volatile int* halt) {
    parallel_for(static_cast<int>(threads), parts, [&](std::size_t part) {
      const int thread = threads == 1 || parts < 2 ? 0 : omp_get_thread_num();
      work(cpu_.crowns[thread], thread, items - count + part * each,
           std::min(each, count - part * each), halt);
    });
  };
  part_cost > 16 * split_thread_step ? kernels::run_interruptibly(run) : run(nullptr);
  return count;
}

std::size_t Splitter::tighten(std::span<const std::uint64_t> targets, Words& bounds) {
  const Graph::Id node = root_.state().node;
  const std::vector<Unit> blank(1 + root_.relaxed().units(node));
  const BetaCrown::Batch shape{.node = node, .iterations = root_.iterations(), .records = blank};
  std::vector<Words> found(cpu_.crowns.size());
  const std::size_t done = share(
      targets.size(), 1, shape,
      [&](BetaCrown& crown, int thread, std::size_t first, std::size_t count,
          const volatile int* halt) {
        BetaCrown::Batch batch = shape;
        batch.columns.resize(count);
        for (const std::uint64_t target : targets.subspan(first, count))
          batch.constraints.push_back(
              root_.relaxed().constraint(node, static_cast<int>(target), 0));
        for (const kernels::dual::Result& result : crown.bound(std::move(batch), halt))
          found[thread].insert(found[thread].end(),
                               {targets[first++], std::bit_cast<std::uint64_t>(result.bound)});
      });
  for (const Words& own : found) bounds.insert(bounds.end(), own.begin(), own.end());
  return done;
}

BetaCrown::Batch Splitter::batch_of(Boxes rows, int iterations, bool splits) const {
  BetaCrown::Batch batch{root_.relaxed().last(),   iterations, splits,
                         root_.constraints_each(), {},         2 * rows.width};
  batch.records = units_of(rows.words);
  const int tries = long_tries(rows[0]), doublings = std::min(tries, max_doublings);
  batch.iterations <<= doublings;
  batch.decay = 1 + static_cast<float>(doublings) / 2;
  batch.input_rate = std::ldexp(1.0F, -2 * (tries - doublings));
  for (int place = 0; place < static_cast<int>(rows.size()); ++place) {
    const Plan plan = plan_of(rows[place]);
    const int unit = splits ? static_cast<int>(plan.split) - 1 : -1;
    for (int side = 0; side < (unit < 0 ? 1 : 2); ++side) {
      batch.columns.push_back({place, unit, side});
      std::ranges::copy(root_.constraints(rows[place][BoxWord::origin]),
                        std::back_inserter(batch.constraints));
    }
  }
  return batch;
}

void Splitter::decide(Boxes rows, BetaCrown& crown, int iterations, const volatile int* halt,
                      Outcome& outcome) const {
  BetaCrown::Batch batch = batch_of(rows, iterations, true);
  const std::vector<Column> columns = batch.columns;
  const std::vector<kernels::dual::Result>& results = crown.bound(std::move(batch), halt);
  if (halt != nullptr && *halt != 0) return;
  const int slots = root_.relaxed().slots(root_.relaxed().last());
  std::vector<int> open;
  std::vector<std::array<std::uint64_t, BoxWord::ends>> headers;
  for (int column = 0; column < std::ssize(columns); ++column) {
    const kernels::dual::Result& result = results[column];
    const Box row = rows[columns[column].record];
    const std::uint64_t id =
        mixed(row[BoxWord::id], 2 * plan_of(row).split + columns[column].is_upper);
    if (result.bound > 0) {
      outcome.add_leaf(mixed(id, std::bit_cast<std::uint64_t>(result.bound)), row[BoxWord::depth]);
      continue;
    }
    const std::uint32_t tries = plan_of(row).tries + 1;
    const bool is_tight = result.score * slots * tight_share < -result.bound;
    const std::uint32_t patience = is_tight                 ? max_tight_tries(slots)
                                   : result.is_concave != 0 ? 0
                                                            : short_tries;
    const bool splits = result.score > 0 && tries > patience;
    if (!splits && tries > max_tries) {
      ++outcome.undecided;
      continue;
    }
    const bool is_suspect = is_tight && tries > short_tries + 1;
    outcome.suspects += is_suspect ? 1 : 0;
    const Plan plan =
        splits ? Plan{static_cast<std::uint32_t>(result.unit) + 1, 0} : Plan{0, tries};
    open.push_back(column);
    headers.push_back({id, row[BoxWord::origin], row[BoxWord::depth] + 1,
                       std::bit_cast<std::uint64_t>(plan),
                       std::bit_cast<std::uint64_t>(is_suspect ? -HUGE_VAL : result.bound)});
  }
  outcome.evaluated += columns.size();
  if (open.empty()) return;

  const std::size_t earlier = outcome.children.size(), pitch = 2 * rows.width;
  outcome.children.resize(earlier + open.size() * rows.width);
  std::uint64_t* children = &outcome.children[earlier];
  crown.save(
      open,
      std::span(reinterpret_cast<Unit*>(children), open.size() * pitch).subspan(header_units));
  const bool has_spare_unit =
      (root_.constraints_each() + root_.relaxed().units(root_.relaxed().last())) % 2 == 1;
  for (const auto& header : headers) {
    std::ranges::copy(header, children);
    children += rows.width;
    if (has_spare_unit) children[-1] &= UINT32_MAX;
  }
}

std::size_t Splitter::bound(Boxes rows, int iterations, std::vector<Outcome>& outcomes) {
  outcomes.assign(cpu_.crowns.size(), {});
  rows = last_alike(rows);
  return share(rows.size(), 2, batch_of(rows.part(0, 1), iterations, true),
               [&](BetaCrown& crown, int thread, std::size_t first, std::size_t count,
                   const volatile int* halt) {
                 decide(rows.part(first, count), crown, iterations, halt, outcomes[thread]);
               });
}

std::size_t Splitter::solve(Boxes rows, int iterations, Words& points) {
  rows = last_alike(rows);
  const std::uint64_t origin = root_.state().origin;
  const std::vector<Side>& sides = query_.cases[origin].sides;
  std::vector<Words> found(cpu_.crowns.size());
  const std::size_t done = share(
      rows.size(), 1, batch_of(rows.part(0, 1), iterations, false),
      [&](BetaCrown& crown, int thread, std::size_t first, std::size_t count,
          const volatile int* halt) {
        crown.bound(batch_of(rows.part(first, count), iterations, false), halt);
        if (halt != nullptr && *halt != 0) return;
        const std::vector<float> solutions = crown.solutions();
        const std::size_t pitch = solutions.size() / std::max<std::size_t>(sides.size(), 1);
        for (std::size_t column = 0; column < count; ++column) {
          found[thread].insert(found[thread].end(),
                               {rows[first + column][BoxWord::id], origin, probe_depth, 0, 0});
          for (std::size_t i = 0; i < sides.size(); ++i) {
            const Enclosed side = sides[i].outer;
            const Enclosed at = kernels::point(midpoint(side) + solutions[i * pitch + column] *
                                                                    (side.hi / 2 - side.lo / 2));
            append_ends({&at, 1}, found[thread]);
          }
        }
      });
  for (const Words& own : found) points.insert(points.end(), own.begin(), own.end());
  return done;
}

}  // namespace tessera::prove::verify
