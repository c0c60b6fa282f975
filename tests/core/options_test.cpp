#include "core/options.hpp"

#include <nlohmann/json.hpp>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

Options sample() {
  using enum OptionType;
  return Options({{"rows", count, "N", "", "3"},
                  {"rate", positive},
                  {"memory", size},
                  {"where", texts},
                  {"mode", choice, "a|b"},
                  {"dry", flag}});
}

TEST(Options, SurviveBeingStored) {
  Options options = sample();
  options.set("rate", "0.1")
      .set("memory", "1.5GiB")
      .set("where", "a")
      .set("where", "b")
      .set("dry", "true");
  Options loaded = sample();
  loaded.set_from_json(Json::parse(options.to_json().dump()));
  EXPECT_EQ(loaded.integer("rows"), 3);
  EXPECT_EQ(loaded.real("rate"), 0.1);
  EXPECT_EQ(loaded.integer("memory"), 3LL << 29);
  EXPECT_EQ(loaded.texts("where"), (std::vector<std::string>{"a", "b"}));
  EXPECT_TRUE(loaded.flag("dry"));
  EXPECT_FALSE(loaded.has("mode"));
}

TEST(Options, RefuseABadValueByName) {
  for (const auto& bad : std::vector<std::pair<std::string, std::string>>{{"rows", "0"},
                                                                          {"rows", "2.5"},
                                                                          {"rows", "1e30"},
                                                                          {"rate", "nan"},
                                                                          {"rate", "inf"},
                                                                          {"rate", "0,5"},
                                                                          {"rate", ""},
                                                                          {"memory", "5X"},
                                                                          {"memory", "-1"},
                                                                          {"mode", "c"}}) {
    EXPECT_THAT(refusal([&] { sample().set(bad.first, bad.second); }),
                testing::StartsWith("--" + bad.first + " must be"));
  }
}

TEST(Text, PrintsABoundOnItsSafeSide) {
  EXPECT_EQ(format_rounded(2.0 / 3, 3, Rounding::down), "0.666");
  EXPECT_EQ(format_rounded(1.0 / 3, 3, Rounding::up), "0.334");
  EXPECT_EQ(format_rounded(-1.0 / 3, 3, Rounding::down), "-0.334");
}

TEST(Text, QuotesForTheShell) {
  EXPECT_EQ(shell_word("run/1.h5"), "run/1.h5");
  EXPECT_EQ(shell_word("it's $HOME"), "'it'\\''s $HOME'");
}

TEST(Digest, OfAnEmptyFileIsXxh128s) {
  const Scratch scratch;
  EXPECT_EQ(Digest::of_file(scratch.write("empty", "")), "99aa06d3014798d86001c324468d497f");
}

TEST(Digest, KeepsItsPartsApart) {
  EXPECT_NE(Digest().add("ab").add("c").hex(), Digest().add("a").add("bc").hex());
}

}  // namespace
}  // namespace tessera::test
