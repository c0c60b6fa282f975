#include "core/options.hpp"

#include "core/digest.hpp"
#include "core/text.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

struct Sample {
  void declare(Declarer& d) {
    d("rows", rows, "N", "Number of rows.").at_most(1000);
    d("rate", rate, "X", "Learning rate.").positive();
    d("memory", memory, "SIZE", "Working memory.").as(OptionType::size);
    d("where", where, "TEXT", "A constraint.");
    d.choice("mode", mode, {{"a", 'a'}, {"b", 'b'}}, "The mode.");
    d.flag("dry", dry, "Do nothing.");
  }

  int rows = 3;
  std::optional<double> rate;
  std::optional<std::int64_t> memory;
  std::vector<std::string> where;
  std::optional<char> mode;
  bool dry = false;
};

Options sample() { return Options(options_of<Sample>()); }

TEST(Options, SurviveBeingStored) {
  Options options = sample();
  options.set("rate", "0.1")
      .set("memory", "1.5GiB")
      .set("where", "a")
      .set("where", "b")
      .set("dry", "true");
  Options loaded = sample();
  loaded.set_recorded(Document::parse(options.record().dump()));
  const auto bound = loaded.bind<Sample>();
  EXPECT_EQ(bound.rows, 3);
  EXPECT_EQ(bound.rate, 0.1);
  EXPECT_EQ(bound.memory, 3LL << 29);
  EXPECT_EQ(bound.where, (std::vector<std::string>{"a", "b"}));
  EXPECT_TRUE(bound.dry);
  EXPECT_EQ(bound.mode, std::nullopt);
}

TEST(Options, TakeNumbersAsTheyAreWithinTheSameBounds) {
  EXPECT_EQ(sample().set("rate", 0x1.0000000000001p0).bind<Sample>().rate, 0x1.0000000000001p0);
  EXPECT_EQ(sample().set("rows", std::int64_t{1000}).bind<Sample>().rows, 1000);
  EXPECT_THAT(refusal([] { sample().set("rows", std::int64_t{1001}); }),
              testing::StartsWith("--rows must be"));
  EXPECT_THAT(refusal([] { sample().set("rate", 0.0); }), testing::StartsWith("--rate must be"));
}

TEST(Options, RecordTheValuesThatAJobChose) {
  Options options = sample();
  Sample chosen;
  chosen.mode = 'b';
  chosen.rate = 0.25;
  options.update(chosen);
  EXPECT_THAT(options.arguments(), testing::ElementsAre("--rate=0.25", "--mode=b"));
  EXPECT_THAT(changed_flags(chosen), testing::ElementsAre("--rate", "--mode"));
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

TEST(Text, TakesOneSignBeforeANumber) {
  EXPECT_EQ(parse_real("+5"), 5);
  EXPECT_EQ(parse_real("+-5"), std::nullopt);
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
