#include "formats/c/encoders.hpp"

#include <fmt/core.h>

namespace tessera {
namespace {

constexpr std::string_view set_bit = R"(
static void @set(unsigned char *bits, uint_fast32_t bit) {
  bits[bit / 8] = (unsigned char)(bits[bit / 8] | 1u << bit % 8);
}
)";

constexpr std::string_view table_encoder = R"(
/* The tests 0 and 1 ask whether a cell is above the value, 2 whether it equals it, and 3 whether it
   is missing. */
static int @test(const double *row, uint_fast32_t bit) {
  const double cell = row[@bit_column[bit]];
  if (@bit_test[bit] < 2) return cell > @bit_value[bit];
  return @bit_test[bit] == 2 ? cell == @bit_value[bit] : cell != cell;
}
)";

constexpr std::string_view pixel = R"(
/* The edges repeat outwards, and a missing cell counts as 0. */
static double @cell(const double *row, long x, long y, long channel) {
  double cell;
  x = x < 0 ? 0 : x < @width ? x : @width - 1;
  y = y < 0 ? 0 : y < @height ? y : @height - 1;
  cell = row[(y * @width + x) * @channels + channel];
  return cell == cell ? cell : 0;
}
)";

constexpr std::string_view contrast = R"(
/* Returns a cell less the mean around it, whose weights fall linearly along each axis. */
static double @contrast(const double *row, long x, long y, long channel) {
  const double cell = @cell(row, x, y, channel), side = (@radius + 1.0) * (@radius + 1.0);
  double sum = 0, contrast;
  long down, across;
  for (down = -@radius; down <= @radius; ++down) {
    double line = 0;
    for (across = -@radius; across <= @radius; ++across)
      line += (double)(@radius + 1 - (across < 0 ? -across : across)) *
              @cell(row, x + across, y + down, channel);
    sum += (double)(@radius + 1 - (down < 0 ? -down : down)) * line;
  }
  contrast = cell - sum / (side * side);
  return (contrast < 0 ? -contrast : contrast) <= @flatness * (cell < 0 ? -cell : cell) ? 0 : contrast;
}
)";

constexpr std::string_view image_encoder = R"(
/* The bits go line by line, and a line has each plane in turn. */
static int @test(const double *row, uint_fast32_t bit) {{
  const long at = (long)bit, plane = at / @width % @planes;
  return @{}(row, at % @width, at / @width / @planes, (long)@bit_column[plane]) > @bit_value[plane];
}}
)";

constexpr std::string_view by_tests = R"(
static void @encode($inputs, unsigned char *bits) {{
  uint_fast32_t bit;
  for (bit = 0; bit != @tests; ++bit) {{
    if (@test(row, bit)) @set(bits, bit);
  }}
{}}}
)";

constexpr std::string_view by_filters = R"(
static int @response(const unsigned char *grays, long filter, long x, long y) {
  long i, sum = 0;
  if (x < 0 || x >= @width || y < 0 || y >= @height) return 0;
  for (i = 0; i < 9; ++i) {
    const long across = x + i % 3 - 1, down = y + i / 3 - 1;
    sum += (long)@filter_weights[9 * filter + i] *
           grays[(down < 0 || down == @height ? y : down) * @width +
                 (across < 0 || across == @width ? x : across)];
  }
  return sum > 0 ? (int)sum : 0;
}

static long @count_above(const short *map, long level) {
  long at, count = 0;
  for (at = 0; at < @pixels; ++at) count += map[at] > level;
  return count;
}

/* Sets the bits of a plane where a map is above a quartile of its positive values. */
static void @cut(const short *map, long quartile, long plane, unsigned char *bits) {
  const long positive = @count_above(map, 0), wanted = positive - positive * quartile / 4;
  long at, step, level = 0;
  for (step = 16384; wanted < positive && step > 0; step /= 2) {
    if (@count_above(map, level + step) > wanted) level += step;
  }
  level += wanted < positive;
  for (at = 0; at < @pixels; ++at) {
    if (map[at] > level)
      @set(bits, (uint_fast32_t)((at / @width * @planes + plane) * @width + at % @width));
  }
}

