#include "learn/tsetlin/image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/require.hpp"
#include "core/text.hpp"
#include "ir/clause_set.hpp"
#include "kernels/tsetlin/images.hpp"
#include "kernels/tsetlin/shape.hpp"
#include "learn/thresholds.hpp"
#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

using kernels::tsetlin::max_features;

constexpr std::int64_t default_levels = 3;
constexpr int widest_window = 255;

// The numbers of "28x28", or none if they are not `least` to `most` of a sensible size.
std::vector<int> sizes_in(const std::string& text, std::size_t least, std::size_t most) {
  const std::vector<int> sizes = parse_sides(text, max_features);
  return sizes.size() >= least && sizes.size() <= most ? sizes : std::vector<int>{};
}

bool is_window(std::int64_t side) { return side >= 3 && side <= widest_window && side % 2 == 1; }

// The patches' columns, a word for each feature and 64 patches, are counted in an int too.
bool is_too_large(const Image& image) {
  if (1.0 * image.width * image.height * static_cast<double>(image.planes.size()) > max_features)
    return true;
  return 1.0 * image.patches().features() * image.patches().words() > max_features;
}

// All pixels of a channel as one column.
datasets::ColumnProfile pooled(const datasets::Profile& profile, int channel, int channels) {
  datasets::ColumnProfile all;
  std::map<double, std::uint64_t> counts;
  for (std::size_t at = channel; at < profile.features.size(); at += channels) {
    const datasets::ColumnProfile& column = profile.features[at];
    all.least = std::min(all.least, column.least);
    all.most = std::max(all.most, column.most);
    for (const auto& entry : column.counts) counts[entry.first] += entry.second;
  }
  all.counts.assign(counts.begin(), counts.end());
  return all;
}

// Takes from each cell the mean around it, with weights that fall linearly along each axis. The
// image's edges are repeated outwards.
class LocalMean {
 public:
  explicit LocalMean(const Image& image)
      : image_(image),
        reach_(image.window / 2),
        line_(std::size_t{1} * image.width * image.channels),
        padded_(line_ + std::size_t{2} * reach_ * image.channels),
        across_(line_ * image.height),
        sums_(line_) {}

  void subtract(std::vector<double>& cells) {
    const int channels = image_.channels;
    std::ranges::fill(across_, 0);
    for (int y = 0; y < image_.height; ++y) {
      for (int x = -reach_, at = 0; x < image_.width + reach_; ++x) {
        const double* pixel = &cells[y * line_] + std::clamp(x, 0, image_.width - 1) * channels;
        for (int channel = 0; channel < channels; ++channel) padded_[at++] = pixel[channel];
      }
      for (int step = -reach_; step <= reach_; ++step)
        add(padded_.data() + (reach_ + step) * channels, step, &across_[y * line_]);
    }
    const double side = (reach_ + 1) * (reach_ + 1);
    for (int y = 0; y < image_.height; ++y) {
      std::ranges::fill(sums_, 0);
      for (int step = -reach_; step <= reach_; ++step)
        add(&across_[std::clamp(y + step, 0, image_.height - 1) * line_], step, sums_.data());
      for (std::size_t at = 0; at < line_; ++at) {
        double& cell = cells[y * line_ + at];
        // Where the image is flat, only rounding is left.
        const double contrast = cell - sums_[at] / (side * side);
        cell = std::abs(contrast) <= ClauseSet::flatness * std::abs(cell) ? 0 : contrast;
      }
    }
  }

 private:
  void add(const double* line, int step, double* sums) const {
    const double weight = reach_ + 1 - std::abs(step);
    for (std::size_t at = 0; at < line_; ++at) sums[at] += weight * line[at];
  }

  const Image& image_;
  int reach_;
  std::size_t line_;
  std::vector<double> padded_, across_, sums_;
};

}  // namespace

void ImageParameters::declare(Declarer& d) {
  d.group("Images");
  d("image", size, "WxH[xC]",
    "Treat each row as an image of this width, height and number of channels. All its pixels share "
    "their thresholds.")
      .kept_by_model();
  d("patch", patch, "WxH",
    "Train a convolutional Tsetlin machine, in which a clause is true if it is true of any patch "
    "of this size.")
      .kept_by_model();
  d("local", window, "N",
    "Use adaptive thresholds: subtract from each pixel the weighted mean of the N by N pixels "
    "around it, and compare that with --binarize, or with 0.")
      .kept_by_model();
  d.flag("edges", has_edges,
         "Encode each channel by 16 edge and line filters beside its pixels, each cut at the "
         "quartiles of that image's own responses. This gives the best accuracy on photographs.")
      .kept_by_model();
}

