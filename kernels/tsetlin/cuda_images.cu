// Filter maps, their levels and their bits on the GPU, and augmentation.
#include <algorithm>

#include "kernels/device/cuda.cuh"
#include "kernels/tsetlin/images.hpp"

namespace tessera::kernels::tsetlin::cuda {
namespace {

__device__ long long long_thread_index() { return 1LL * blockIdx.x * blockDim.x + threadIdx.x; }

// A thread has one cell of one map.
__global__ void compute_maps(const __grid_constant__ FilterBank bank, const std::uint8_t* pixels,
                             int cells, std::int16_t* maps) {
  const int cell = thread_index();
  if (cell >= cells) return;
  const int map = cell / bank.pixels(), filter = map % (1 + bank.filters) - 1;
  const int x = cell % bank.width, y = cell % bank.pixels() / bank.width;
  const std::uint8_t* image = pixels + map / (1 + bank.filters) * bank.pixels();
  int around[5][5];
#pragma unroll
  for (int i = 0; i < 25; ++i)
    around[i / 5][i % 5] = image[within(y + i / 5 - 2, 0, bank.height - 1) * bank.width +
                                 within(x + i % 5 - 2, 0, bank.width - 1)];
  int sum = 0;
#pragma unroll
  for (int place = 0; place < 9; ++place) {
    const int own_x = x + place % 3 - 1, own_y = y + place / 3 - 1;
    int response = 0;
#pragma unroll
    for (int i = 0; i < 9; ++i)
      response += bank.weights[max(filter, 0)][i] * around[place / 3 + i / 3][place % 3 + i % 3];
    if (own_x >= 0 && own_x < bank.width && own_y >= 0 && own_y < bank.height)
      sum += max(response, 0);
  }
  maps[cell] = filter < 0 ? around[2][2] : sum;
}

// A warp has one plane of one image.
__global__ void find_levels(const __grid_constant__ FilterBank bank, const std::int16_t* maps,
                            int planes, int* levels) {
  const long long plane = long_thread_index() / 32;
  if (plane >= planes) return;
  const std::int16_t* map = maps + bank.map_of(plane) * bank.pixels();
  const int level = quartile_level(bank.quartile_of(plane), [&](int limit) {
    int count = 0;
    for (int at = threadIdx.x % 32; at < bank.pixels(); at += 32) count += map[at] > limit ? 1 : 0;
    return __reduce_add_sync(whole_warp, count);
  });
  if (threadIdx.x % 32 == 0) levels[plane] = level;
}

// A thread has one bit, and a warp writes half a word.
__global__ void write_bits(const __grid_constant__ FilterBank bank, const std::int16_t* maps,
                           const int* levels, int images, std::uint32_t* rows) {
  const int at = thread_index(), image = at / (64 * bank.row_words());
  if (image >= images) return;
  const int bit = at % (64 * bank.row_words()), line = bit / bank.width;
  const int y = line / bank.planes(), plane = image * bank.planes() + line % bank.planes();
  const unsigned bits = __ballot_sync(
      whole_warp, y < bank.height &&
                      maps[bank.map_of(plane) * bank.pixels() + y * bank.width + bit % bank.width] >
                          levels[plane]);
  if (at % 32 == 0) rows[at / 32] = bits;
}

__global__ void augment_words(Augmentation how, Random random, std::uint32_t epoch,
                              const Word* rows, long long words, int row_words, Word* changed) {
  const long long at = long_thread_index(), number = at / row_words;
  if (at >= words) return;
  const Transform change = transform_of(how, random, epoch, number);
  changed[at] = change.is_identity()
                    ? rows[at]
                    : transformed_word(how, change, rows + number * row_words, at % row_words);
}

}  // namespace

void filter_images(const Device& device, const FilterBank& bank,
                   std::span<const std::uint8_t> pixels, Word* rows) {
  const std::size_t each = std::size_t{1} * bank.channels * bank.pixels(),
                    all = pixels.size() / each;
  const std::size_t words = bank.row_words();
  const std::size_t most = std::min(std::max<std::size_t>((1 << 21) / words, 1), all);
  if (all == 0) return;
  const Buffer<std::uint8_t> bytes(device, most * each);
  const Buffer<std::int16_t> maps(device, most * bank.maps() * bank.pixels());
  const Buffer<int> levels(device, most * bank.planes());
  const Buffer<Word> bits(device, most * words);
  const Gpu& gpu = *device.gpu;
  for (std::size_t first = 0; first < all; first += most) {
    const int count = static_cast<int>(std::min(most, all - first));
    const int cells = count * bank.maps() * bank.pixels(), planes = count * bank.planes();
    device.copy(bytes.view(), View<const std::uint8_t>{&pixels[first * each], count * each});
    launch(gpu, {cells}, compute_maps, bank, bytes.data(), cells, maps.data());
    launch(gpu, {32LL * planes}, find_levels, bank, maps.data(), planes, levels.data());
    launch(gpu, {64LL * count * bank.row_words()}, write_bits, bank, maps.data(), levels.data(),
           count, reinterpret_cast<std::uint32_t*>(bits.data()));
    device.copy(View<Word>{rows + first * words, count * words},
                bits.view().slice(0, count * words));
  }
}

void augment(const Gpu& gpu, const Augmentation& how, Random random, std::uint32_t epoch,
             View<const Word> rows, int row_words, Word* changed) {
  const auto words = static_cast<long long>(rows.size);
  launch(gpu, {words}, augment_words, how, random, epoch, rows.data, words, row_words, changed);
}

}  // namespace tessera::kernels::tsetlin::cuda
