#include "kernels/tsetlin/voter.hpp"

#include <omp.h>

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "kernels/tsetlin/cpu.hpp"

namespace tessera::kernels::tsetlin {
namespace {

// Returns the number of quads afterwards.
std::uint32_t add_quads(const Shape& shape, std::span<const Word> features,
                        std::vector<Quad>& quads) {
  int filled = 4;
  for (std::size_t word = 0; word < features.size(); ++word) {
    for (Word left = features[word]; left != 0; left &= left - 1) {
      const auto own = static_cast<int>(64 * word + std::countr_zero(left));
      if (shape.convolves() && own >= shape.patches.first_y()) break;
      const std::uint32_t feature = shape.convolves() ? shape.patches.bit_of(own) : own;
      if (filled == 4) {
        quads.push_back({{feature, feature, feature, feature}});
        filled = 0;
      }
      quads.back().features[filled++] = feature;
    }
  }
  if (quads.size() >> 32U != 0)
    throw Error("a rank's clauses have more than 2^34 literals; use more ranks");
  return static_cast<std::uint32_t>(quads.size());
}

}  // namespace

bool takes_part(const Shape& shape, std::span<const Word> actions) {
  Word any = 0;
  for (int word = 0; word < shape.half; ++word) {
    if (shape.fuzzy == 0 && (actions[word] & actions[shape.half + word]) != 0) return false;
    any |= actions[word] | actions[shape.half + word];
  }
  const Reach reach = reach_of(shape, actions);
  return (any != 0 || shape.counts_empty) && reach.left <= reach.right && reach.top <= reach.bottom;
}

int size_of(std::span<const Word> actions) {
  int size = 0;
  for (const Word word : actions) size += std::popcount(word);
  return size;
}

Reach reach_of(const Shape& shape, std::span<const Word> actions) {
  const Patches& patches = shape.patches;
  Reach reach{0, patches.across() - 1, 0, patches.down() - 1};
  const auto restrict_range = [&](int first, int& low, int& high) {
    for (int i = high - 1; i >= 0; --i) {
      if (has_bit(actions.data(), first + i)) low = std::max(low, i + 1);
      if (has_bit(actions.data() + shape.half, first + i)) high = i;
    }
  };
  restrict_range(patches.first_x(), reach.left, reach.right);
  restrict_range(patches.first_y(), reach.top, reach.bottom);
  return reach;
}

Voter::Voter(const Device& device, const Shape& shape, std::span<const Clauses> classes,
             int first_class)
    : device_(device),
      row_words_(shape.row_words),
      first_class_(first_class),
      classes_(static_cast<int>(classes.size())) {
  std::vector<Quad> quads;
  std::vector<ClauseCode> codes;
  std::vector<Reach> reaches;
  std::vector<std::int32_t> strengths;
  std::vector<std::uint32_t> starts{0};
  for (const Clauses& clauses : classes) {
    for (int clause = 0; clause < shape.clauses; ++clause) {
      const auto actions = actions_of(shape, clauses, clause);
      if (clauses.weights[clause] == 0 || !takes_part(shape, actions)) continue;
      codes.push_back({static_cast<std::uint32_t>(quads.size()),
                       add_quads(shape, actions.first(shape.half), quads),
                       add_quads(shape, actions.last(shape.half), quads),
                       shape.sign(clause) * clauses.weights[clause]});
      weighted_ = weighted_ || std::abs(clauses.weights[clause]) > 1;
      if (shape.convolves()) reaches.push_back(reach_of(shape, actions));
      if (shape.fuzzy > 0) strengths.push_back(shape.strength(size_of(actions), 0));
    }
    longest_class_ = std::max(longest_class_, static_cast<int>(codes.size() - starts.back()));
    starts.push_back(static_cast<std::uint32_t>(codes.size()));
  }
  quads_ = {device, quads};
  codes_ = {device, codes};
  class_starts_ = {device, starts};
  if (!reaches.empty()) reaches_ = {device, reaches};
  if (!strengths.empty()) strengths_ = {device, strengths};
  table_ = {quads_.data(),        codes_.data(),
            class_starts_.data(), row_words_,
            reaches_.data(),      shape.patches.line_bits(),
            strengths_.data(),    shape.fuzzy == 0 ? 0 : shape.fuzzy < 256 ? 8 : 16};
  tile_work_ = (quads.size() + codes.size()) * (shape.fuzzy > 0 ? 8 : shape.patches.count());
}

View<std::int32_t> Voter::vote(View<const Word> rows) {
  const std::size_t count = rows.size / row_words_;
  room_in(votes_, device_, count * classes_);
  if (!device_.gpu) {
    vote_on_cpu(rows, count);
  } else if constexpr (has_cuda) {
    room_in(columns_, device_,
            (count + gpu_tile_rows - 1) / gpu_tile_rows * gpu_tile_rows * row_words_);
    vote_on_gpu(*device_.gpu, table_, classes_, longest_class_, weighted_, rows.data,
                static_cast<int>(count), columns_.data(), votes_.data());
  }
  return votes_.view().slice(0, count * classes_);
}

// Threads take a tile each; if tiles are few, each is taken for a part of the classes.
void Voter::vote_on_cpu(View<const Word> rows, std::size_t count) {
  const std::size_t tile_rows = 64 * widest_lanes(device_.isa);
  const std::size_t tiles = (count + tile_rows - 1) / tile_rows;
  const int threads = tiles * tile_work_ < 20000 ? 1 : device_.threads;
  const int parts = threads == 1 || tiles >= 4U * threads ? 1 : std::min(classes_, threads);
  room_in(columns_, device_, threads * tile_rows * row_words_);
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (threads > 1)
  for (std::size_t task = 0; task < tiles * parts; ++task) {
    const std::size_t first = task / parts * tile_rows;
    const int part = static_cast<int>(task % parts);
    TESSERA_PICK_ISA(device_.isa, vote_on_tile)
    ({table_, classes_ * part / parts, classes_ * (part + 1) / parts,
      rows.data + first * row_words_, static_cast<int>(std::min(tile_rows, count - first)),
      votes_.data() + first, count,
      columns_.data() + omp_get_thread_num() * tile_rows * row_words_});
  }
}

void Voter::pick(View<const Word> rows, View<std::int64_t> winners) {
  const std::int32_t* votes = vote(rows).data;
  if (!device_.gpu) {
    for (std::size_t row = 0; row < winners.size; ++row)
      winners.data[row] = winner_of(votes + row, winners.size, first_class_, classes_);
  } else if constexpr (has_cuda) {
    pick_on_gpu(*device_.gpu, votes, static_cast<int>(winners.size), first_class_, classes_,
                winners.data);
  }
}

}  // namespace tessera::kernels::tsetlin