Image Image::declared(const ImageParameters& given, const BinarizerParameters& bits) {
  if (given.size.empty()) {
    refuse_flags(changed_flags(given), "needs --image WxH");
    return {};
  }
  const std::vector<int> sizes = sizes_in(given.size, 2, 3);
  require(!sizes.empty(),
          fmt::format(
              "--image must be WxH or WxHxC, such as 28x28 or 32x32x3, of at most {} cells, not {}",
              format_count(max_features), quoted_text(given.size)));
  const std::vector<int> patch = !given.patch.empty() ? sizes_in(given.patch, 2, 2) : sizes;
  require(!patch.empty() && patch[0] <= sizes[0] && patch[1] <= sizes[1],
          fmt::format("--patch must be WxH, from 1x1 to the image's {}x{}, not {}", sizes[0],
                      sizes[1], quoted_text(given.patch)));
  require(!given.window || is_window(*given.window),
          fmt::format("--local must be an odd number from 3 to {}", widest_window));
  require(!bits.quantiles || !(bits.threshold || given.window),
          fmt::format("--{} and --quantiles exclude each other; give one",
                      bits.threshold ? "binarize" : "local"));
  require(!given.has_edges || !(bits.quantiles || bits.threshold || given.window),
          "--edges chooses its own thresholds, so it takes no --binarize, --quantiles or --local");
  return {.width = sizes[0],
          .height = sizes[1],
          .channels = sizes.size() == 3 ? sizes[2] : 1,
          .patch_width = patch[0],
          .patch_height = patch[1],
          .window = given.window.value_or(0),
          .filters = given.has_edges ? edge_filters() : std::vector<Filter>()};
}

void Image::fit(const datasets::Table& table, const datasets::Profile& profile,
                const BinarizerParameters& bits) {
  const std::vector<datasets::Column>& columns = table.schema().features;
  require(std::ssize(columns) == width * height * channels,
          fmt::format("--image {}x{}{} needs {}, and {} has {} besides its label", width, height,
                      channels > 1 ? fmt::format("x{}", channels) : "",
                      counted(width * height * channels, "column"), table.path(),
                      format_count(columns.size())));
  for (const datasets::Column& column : columns) {
    if (column.kind != datasets::Column::Kind::number)
      throw InputError(
          fmt::format("--image needs numbers, and the column {} of {} holds categories",
                      quoted_text(column.name), table.path()));
  }
  filters.empty() ? fit_levels(profile, bits, table.path()) : fit_filters(profile, table.path());
  require(!is_too_large(*this),
          "the images and their patches make too many bits; lower --quantiles or --patch");
}

void Image::fit_filters(const datasets::Profile& profile, const std::string& path) {
  const datasets::ColumnProfile all = pooled(profile, 0, 1);
  least = all.least;
  most = all.most;
  require(least < most,
          path + ": all training pixels have the same value, so there is nothing to learn");
  require(std::isfinite(255 * (most - least)), path + ": --edges needs pixels of a finite range");
  const kernels::tsetlin::FilterBank bank = filter_bank();
  require(1.0 * bank.planes_each() * channels * bank.pixels() <= max_features,
          "the images make too many bits with --edges; scale them down");
  for (int plane = 0; plane < bank.planes(); ++plane)
    planes.push_back({plane / bank.planes_each(), bank.quartile_of(plane) / 4.0});
}

void Image::fit_levels(const datasets::Profile& profile, const BinarizerParameters& bits,
                       const std::string& path) {
  const bool has_level = bits.threshold || window > 0;
  const double level = bits.threshold.value_or(0);
  of_bits =
      !has_level && std::ranges::all_of(profile.features, &datasets::ColumnProfile::only_bits);
  bool varies = false;
  for (int channel = 0; channel < channels; ++channel) {
    const datasets::ColumnProfile all = pooled(profile, channel, channels);
    varies = varies || (has_level && window == 0 ? all.least <= level && level < all.most
                                                 : std::abs(level) < all.most - all.least);
    if (has_level || of_bits) {
      planes.push_back({channel, of_bits ? 0.5 : level});
      continue;
    }
    for (const double edge :
         quantile_thresholds(all, bits.quantiles.value_or(default_levels), bits.is_first_revision))
      planes.push_back({channel, edge});
  }
  require(varies,
          fmt::format("{}: all training pixels have the same {}, so there is nothing to learn",
                      path, bits.threshold ? "bits at this --binarize" : "value"));
}

