#include "learn/tsetlin/cost.hpp"

#include <bit>

namespace tessera::tsetlin {
namespace {

constexpr double usual_processors = 132;  // an H100's

// The figures in this file are fitted to the shapes in docs/benchmarks.md.
double gpu_update(const kernel::Shape& shape, int banks) {
  const double rounds = std::max(banks / usual_processors, 1.0);
  const double words = 1.0 * shape.clauses * shape.words;
  const double processors = std::max(usual_processors / banks, 1.0);
  if (shape.convolves())
    return rounds * (1e-5 + 1.3e-9 * words * shape.patches.words() / processors);
  if (shape.fuzzy > 0 || shape.coalesced > 0) return rounds * (1.3e-6 + 1e-10 * words / processors);
  const double blocks = std::max(std::min(processors, words / 4096), 1.0);
  return rounds * (1e-6 + 3e-10 * words / blocks + 2.5e-8 * shape.words);
}

int banks_of_a_rank(const Machine& machine, int ranks) {
  return (machine.banks() + ranks - 1) / ranks;
}

}  // namespace

double cpu_update(const kernel::Shape& shape, int threads) {
  if (shape.sparse) return 1e-6 * shape.clauses;
  const double vectors = shape.clauses * static_cast<double>(effort_of(shape, 8));
  const double seconds = 2.5e-7 + 2.5e-9 * vectors / std::clamp<double>(vectors / 1500, 1, threads);
  return shape.fuzzy > 0 ? seconds / 3 : seconds;
}

bool gpu_pays(const Machine& machine, RowCounts rows, int epochs, int ranks, int runs,
              int threads) {
  const kernel::Shape shape = machine.shape();
  if (shape.sparse) return false;
  const int banks = banks_of_a_rank(machine, ranks);
  const double passes = rows.training * epochs * runs;
  const double updates = passes * machine.rule().updates_per_row() / machine.banks();
  const int rounds = (banks + threads - 1) / threads;
  // The first epochs give the most feedback, and each ends with every class's votes for every row.
  const double on_cpu =
      rounds * cpu_update(shape, std::max(threads / banks, 1)) * (1 + 6.0 / epochs);
  return kernels::gpu_start_seconds + updates * gpu_update(shape, banks) <
         updates * on_cpu + 3e-9 * passes * banks;
}

// A sparse clause is taken to hold some thousands of automata. Its rows were counted as they came.
double bytes_needed(const Machine& machine, RowCounts rows, int ranks, bool on_gpu, int threads) {
  const kernel::Shape shape = machine.shape();
  const int banks = banks_of_a_rank(machine, ranks);
  const double weights = 8 * static_cast<double>(shape.weights());
  if (shape.sparse)
    return banks * (weights + 16.0 * shape.clauses * std::min(shape.features, 2000));
  const int words = on_gpu             ? shape.words
                    : shape.words <= 8 ? static_cast<int>(std::bit_ceil(1U * shape.words))
                                       : (shape.words + 7) / 8 * 8;
  // The planes, and the clauses again as they vote; on the CPU, also one bank on its way in or out.
  const double per_bank = shape.clauses * (8.0 * words * (shape.counters + 2) + 32);
  double bytes = per_bank * (banks + (on_gpu ? 0 : 1));
  bytes += shape.coalesced * 8.0 * shape.clauses * (shape.words + 4);
  if (shape.convolves()) {
    // Each thread or block has the patches' columns, and on a GPU each clause has one too.
    const double matches = 1.0 * shape.clauses * shape.patches.words();
    const double columns = 1.0 * shape.features * shape.patches.words();
    bytes += 8 * (on_gpu ? matches * banks + columns * std::max<double>(banks, usual_processors)
                         : columns * threads);
  }
  const double augmented = machine.settings.augments() ? rows.training : 0;
  return bytes + 8 * ((rows.all + augmented) * shape.row_words + 2 * rows.all);
}

}  // namespace tessera::tsetlin
