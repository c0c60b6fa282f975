#include "core/files.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/onnx.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Each job would run for hours if its mistake were found late.
TEST(BadInput, GivesOneMessageAndStatus2BeforeAnyWork) {
  const Scratch scratch;
  const std::string net = source_file("datasets/vertebral-6-30-2.onnx");
  const std::string ring = source_file("datasets/ring.mbx");
  OnnxBuilder recurrent({1, 2});
  recurrent.node("LSTM", {recurrent.last});
  scratch.write("lstm.onnx", recurrent.bytes());
  scratch.write("cut.onnx", read_file(net).substr(0, 700));
  scratch.write("typo.mbx", "variables\nx in [0,1];\nconstraints\nx +* 2 <= 1;\nend\n");
  scratch.write("own.mbx", read_file(ring));
  const Words asked{"--where", "y0 >= 0.8", "--gap", "1e-6"};
  const Words long_job = Words{"invert", net, "--domain=-1:1"} + asked;

  const std::vector<std::pair<Words, std::string>> mistakes{
      {{"invert", "typo.mbx"}, "typo.mbx:4:4: expected a number"},
      {Words{"invert", "lstm.onnx", "--domain=-1:1"} + asked, "unsupported operator LSTM"},
      {Words{"invert", "cut.onnx", "--domain=-1:1"} + asked, "cut.onnx is truncated"},
      {Words{"invert", net, "--domain=1:-1"} + asked, "x0 is reversed"},
      {Words{"invert", net, "--domain=-inf:1"} + asked, "x0 is infinite"},
      {Words{"invert", net, "--domain=0:1e999"} + asked, "x0 is infinite"},
      {Words{"invert", net, "--domain=0:1,0:1"} + asked, "2 ranges for 6 variables"},
      {Words{"invert", net} + asked, "needs --domain"},
      {{"invert", net, "--domain", "-1:1"}, "needs --where"},
      {{"invert", net, "--domain=-1:1", "--where", "y2 >= 0"}, "the outputs are y0 to y1"},
      {{"invert", ring, "--eps", "0"}, "--eps must be a finite number above 0"},
      {{"invert", ring, "--eps", "-1"}, "--eps must be a finite number above 0"},
      {{"invert", ring, "--eps", "1e-300"}, "halvings"},
      {{"invert", ring, "--strategy", "grid"}, "needs --eps"},
      {{"invert", "absent.mbx"}, "cannot read absent.mbx"},
      {{"invert", "own.mbx", "-o", "own.mbx"}, "would replace an input"},
      {long_job + Words{"-o", "no/such/folder.h5"}, "cannot write no/such/folder.h5"},
      {long_job + Words{"-o", "."}, "it is a folder"},
      {long_job + Words{"--checkpoint", "typo.mbx"}, "--checkpoint"},
      {long_job + Words{"--store", "some", "-o", "p.h5"}, "--store must be"},
      {long_job + Words{"--memory", "1K"}, "raise --memory"},
      {long_job + Words{"--device", "cuda"}, "has no usable GPU"},
      {long_job + Words{"--epsilon", "1"}, "--epsilon"},
      {{"resume", "nowhere"}, "nowhere does not exist"},
      {{"info", "typo.mbx"}, "not a file that Tessera wrote"},
      {{"plot", "p.h5", "-o", "p.gif"}, "must end in .svg or .png"},
      {{}, "give a command"}};
  for (const auto& [arguments, message] : mistakes) {
    for (const int ranks : {0, 3}) {
      const Outcome outcome =
          run(scratch, Words{"CUDA_VISIBLE_DEVICES="} + tessera(ranks, arguments));
      EXPECT_EQ(outcome.status, 2) << message;
      EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr(message)));
      EXPECT_EQ(outcome.out, "");
    }
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.folder()), {}), 4);
}

TEST(BadInput, OnOneRankAloneIsToldByThatRank) {
  const Scratch scratch;
  const Outcome outcome =
      run(scratch, tessera(2, network_job("1e-6") + on_cpu) + Words{":", "-n", "1"} +
                       tessera(0, network_job("1e-6") + on_cpu + Words{"--memory", "1K"}));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr("rank 2: this job needs at least")));
}

