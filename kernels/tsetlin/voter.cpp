#include "kernels/tsetlin/voter.hpp"

#include <omp.h>

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "kernels/tsetlin/cpu.hpp"

namespace tessera::kernels::tsetlin {
namespace {

// Returns the number of quads afterwards.
std::uint32_t add_quads(std::span<const Word> features, std::vector<Quad>& quads) {
  int filled = 4;
  for (std::size_t word = 0; word < features.size(); ++word) {
    for (Word left = features[word]; left != 0; left &= left - 1) {
      const auto feature = static_cast<std::uint32_t>(64 * word + std::countr_zero(left));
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

template <class T>
void reserve(const Device& device, Buffer<T>& buffer, std::size_t size) {
  if (buffer.size() < size) buffer = {device, size};
}

}  // namespace

bool takes_part(const Shape& shape, std::span<const Word> actions) {
  Word any = 0;
  for (int word = 0; word < shape.half; ++word) {
    if ((actions[word] & actions[shape.half + word]) != 0) return false;
    any |= actions[word] | actions[shape.half + word];
  }
  return any != 0 || !shape.opposed;
}

Voter::Voter(const Device& device, const Shape& shape, std::span<const Clauses> classes,
             int first_class)
    : device_(device),
      half_(shape.half),
      first_class_(first_class),
      classes_(static_cast<int>(classes.size())) {
  std::vector<Quad> quads;
  std::vector<ClauseCode> codes;
  std::vector<std::uint32_t> starts{0};
  for (const Clauses& clauses : classes) {
    for (int clause = 0; clause < shape.clauses; ++clause) {
      const auto actions =
          std::span(clauses.actions).subspan(std::size_t{1} * clause * shape.words, shape.words);
      if (!takes_part(shape, actions)) continue;
      codes.push_back(
          {static_cast<std::uint32_t>(quads.size()), add_quads(actions.first(half_), quads),
           add_quads(actions.last(half_), quads), shape.sign(clause) * clauses.weights[clause]});
    }
    longest_class_ = std::max(longest_class_, static_cast<int>(codes.size() - starts.back()));
    starts.push_back(static_cast<std::uint32_t>(codes.size()));
  }
  quads_ = {device, quads};
  codes_ = {device, codes};
  class_starts_ = {device, starts};
  ballots_ = {quads_.data(), codes_.data(), class_starts_.data(), half_};
}

View<std::int32_t> Voter::vote(View<const Word> rows) {
  const std::size_t count = rows.size / half_;
  reserve(device_, votes_, count * classes_);
  if (!device_.gpu) {
    vote_on_cpu(rows, count);
  } else if constexpr (has_cuda) {
    reserve(device_, columns_, (count + gpu_tile_rows - 1) / gpu_tile_rows * gpu_tile_rows * half_);
    vote_on_gpu(*device_.gpu, ballots_, classes_, longest_class_, rows.data,
                static_cast<int>(count), columns_.data(), votes_.data());
  }
  return votes_.view().slice(0, count * classes_);
}

// Threads take a tile each; if tiles are few, each is taken for a part of the classes.
void Voter::vote_on_cpu(View<const Word> rows, std::size_t count) {
  const std::size_t tile_rows = 64 * widest_lanes(device_.isa);
  const std::size_t tiles = (count + tile_rows - 1) / tile_rows;
  const int threads = tiles * (quads_.size() + codes_.size()) < 20000 ? 1 : device_.threads;
  const int parts = threads == 1 || tiles >= 4U * threads ? 1 : std::min(classes_, threads);
  reserve(device_, columns_, threads * tile_rows * half_);
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (threads > 1)
  for (std::size_t task = 0; task < tiles * parts; ++task) {
    const std::size_t first = task / parts * tile_rows;
    const int part = static_cast<int>(task % parts);
    TESSERA_PICK_ISA(device_.isa, vote_on_tile)
    ({ballots_, classes_ * part / parts, classes_ * (part + 1) / parts, rows.data + first * half_,
      static_cast<int>(std::min(tile_rows, count - first)), votes_.data() + first, count,
      columns_.data() + omp_get_thread_num() * tile_rows * half_});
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
