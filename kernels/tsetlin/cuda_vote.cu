// Votes on the GPU, in tiles of 1,024 rows: a lane holds 32 rows, and a warp a whole tile.
#include <algorithm>

#include "kernels/device/cuda.cuh"
#include "kernels/tsetlin/voter.hpp"

namespace tessera::kernels::tsetlin {
namespace {

// A warp transposes 32 features of a tile into columns: [tile][feature][lane].
__global__ void transpose_rows(const std::uint32_t* __restrict__ rows, int count, int words,
                               std::uint32_t* __restrict__ columns) {
  const std::size_t warp = (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) / 32;
  const int lane = threadIdx.x % 32;
  const std::size_t first = warp / words * gpu_tile_rows;
  if (first >= count) return;
  std::uint32_t bits[32];
#pragma unroll
  for (int bit = 0; bit < 32; ++bit) {
    const std::size_t row = first + 32 * bit + lane;
    bits[bit] = row < count ? rows[row * words + warp % words] : 0;
  }
  transpose(bits);
#pragma unroll
  for (int feature = 0; feature < 32; ++feature)
    columns[(32 * warp + feature) * 32 + lane] = bits[feature];
}

// A block has one tile, whose columns then stay in its cache, and one of `parts` of a class. Its
// warps take those clauses in turn.
template <bool Fuzzy, bool Convolves, int Planes = 16>
__global__ __launch_bounds__(1024) void vote(ClauseTable table, int classes, int parts,
                                             const std::uint32_t* __restrict__ columns, int count,
                                             std::int32_t* votes) {
  __shared__ std::int32_t sums[gpu_tile_rows];
  for (int row = threadIdx.x; row < gpu_tile_rows; row += blockDim.x) sums[row] = 0;
  __syncthreads();
  const int part = blockIdx.x % parts;
  const int number = blockIdx.x / parts % classes;
  const std::size_t tile = blockIdx.x / parts / classes;
  const int warps = blockDim.x / 32;
  columns += tile * table.row_words * 64 * 32 + threadIdx.x % 32;
  const std::uint32_t first = table.class_starts[number] + part * warps + threadIdx.x / 32;
  const std::uint32_t end = table.class_starts[number + 1];
  const auto add = [&](int bit, std::uint32_t more) {
    atomicAdd(sums + 32 * bit + threadIdx.x % 32, static_cast<std::int32_t>(more));
  };
  if constexpr (Fuzzy) {
    count_fuzzy_votes<32, Planes>(columns, table, first, end, parts * warps, add);
  } else {
    count_votes<32, Convolves, Planes>(columns, table, first, end, parts * warps, add);
  }
  __syncthreads();
  std::int32_t* own = votes + std::size_t{1} * number * count + tile * gpu_tile_rows;
  for (int row = threadIdx.x; row < gpu_tile_rows && tile * gpu_tile_rows + row < count;
       row += blockDim.x)
    atomicAdd(own + row, sums[row]);
}

__global__ void pick(const std::int32_t* votes, int count, int first_class, int classes,
                     std::int64_t* winners) {
  const int row = thread_index();
  if (row < count) winners[row] = winner_of(votes + row, count, first_class, classes);
}

}  // namespace

void vote_on_gpu(const Gpu& gpu, const ClauseTable& table, int classes, int longest_class,
                 bool weighted, const Word* rows, int count, Word* columns, std::int32_t* votes) {
  const long long tiles = (count + gpu_tile_rows - 1) / gpu_tile_rows;
  auto* transposed = reinterpret_cast<std::uint32_t*>(columns);
  gpu.zero(votes, sizeof *votes * count * classes);
  launch(gpu, {tiles * 2 * table.row_words * 32, 64}, transpose_rows,
         reinterpret_cast<const std::uint32_t*>(rows), count, 2 * table.row_words, transposed);
  const bool fuzzy = table.strength_bits > 0;
  const bool convolves = table.reaches != nullptr;
  const int clauses_per_warp = fuzzy || convolves ? 8 : 64;
  const int warps = std::max((longest_class + clauses_per_warp - 1) / clauses_per_warp, 1);
  const int parts = (warps + 31) / 32;
  const int block = 32 * ((warps + parts - 1) / parts);
  launch(gpu, {tiles * classes * parts * block, block},
         table.strength_bits == 8 ? vote<true, false, 8>
         : fuzzy                  ? vote<true, false>
         : convolves              ? vote<false, true>
         : weighted               ? vote<false, false>
                                  : vote<false, false, 7>,
         table, classes, parts, transposed, count, votes);
}

void pick_on_gpu(const Gpu& gpu, const std::int32_t* votes, int count, int first_class, int classes,
                 std::int64_t* winners) {
  launch(gpu, {count}, pick, votes, count, first_class, classes, winners);
}

}  // namespace tessera::kernels::tsetlin
