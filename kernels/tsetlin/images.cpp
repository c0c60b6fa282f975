#include "kernels/tsetlin/images.hpp"

#include <algorithm>

namespace tessera::kernels::tsetlin {

void filter_images(const Device& device, const FilterBank& bank,
                   std::span<const std::uint8_t> pixels, Word* rows) {
  if constexpr (has_cuda) {
    if (device.gpu) return cuda::filter_images(device, bank, pixels, rows);
  }
  const std::size_t each = std::size_t{1} * bank.channels * bank.pixels();
#pragma omp parallel num_threads(device.threads) if (pixels.size() > 16 * each)
  {
    std::vector<std::int16_t> scratch(filter_scratch(bank));
#pragma omp for
    for (std::size_t image = 0; image < pixels.size() / each; ++image) {
      TESSERA_PICK_ISA(device.isa, filter_image)
      (bank, &pixels[image * each], scratch.data(), rows + image * bank.row_words());
    }
  }
}

void augment(const Device& device, const Augmentation& how, Random random, std::uint32_t epoch,
             View<const Word> rows, Word* changed) {
  const int words = (how.image.image_height * how.image.line_bits() + 63) / 64;
  if constexpr (has_cuda) {
    if (device.gpu) return cuda::augment(*device.gpu, how, random, epoch, rows, words, changed);
  }
#pragma omp parallel for num_threads(device.threads) if (rows.size > 1 << 14)
  for (std::size_t number = 0; number < rows.size / words; ++number) {
    const Transform change = transform_of(how, random, epoch, number);
    const Word* row = rows.data + number * words;
    for (int word = 0; word < words; ++word)
      changed[number * words + word] =
          change.is_identity() ? row[word] : transformed_word(how, change, row, word);
  }
}

}  // namespace tessera::kernels::tsetlin
