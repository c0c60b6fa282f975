#include "learn/tsetlin/coverage.hpp"

#include <bit>

#include "core/parallel.hpp"
#include "kernels/tsetlin/voter.hpp"
#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

using kernel::Word;

constexpr std::size_t block_words = 64;  // So few words of rows that a block's columns stay cached.
constexpr double max_costly_tests = 2e8;  // A test is of one clause on one patch.
constexpr std::size_t max_sparse_rows = 50000;

using Block = std::array<Word, block_words>;

// Clears the rows in which `strength` of a clause's literals have failed. Their count lies in bit
// planes, and starts so high that it then overflows.
class Failures {
 public:
  Failures(int strength, std::size_t words)
      : planes_(std::bit_width(static_cast<unsigned>(strength - 1))), words_(words) {
    for (std::size_t plane = 0; plane < planes_.size(); ++plane)
      planes_[plane].fill((static_cast<unsigned>(-strength) >> plane & 1U) != 0 ? ~Word{0} : 0);
  }

  // The literal holds where the column, XOR `flip`, is set.
  void add(const Word* column, Word flip, Block& holds) {
    const std::size_t words = words_;
    for (Block& plane : planes_) {
#pragma omp simd
      for (std::size_t i = 0; i < words; ++i) {
        const Word carry = ~(column[i] ^ flip);
        no_carry_[i] = ~(carry & plane[i]);
        plane[i] ^= carry;
      }
      column = no_carry_.data();
      flip = 0;
    }
#pragma omp simd
    for (std::size_t i = 0; i < words; ++i) holds[i] &= column[i] ^ flip;
  }

 private:
  std::vector<Block> planes_;
  std::size_t words_;
  Block no_carry_{};
};

struct Counter {
  const Data& data;
  const Voting& voting;
  int first_class;
  std::size_t stride;
  int threads;
  const kernel::Shape& shape = voting.shape;
  std::span<const kernel::Clauses> classes = voting.classes;
  const Rows& rows = data.rows(Set::training);
  bool has_classes = !data.machine.target.is_regression();
  std::vector<Coverage::Clause> found =
      std::vector<Coverage::Clause>(classes.size() * shape.clauses);

  // Calls `count(actions, class, coverage)` for each clause that can vote.
  template <class Count>
  void each_clause(const Count& count) {
    parallel_for(threads, (found.size() + 63) / 64, [&](std::size_t part) {
      for (std::size_t i = 64 * part; i < std::min(found.size(), 64 * (part + 1)); ++i) {
        const auto actions =
            actions_of(shape, classes[i / shape.clauses], static_cast<int>(i % shape.clauses));
        if (takes_part(shape, actions))
          count(actions, first_class + static_cast<int>(i / shape.clauses), found[i]);
      }
    });
  }

  [[nodiscard]] double hit(std::size_t row, int number) const {
    return !has_classes ? rows.truths[row] : data.has_class(rows.truths[row], number) ? 1 : 0;
  }

  // Each feature becomes a column with a bit for each of the rows that are counted.
  void count_by_columns(std::size_t first, std::size_t count) {
    const std::size_t words = (count + 63) / 64;
    std::vector<Word> columns(shape.features * words), of_class(classes.size() * words), all(words);
    std::vector<Word> narrowed;
    if (shape.sparse) voting.narrow(rows.lists, first, count, stride, narrowed);
    for (std::size_t row = 0; row < count; ++row) {
      const Word bit = Word{1} << row % 64;
      all[row / 64] |= bit;
      for (int own = 0; has_classes && own < std::ssize(classes); ++own) {
        if (data.has_class(rows.truths[first + row * stride], first_class + own))
          of_class[own * words + row / 64] |= bit;
      }
      const Word* bits = shape.sparse ? &narrowed[row * shape.half]
                                      : &rows.bits[(first + row * stride) * shape.half];
      for (std::size_t word = 0; word < std::size_t{1} * shape.half; ++word) {
        for (Word left = bits[word]; left != 0; left &= left - 1)
          columns[(64 * word + std::countr_zero(left)) * words + row / 64] |= bit;
      }
    }
    each_clause([&](std::span<const Word> actions, int number, Coverage::Clause& own) {
      Failures failures(shape.strength(kernel::size_of(actions), 0), words);
      Block holds{};
      std::ranges::copy(all, holds.begin());
      for (int word = 0; word < shape.words; ++word) {
        const Word flip = word < shape.half ? 0 : ~Word{0};
        for (Word left = actions[word]; left != 0; left &= left - 1)
          failures.add(&columns[(64 * (word % shape.half) + std::countr_zero(left)) * words], flip,
                       holds);
      }
      for (std::size_t i = 0; i < words; ++i) {
        own.rows += std::popcount(holds[i]);
        if (has_classes)
          own.hits += std::popcount(holds[i] & of_class[(number - first_class) * words + i]);
        for (Word left = has_classes ? 0 : holds[i]; left != 0; left &= left - 1)
          own.hits += rows.truths[first + (64 * i + std::countr_zero(left)) * stride];
      }
    });
  }

