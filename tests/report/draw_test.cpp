#include "report/draw.hpp"

#include <png.h>

#include "prove/slice.hpp"
#include "tests/support/invert.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

RegionMap slice_of(const Flags& flags) {
  const Scratch scratch;
  invert(scratch.write("ball.mbx",
                       "variables x, y, z; constraints (x-0.5)^2 + y^2 + z^2 <= 0.25; end"),
         {{"domain", "-1:1"}, {"eps", "0.02"}, {"output", scratch / "ball.h5"}});
  return prove::slice_paving(prove::PavingReader(scratch / "ball.h5"), {},
                             parsed<prove::SliceParameters>(flags), 1);
}

Shade shade_at(const RegionMap& map, double x, double y) {
  const auto cell = [](double value) {
    return static_cast<std::size_t>((value + 1) / 2 * RegionMap::side);
  };
  return map.cells[cell(y) * RegionMap::side + cell(x)];
}

TEST(Slice, ShowsTheSetWhereItIs) {
  const RegionMap middle = slice_of({});
  EXPECT_EQ(shade_at(middle, 0.5, 0.4), Shade::accepted);
  EXPECT_EQ(shade_at(middle, -0.4, 0), Shade::rejected);
  EXPECT_EQ(shade_at(middle, 0.8, 0.4), Shade::undecided);
  const RegionMap turned = slice_of({{"axes", "z,x"}, {"at", "y=0.4"}});
  EXPECT_EQ(shade_at(turned, 0, 0.5), Shade::accepted);
  EXPECT_EQ(shade_at(turned, 0.4, 0.5), Shade::rejected);
  EXPECT_EQ(turned.subtitle, "slice at y = 0.4");
}

TEST(Slice, RefusesUnknownVariablesAndPointsOutside) {
  EXPECT_THAT(refusal([] {
                slice_of({{"axes", "x,w"}});
              }),
              HasSubstr("no variable 'w'; they are x, y, z"));
  EXPECT_THAT(refusal([] { slice_of({{"at", "z=2"}}); }), HasSubstr("outside the domain"));
  EXPECT_THAT(refusal([] { slice_of({{"at", "x=0"}}); }), HasSubstr("x is an axis"));
}

TEST(Picture, AsSvgHasAxesALegendAndTextThatStaysText) {
  RegionMap map = slice_of({});
  map.title = "<script>a & b";
  const std::string svg = report::draw(map, report::ImageFormat::svg);
  EXPECT_THAT(svg, HasSubstr("&lt;script&gt;a &amp; b"));
  for (const char* text : {">x<", ">y<", ">-0.5<", ">inner: proved in the set<"})
    EXPECT_THAT(svg, HasSubstr(text));
}

TEST(Picture, AsPngShowsTheTopOfTheMapAtTheTop) {
  RegionMap map = slice_of({});
  map.outlines.clear();
  const std::size_t half = map.cells.size() / 2;
  for (std::size_t i = 0; i < map.cells.size(); ++i)
    map.cells[i] = i < half ? Shade::rejected : Shade::accepted;
  const std::string bytes = report::draw(map, report::ImageFormat::png);

  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  ASSERT_TRUE(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));
  image.format = PNG_FORMAT_GRAY;
  std::vector<png_byte> grey(std::size_t{image.width} * image.height);
  ASSERT_TRUE(png_image_finish_read(&image, nullptr, grey.data(), 0, nullptr));
  EXPECT_LT(grey[image.height / 4 * image.width + image.width / 2], 128);
  EXPECT_GT(grey[image.height * 3 / 4 * image.width + image.width / 2], 220);
}

}  // namespace
}  // namespace tessera::test