kernels::tsetlin::FilterBank Image::filter_bank() const {
  kernels::tsetlin::FilterBank bank{width, height, channels, static_cast<int>(filters.size()), {}};
  for (int filter = 0; filter < bank.filters; ++filter)
    std::ranges::copy(filters[filter].weights, bank.weights[filter]);
  return bank;
}

int Image::filter_of(int plane) const {
  const kernels::tsetlin::FilterBank sizes{
      width, height, channels, static_cast<int>(filters.size()), {}};
  return filters.empty() ? -1 : sizes.filter_of(plane);
}

std::vector<int> Image::mirrors() const {
  std::vector<int> all;
  for (const int axis : {0, 1}) {
    for (int plane = 0; plane < std::ssize(planes); ++plane) {
      const int filter = filter_of(plane);
      all.push_back(
          filter < 0 ? plane
                     : plane + 3 * (static_cast<int>(mirror_of(filters, filter, axis)) - filter));
    }
  }
  return all;
}

void Image::encode(const kernels::Device& device, const datasets::Batch& batch, std::uint64_t* rows,
                   Surprises& surprises) const {
  std::vector<double> cells(std::size_t{1} * width * height * channels);
  const std::size_t words = (height * patches().line_bits() + 63) / 64;
  surprises.resize(cells.size());
  std::fill_n(rows, batch.rows * words, 0);
  LocalMean mean(*this);
  std::vector<std::uint8_t> grays;
  for (std::size_t row = 0; row < batch.rows; ++row) {
    std::ranges::fill(cells, 0);
    batch.visit(row, [&](std::size_t column, double cell) {
      if (!std::isnan(cell)) cells[column] = cell;
      if (std::isnan(cell) || (of_bits && cell * (1 - cell) != 0)) ++surprises[column];
    });
    for (int channel = 0; !filters.empty() && channel < channels; ++channel) {
      for (std::size_t at = channel; at < cells.size(); at += channels)
        grays.push_back(ClauseSet::gray_level(cells[at], least, most));
    }
    if (!filters.empty()) continue;
    if (window > 0) mean.subtract(cells);
    std::size_t bit = 64 * row * words;
    for (int y = 0; y < height; ++y) {
      for (const Plane plane : planes) {
        for (int x = 0; x < width; ++x, ++bit) {
          const bool is_above = cells[(y * width + x) * channels + plane.channel] > plane.level;
          rows[bit / 64] |= std::uint64_t{is_above} << (bit % 64);
        }
      }
    }
  }
  if (!filters.empty()) filter_images(device, filter_bank(), grays, rows);
}

void Image::fields(Archive& a) {
  a.at("size").tuple(width, height, channels);
  a.at("patch").tuple(patch_width, patch_height);
  a("local", window)("of_bits", of_bits)("planes", planes).optional("filters", filters);
  if (!filters.empty()) a.at("range").tuple(least, most);
}

void Image::require_fit(const datasets::Schema& schema) const {
  const auto has_channel = [&](const Plane& plane) {
    return plane.channel >= 0 && plane.channel < channels;
  };
  store::expect(
      patch_width >= 1 && patch_width <= width && patch_height >= 1 && patch_height <= height &&
          (window == 0 || is_window(window)) &&
          1.0 * width * height * channels == static_cast<double>(schema.features.size()) &&
          !planes.empty() && std::ranges::all_of(planes, has_channel) && !is_too_large(*this),
      "its image does not fit its columns");
  store::expect(
      filters.empty() ||
          (filters.size() <= kernels::tsetlin::max_filters && least < most && window == 0 &&
           std::isfinite(255 * (most - least)) && std::ranges::all_of(filters, &Filter::is_valid) &&
           planes.size() == channels * (4 + 3 * filters.size())),
      "its filters do not fit its image");
}

}  // namespace tessera::tsetlin
