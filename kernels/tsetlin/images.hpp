// Encodes and augments images on a device.
#pragma once

#include <span>

#include "kernels/device/device.hpp"
#include "kernels/tsetlin/augment_rule.hpp"
#include "kernels/tsetlin/filter_rule.hpp"

namespace tessera::kernels::tsetlin {

// `pixels` has the images channel by channel and line by line. It and `rows` lie on the host.
void filter_images(const Device& device, const FilterBank& bank,
                   std::span<const std::uint8_t> pixels, Word* rows);

// Writes an epoch's version of each row. All lie on the device.
void augment(const Device& device, const Augmentation& how, Random random, std::uint32_t epoch,
             View<const Word> rows, Word* changed);

TESSERA_FOR_EACH_ISA(void filter_image(const FilterBank& bank, const std::uint8_t* pixels,
                                       std::int16_t* scratch, Word* row);)

// The numbers that `filter_image` needs as scratch. Lines are padded to whole vectors.
TESSERA_RULE int padded_width(const FilterBank& bank) { return (bank.width + 2 + 31) / 32 * 32; }
TESSERA_RULE std::size_t filter_scratch(const FilterBank& bank) {
  return std::size_t{3} * padded_width(bank) * (bank.height + 3);
}

namespace cuda {
void filter_images(const Device& device, const FilterBank& bank,
                   std::span<const std::uint8_t> pixels, Word* rows);
void augment(const Gpu& gpu, const Augmentation& how, Random random, std::uint32_t epoch,
             View<const Word> rows, int row_words, Word* changed);
}  // namespace cuda

}  // namespace tessera::kernels::tsetlin