  void count_on_patches(std::size_t row) {
    const std::vector<Word> features = patch_features(shape, &rows.bits[row * shape.row_words]);
    each_clause([&](std::span<const Word> actions, int number, Coverage::Clause& own) {
      for (std::size_t first = 0; first < features.size(); first += shape.half) {
        int word = 0;
        while (word < shape.words && (actions[word] & ~shape.true_in(&features[first], word)) == 0)
          ++word;
        if (word < shape.words) continue;
        own = {own.rows + 1, own.hits + hit(row, number)};
        return;
      }
    });
  }
};

}  // namespace

std::size_t counting_stride(const kernel::Shape& shape, std::size_t classes, std::size_t rows) {
  if (shape.sparse) return rows / max_sparse_rows + 1;
  if (!shape.convolves() && shape.fuzzy == 0) return 1;
  const double tests = static_cast<double>(classes * rows) * shape.clauses *
                       (shape.convolves() ? shape.patches.count() : shape.words);
  return std::clamp<std::size_t>(static_cast<std::size_t>(tests / max_costly_tests), 1,
                                 rows / 200 + 1);
}

std::vector<Coverage::Clause> count_coverage(const Data& data, const Voting& voting,
                                             int first_class, std::size_t stride, int threads) {
  if (voting.classes.empty()) return {};
  Counter counter{data, voting, first_class, stride, threads};
  const kernel::Shape& shape = voting.shape;
  const Rows& rows = counter.rows;
  // Very wide rows take fewer at a time.
  const std::size_t block =
      64 * std::clamp<std::size_t>((std::size_t{1} << 22U) / shape.features, 1, block_words);
  for (std::size_t row = 0; row < rows.size(); row += stride * (shape.convolves() ? 1 : block))
    shape.convolves()
        ? counter.count_on_patches(row)
        : counter.count_by_columns(row, std::min(block, (rows.size() - row + stride - 1) / stride));
  return std::move(counter.found);
}

void write_coverage(store::Writer& file, const Coverage& coverage) {
  file.record("counted_rows", coverage.rows);
  file.add_table("coverage", 2, store::Element::float64);
  std::vector<double> cells;
  for (const Coverage::Clause& clause : coverage.clauses)
    cells.insert(cells.end(), {clause.rows, clause.hits});
  file.append_reals("coverage", cells);
}

Coverage read_coverage(const store::Reader& file, std::size_t clauses) {
  if (!file.has("coverage")) return {};
  Coverage made{file.record<std::uint64_t>("counted_rows"), {}};
  const std::vector<double> cells = file.reals("coverage");
  store::expect(cells.size() == 2 * clauses, "its coverage does not fit its clauses");
  for (std::size_t at = 0; at < cells.size(); at += 2) {
    store::expect(cells[at] >= 0 && cells[at] <= static_cast<double>(made.rows) &&
                  std::isfinite(cells[at + 1]));
    made.clauses.push_back({cells[at], cells[at + 1]});
  }
  return made;
}

}  // namespace tessera::tsetlin
