// Rows that are images, and their bits. Every pixel gets the same tests, so that a clause means the
// same wherever it is tried.
#pragma once

#include "kernels/device/device.hpp"
#include "learn/binarizer.hpp"
#include "learn/tsetlin/filters.hpp"

namespace tessera::tsetlin {

struct ImageParameters {
  void declare(Declarer& d);

  std::string size, patch;
  std::optional<int> window;
  bool has_edges = false;
};

// One bit of each pixel: whether a channel is above a level. With filters, the level is the share
// of a map's positive values that lie below it.
struct Plane {
  void fields(Archive& a) { a.tuple(channel, level); }
  int channel;
  double level;
};

// A row's columns go line by line from the top left, with a pixel's channels side by side.
struct Image {
  int width = 0;  // 0 if the rows are no images
  int height = 0, channels = 1;
  int patch_width = 0, patch_height = 0;
  int window = 0;        // if not 0, a pixel is taken less the mean of a square of this side
  bool of_bits = false;  // training had only 0 and 1
  std::vector<Plane> planes = {};  // in order of channel and level
  std::vector<Filter> filters = {};
  double least = 0, most = 0;  // With filters, these cells become the gray levels 0 and 255.

  // `declared` sets all but the planes, and `fit` adds those. Both throw InputError.
  static Image declared(const ImageParameters& given, const BinarizerParameters& bits);
  void fit(const datasets::Table& table, const datasets::Profile& profile,
           const BinarizerParameters& bits);

  void fields(Archive& a);
  // It must be called within store::undamaged.
  void require_fit(const datasets::Schema& schema) const;

  [[nodiscard]] bool is_given() const { return width > 0; }
  [[nodiscard]] kernels::tsetlin::Patches patches() const {
    return {width, height, static_cast<int>(planes.size()), patch_width, patch_height};
  }

  [[nodiscard]] kernels::tsetlin::FilterBank filter_bank() const;
  // The filter that a plane is of, or -1 for the pixels themselves.
  [[nodiscard]] int filter_of(int plane) const;
  // For a flip from left to right, and then for one from top to bottom: the plane that takes each
  // plane's place.
  [[nodiscard]] std::vector<int> mirrors() const;

  // Writes whole words for each row, as patches.hpp lays them out. A missing cell counts as 0.
  // The device computes any filters.
  void encode(const kernels::Device& device, const datasets::Batch& batch, std::uint64_t* rows,
              Surprises& surprises) const;

 private:
  void fit_levels(const datasets::Profile& profile, const BinarizerParameters& bits,
                  const std::string& path);
  void fit_filters(const datasets::Profile& profile, const std::string& path);
};

}  // namespace tessera::tsetlin