/* The first map of a channel is its pixels. Each other sums a filter's responses around a pixel. */
static void @encode(const double *row, unsigned char *bits) {
  unsigned char grays[@pixels];
  short map[@pixels];
  long channel, filter, at, i, plane = 0;
  for (channel = 0; channel < @channels; ++channel) {
    for (at = 0; at < @pixels; ++at) {
      const double gray =
          (@cell(row, at % @width, at / @width, channel) - @least) * 255 / (@most - @least) + 0.5;
      map[at] = grays[at] = (unsigned char)(gray < 0 ? 0 : gray > 255 ? 255 : gray);
    }
    for (i = 0; i < 4; ++i) @cut(map, i, plane++, bits);
    for (filter = 0; filter < @filters; ++filter) {
      for (at = 0; at < @pixels; ++at) {
        int sum = 0;
        for (i = 0; i < 9; ++i)
          sum += @response(grays, filter, at % @width + i % 3 - 1, at / @width + i / 3 - 1);
        map[at] = (short)sum;
      }
      for (i = 1; i < 4; ++i) @cut(map, i, plane++, bits);
    }
  }
}
)";

void add_tests(const ClauseSet& machine, CSource& file) {
  std::vector<double> values(machine.bits.size());
  std::ranges::transform(machine.bits, values.begin(), &Bit::value);
  file.add_table("bit_column", integers(machine.bits, &Bit::column));
  file.add_table("bit_value", values);
}

void add_filters(const ClauseSet::Image& image, CSource& file) {
  std::vector<std::int64_t> weights;
  for (const auto& filter : image.filters)
    weights.insert(weights.end(), filter.begin(), filter.end());
  file.add_table("filter_weights", weights);
  file.add_constant("filters", std::ssize(image.filters));
  file.add_constant("pixels", std::int64_t{image.width} * image.height);
  file.add(fmt::format("#define @least ({})\n#define @most ({})\n", CSource::literal(image.least),
                       CSource::literal(image.most)));
  file.add(by_filters);
}

void add_image_encoder(const ClauseSet& machine, const ClauseSet::Image& image, CSource& file) {
  file.add("\n");
  file.add_constant("width", image.width);
  file.add_constant("height", image.height);
  file.add_constant("channels", image.channels);
  file.add_constant("planes", machine.planes());
  file.add_constant("bits", std::int64_t{machine.planes()} * image.width * image.height);
  file.add(pixel);
  if (!image.filters.empty()) return add_filters(image, file);
  add_tests(machine, file);
  if (image.window > 0) {
    file.add(fmt::format("\n#define @flatness {}\n", ClauseSet::flatness));
    file.add_constant("radius", image.window / 2);
    file.add(contrast);
  }
  file.add(fmt::format(image_encoder, image.window > 0 ? "contrast" : "cell"));
  file.add("\n#define @tests @bits\n" + fmt::format(by_tests, ""));
}

}  // namespace

void add_encoder(const ClauseSet& machine, CSource& file) {
  file.add(set_bit);
  if (machine.image) return add_image_encoder(machine, *machine.image, file);
  add_tests(machine, file);
  file.add_table("bit_test", integers(machine.bits, &Bit::test));
  file.add_constant("tests", std::ssize(machine.bits));
  file.add_constant("bits", std::ssize(machine.bits) + std::ssize(machine.terms));
  file.add(table_encoder);
  if (!machine.terms.empty()) add_term_search(machine, file);
  file.add(fmt::format(by_tests, !machine.terms.empty() ? "  @find_terms(texts, bits);\n"
                                 : file.has_texts()     ? "  (void)texts;\n"
                                                        : ""));
}

}  // namespace tessera
