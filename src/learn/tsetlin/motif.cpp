#include "learn/tsetlin/motif.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/tsetlin/voter.hpp"

namespace tessera::tsetlin {
namespace {

constexpr double none = std::numeric_limits<double>::infinity();
constexpr std::size_t max_classes_drawn = 40;
constexpr std::size_t max_drawn = 10;  // Half of a class's drawn clauses vote against it.

std::string range_of(char axis, int least, int most) {
  return least == most ? fmt::format("{} {}", axis, least)
                       : fmt::format("{} {}-{}", axis, least, most);
}

Gallery::Row row_of(const Machine& machine, const kernel::Clauses& clauses, std::string label) {
  const kernel::Shape shape = machine.shape();
  std::vector<std::pair<int, int>> ranked;
  for (int clause = 0; clause < shape.clauses; ++clause) {
    const auto actions = actions_of(shape, clauses, clause);
    if (!takes_part(shape, actions)) continue;
    ranked.emplace_back(
        -shape.strength(kernel::size_of(actions), 0) * std::abs(clauses.weights[clause]), clause);
  }
  // Of fuzzy clauses with equal votes, the longest come first, as in `explain`.
  std::ranges::stable_sort(ranked, {}, [&](const auto& entry) {
    return std::pair(entry.first, shape.fuzzy > 0
                                      ? -kernel::size_of(actions_of(shape, clauses, entry.second))
                                      : 0);
  });
  Gallery::Row row{std::move(label), {}};
  for (const int sign : {1, -1}) {
    std::size_t left = machine.target.is_regression() ? max_drawn : max_drawn / 2;
    for (const auto& entry : ranked) {
      const Motif motif(machine, actions_of(shape, clauses, entry.second));
      if (left == 0 || shape.sign(entry.second) * clauses.weights[entry.second] * sign <= 0)
        continue;
      if (shape.fuzzy == 0 && !motif.is_possible()) continue;
      row.pictures.push_back(
          {motif.shades(), fmt::format("{:+}{}{}", -sign * entry.first,
                                       shape.convolves() ? ": " : "", motif.place())});
      --left;
    }
  }
  return row;
}

}  // namespace

Motif::Motif(const Machine& machine, std::span<const kernel::Word> actions)
    : image_(machine.image), shape_(machine.shape()), actions_(actions) {}

std::vector<Motif::Pixel> Motif::pixels() const {
  const kernel::Patches& patches = shape_.patches;
  std::vector<int> filters(patches.planes);
  for (int plane = 0; plane < patches.planes; ++plane) filters[plane] = image_.filter_of(plane);
  std::vector<Pixel> all;
  for (int y = 0; y < patches.height; ++y) {
    for (int channel = 0; channel < image_.channels; ++channel) {
      for (int at = 0; at < patches.width * (1 + std::ssize(image_.filters)); ++at) {
        const int x = at % patches.width, filter = at / patches.width - 1;
        Pixel pixel{x, y, channel, -none, none, 0.5F, filter};
        int levels = 0;
        int lower = 0;   // levels that it must be above
        int higher = 0;  // and that it must not
        for (int plane = 0; plane < patches.planes; ++plane) {
          if (image_.planes[plane].channel != channel || filters[plane] != filter) continue;
          const int feature = (y * patches.planes + plane) * patches.width + x;
          ++levels;
          if (kernels::has_bit(actions_.data(), feature)) {
            pixel.above = image_.planes[plane].level;
            lower = levels;
          }
          if (kernels::has_bit(actions_.data() + shape_.half, feature))
            pixel.at_most = std::min(pixel.at_most, image_.planes[plane].level);
          higher += pixel.at_most < none ? 1 : 0;
        }
        if (levels > 0)
          pixel.shade += static_cast<float>(lower - higher) / static_cast<float>(2 * levels);
        all.push_back(pixel);
      }
    }
  }
  return all;
}

bool Motif::is_possible() const {
  return std::ranges::all_of(pixels(),
                             [](const Pixel& pixel) { return pixel.above < pixel.at_most; });
}

std::string Motif::text_of(const Pixel& pixel) const {
  const std::string name =
      fmt::format("{}({},{}{})",
                  pixel.filter >= 0   ? image_.filters[pixel.filter].name
                  : image_.window > 0 ? "contrast"
                                      : "pixel",
                  pixel.x, pixel.y, image_.channels > 1 ? fmt::format(",{}", pixel.channel) : "");
  if (image_.of_bits) return name + (pixel.above > -none ? " = 1" : " = 0");
  const auto level = [&](double value) {
    return image_.filters.empty() ? fmt::format("{}", value) : fmt::format("Q{}", 4 * value);
  };
  if (pixel.at_most == none) return fmt::format("{} > {}", name, level(pixel.above));
  return pixel.above > -none
             ? fmt::format("{} < {} <= {}", level(pixel.above), name, level(pixel.at_most))
             : fmt::format("{} <= {}", name, level(pixel.at_most));
}

std::string Motif::condition(int feature, bool holds) const {
  const kernel::Patches& patches = shape_.patches;
  const int line = feature / patches.width;
  const Plane& plane = image_.planes[line % patches.planes];
  Pixel pixel{feature % patches.width,
              line / patches.planes,
              plane.channel,
              -none,
              none,
              0,
              image_.filter_of(line % patches.planes)};
  (holds ? pixel.above : pixel.at_most) = plane.level;
  return text_of(pixel);
}

std::vector<std::string> Motif::conditions() const {
  std::vector<std::string> found;
  for (const Pixel& pixel : pixels()) {
    if (pixel.above > -none || pixel.at_most < none) found.push_back(text_of(pixel));
  }
  if (!shape_.convolves()) return found;
  const kernel::Reach reach = reach_of(shape_, actions_);
  if (reach.right - reach.left + 1 < shape_.patches.across())
    found.push_back(fmt::format("{} <= x <= {}", reach.left, reach.right));
  if (reach.bottom - reach.top + 1 < shape_.patches.down())
    found.push_back(fmt::format("{} <= y <= {}", reach.top, reach.bottom));
  return found;
}

std::string Motif::place() const {
  if (!shape_.convolves()) return {};
  const kernel::Reach reach = reach_of(shape_, actions_);
  return range_of('x', reach.left, reach.right) + ", " + range_of('y', reach.top, reach.bottom);
}

std::vector<float> Motif::shades() const {
  const int width = picture_width(image_);
  std::vector<float> found(std::size_t{1} * width * image_.patch_height, NAN);
  for (const Pixel& pixel : pixels()) {
    if (pixel.filter < 0)
      found[pixel.y * width + pixel.channel * (image_.patch_width + 1) + pixel.x] = pixel.shade;
  }
  return found;
}

std::vector<std::string> Motif::drawing() const {
  std::vector<std::string> lines(image_.patch_height, std::string(picture_width(image_), ' '));
  for (const Pixel& pixel : pixels()) {
    if (pixel.filter >= 0) continue;
    lines[pixel.y][pixel.channel * (image_.patch_width + 1) + pixel.x] =
        pixel.above > -none ? (pixel.at_most < none ? '+' : '#')
                            : (pixel.at_most < none ? 'o' : '.');
  }
  return lines;
}

Gallery gallery_of(const Machine& machine, std::span<const kernel::Clauses> classes) {
  Gallery gallery{"the weightiest clauses",
                  Motif::picture_width(machine.image),
                  machine.image.patch_height,
                  {}};
  if (classes.size() > max_classes_drawn)
    gallery.title += fmt::format(" of the first {} classes", max_classes_drawn);
  for (std::size_t i = 0; i < std::min(classes.size(), max_classes_drawn); ++i) {
    gallery.rows.push_back(
        row_of(machine, classes[i],
               machine.target.is_regression() ? "value" : "class " + machine.target.classes[i]));
  }
  return gallery;
}

}  // namespace tessera::tsetlin
