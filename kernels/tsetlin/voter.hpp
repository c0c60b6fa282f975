// Some classes' clauses, laid out on one device to vote on batches of rows.
#pragma once

#include <span>

#include "kernels/device/device.hpp"
#include "kernels/tsetlin/vote_rule.hpp"

namespace tessera::kernels::tsetlin {

// Whether a clause has a part in predictions. One that contradicts itself has none, unless it is
// fuzzy. One without literals has none where the shape follows Granmo's classifier, and is
// otherwise the constant term.
bool takes_part(const Shape& shape, std::span<const Word> actions);

inline std::span<const Word> actions_of(const Shape& shape, const Clauses& clauses, int clause) {
  return std::span(clauses.actions).subspan(std::size_t{1} * clause * shape.words, shape.words);
}
int size_of(std::span<const Word> actions);
Reach reach_of(const Shape& shape, std::span<const Word> actions);

// All views lie on the device.
class Voter {
 public:
  // `classes` have the numbers from `first_class` on, and weights of a size below 2^16.
  Voter(const Device& device, const Shape& shape, std::span<const Clauses> classes,
        int first_class);

  // Returns each class's votes for all the rows, class by class, valid until the next call.
  View<std::int32_t> vote(View<const Word> rows);
  // Writes each row's `pack_winner`.
  void pick(View<const Word> rows, View<std::int64_t> winners);

 private:
  void vote_on_cpu(View<const Word> rows, std::size_t count);

  Device device_;
  int row_words_, first_class_, classes_;
  int longest_class_ = 0;
  bool weighted_ = false;
  std::size_t tile_work_ = 0;
  Buffer<Quad> quads_;
  Buffer<ClauseCode> codes_;
  Buffer<std::uint32_t> class_starts_;
  Buffer<Reach> reaches_;
  Buffer<std::int32_t> strengths_, votes_;
  Buffer<Word> columns_;
  ClauseTable table_{};
};

inline constexpr int gpu_tile_rows = 1024;

// `columns` is scratch for the rows, rounded up to whole tiles.
void vote_on_gpu(const Gpu& gpu, const ClauseTable& table, int classes, int longest_class,
                 bool weighted, const Word* rows, int count, Word* columns, std::int32_t* votes);
void pick_on_gpu(const Gpu& gpu, const std::int32_t* votes, int count, int first_class, int classes,
                 std::int64_t* winners);

}  // namespace tessera::kernels::tsetlin