TEST(Result, IsOneJsonObjectWithTheDocumentedKeys) {
  const Scratch scratch;
  const Outcome outcome = run(scratch, tessera(2, network_job("0.05") + on_cpu + Words{"--quiet"}));
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(outcome.text("/digest").size(), 32);
  EXPECT_EQ(outcome.text("/device"), "cpu");
  EXPECT_EQ(outcome.number("/volume/domain"), 64);
  EXPECT_NEAR(outcome.number("/gap"),
              (outcome.number("/volume/upper") - outcome.number("/volume/lower")) / 64, 1e-15);
  EXPECT_GT(outcome.number("/boxes_evaluated"), outcome.number("/boxes/boundary"));
  EXPECT_GT(outcome.number("/seconds/total"), outcome.number("/seconds/search"));
  EXPECT_TRUE(fs::is_empty(scratch.folder()));
}

TEST(Result, SaysWhenTheGapWasNotReached) {
  const Scratch scratch;
  const Outcome outcome = run(scratch, tessera(0, {"invert", source_file("datasets/ring.mbx"),
                                                   "--gap", "1e-9", "--max-depth", "5"}));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("the goal was not reached"));
  EXPECT_THAT(outcome.out, HasSubstr("volume  [3.1"));
}

TEST(Progress, InALogGivesTheTimeLeft) {
  const Scratch scratch;
  const Outcome outcome =
      run(scratch, tessera(0, formula_job("griewank", "1e-9") + on_cpu + Words{"--max-time", "3"}));
  EXPECT_THAT(outcome.err, testing::ContainsRegex("after .*%, about .* left; round"));
}

TEST(Memory, StaysWithinTheLimitHoweverFineThePaving) {
#ifdef TESSERA_SANITIZED
  GTEST_SKIP() << "the address sanitizer needs more than the limit for itself";
#endif
  const Scratch scratch;
  const Outcome outcome =
      run(scratch, Words{"prlimit", "--data=32000000"} +
                       tessera(0, formula_job("ring", "1e-5") + on_cpu + Words{"--memory", "1M"}));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_GT(outcome.number("/boxes/boundary") * 16, 32e6);
  const Outcome by_gap =
      run(scratch, Words{"prlimit", "--data=32000000"} +
                       tessera(0, network_job("0.001") + on_cpu + Words{"--memory", "2M"}));
  EXPECT_EQ(by_gap.status, 0) << by_gap.err;
  EXPECT_GT(by_gap.number("/boxes/boundary") * 24, 32e6);
}

TEST(Help, IsPrintedOnceWithDefaultsAndAnExample) {
  const Scratch scratch;
  const Outcome outcome = run(scratch, tessera(2, {"invert", "--help"}));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("(default: adaptive)"));
  ASSERT_THAT(outcome.out, HasSubstr("Example:"));
  EXPECT_EQ(outcome.out.find("Example:"), outcome.out.rfind("Example:"));
}

TEST(Paving, IsDescribedAndDrawn) {
  const Scratch scratch;
  const Outcome made =
      run(scratch, tessera(0, formula_job("ring", "0.01") + Words{"-o", "my ring.h5"}));
  const Outcome info = run(scratch, tessera(0, {"info", "my ring.h5", "--json"}));
  EXPECT_EQ(info.text("/volume"), made.text("/volume"));
  EXPECT_EQ(info.number("/job/options/eps"), 0.01);
  EXPECT_EQ(run(scratch, tessera(0, {"plot", "my ring.h5"})).status, 0);
  EXPECT_THAT(read_file(scratch / "my ring.svg"), testing::StartsWith("<svg"));
  EXPECT_EQ(run(scratch, tessera(0, {"plot", "my ring.h5", "-o", "ring.PNG"})).status, 0);
  EXPECT_THAT(read_file(scratch / "ring.PNG"), testing::StartsWith("\x89PNG"));
}

TEST(Paving, OpensInH5pyAsTheManualShows) {
  const Scratch scratch;
  Words python;
  for (const std::string& name :
       Words{"/usr/bin/python3", "python3", program_path("venv/bin/python")}) {
    if (run(scratch, {name, "-c", "import h5py"}).status == 0) python = {name};
  }
  if (python.empty()) GTEST_SKIP() << "no Python with h5py";
  const std::string manual = read_file(source_file("docs/files.md"));
  const std::size_t start = manual.find("```python\n") + 10;
  const std::string script = manual.substr(start, manual.find("```", start) - start);
  const Outcome made =
      run(scratch, tessera(0, formula_job("ring", "0.01") + Words{"-o", "ring.h5"}));
  const Outcome read = run(scratch, python + Words{"-c", script});
  ASSERT_EQ(read.status, 0) << read.err;
  EXPECT_NEAR(std::stod(read.out), made.number("/box_volume/inner"), 1e-12);
}

}  // namespace
}  // namespace tessera::test
