// `tessera run`, and the scripts that `tessera submit` writes.
#include <fmt/core.h>

#include "core/files.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class JobFiles : public Learning {
 protected:
  void SetUp() override {
    fs::create_directory(scratch / "jobs");
    scratch.write("jobs/rows#1.csv", "a,b,c,y\n1,5,1,p\n2,5,1,q\n3,6,2,p\n4,6,2,q\n");
    scratch.write("jobs/job.toml", job);
  }

  const std::string job =
      "command = 'train tree'\ndata = 'rows#1.csv'\nmax-depth = 2  # shallow\nignore = ['b', 3]\n";
};

TEST_F(JobFiles, GiveTheCommandLinesResultWithPathsFromTheFile) {
  scratch.write(
      "jobs/job.toml",
      "\xEF\xBB\xBF" + replaced(job + "output = 'tree.h5'\n[slurm]\nnodes = 2\n", "\n", "\r\n"));
  EXPECT_EQ(json("run jobs/job.toml", 2).text("/digest"),
            json("train tree jobs/rows#1.csv --max-depth 2 --ignore b --ignore 3").text("/digest"));
  EXPECT_TRUE(fs::exists(scratch / "jobs/tree.h5"));
}

TEST_F(JobFiles, YieldToFlags) {
  scratch.write("jobs/job.toml", job + "prune = true\njson = true\n");
  const Outcome outcome =
      command("run --quiet jobs/job.toml --max-depth 1 --ignore c --prune=false -o here.h5");
  EXPECT_EQ(outcome.number("/depth"), 1);
  EXPECT_EQ(outcome.number("/columns"), 2);
  EXPECT_EQ(outcome.number("/rows/training"), 4);
  EXPECT_TRUE(fs::exists(scratch / "here.h5"));
}

TEST_F(JobFiles, NameAMistakeWithItsLine) {
  const std::map<std::string, std::string> mistakes{
      {job + "min_leaf = 2",
       "job.toml:5: train tree has no key 'min_leaf'; did you mean 'min-leaf'?"},
      {job + "critrion = 'gini'", "did you mean 'criterion'?"},
      {job + "time = '1:00'", "belongs under [slurm]"},
      {job + "[slurm]\nseed = 2", "job.toml:6: [slurm] has no key 'seed'; it belongs above"},
      {job + "[slurm]\ngpus = 2", "did you mean 'gpus-per-node'?"},
      {job + "[slrum]", "did you mean [slurm]?"},
      {job + "seed = -1", "job.toml:5: --seed must be an integer"},
      {job + "seed = [1, 2]", "takes no list"},
      {job + "label = y", "job.toml:5: "},
      {"command = 'train tre'", "did you mean 'train tree'?"},
      {"command = 'submit'", "no command 'submit'"},
      {"command = 'train tree'", "lacks the key 'data'"},
      {"", "must name its command"}};
  for (const auto& [text, cause] : mistakes) {
    scratch.write("jobs/job.toml", text);
    const Outcome outcome = command("run jobs/job.toml");
    EXPECT_EQ(outcome.status, 2) << text;
    EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr(cause))) << text;
  }
}

TEST_F(JobFiles, BecomeAScriptWithTheirResources) {
  scratch.write("jobs/job.toml", job + R"([slurm]
nodes = 2
gpus-per-node = 4
mem = "64G"
time = 04:00:00
modules = ["cuda/13", "openmpi"]
sbatch = ["--comment=a \"b\" #c", "-C a100", "--exclusive"]
launcher = "mpirun"
)");
  EXPECT_THAT(
      command("submit jobs/job.toml --dry-run --nodes 3 --account lab").out,
      AllOf(
          HasSubstr("#SBATCH --nodes=3\n#SBATCH --ntasks-per-node=4\n#SBATCH --gres=gpu:4\n#SBATCH "
                    "--mem=64G\n"
                    "#SBATCH --time=04:00:00\n#SBATCH --account=lab\n"),
          HasSubstr("#SBATCH --comment=\"a \\\"b\\\" #c\"\n#SBATCH -C a100\n#SBATCH --exclusive\n"),
          HasSubstr("module load cuda/13 openmpi"), HasSubstr("mpirun --bind-to none"),
          HasSubstr("--max-depth=2")));
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch / "jobs"), {}), 2);
}

TEST_F(JobFiles, AreCheckedBeforeTheyAreQueued) {
  scratch.write("ragged.csv", "a,b,c,y\n1,2,3,p\n1,2,3,q\n1,2\n");
  json("run jobs/job.toml --max-depth 1 --checkpoint other");
  const std::map<std::string, std::string> mistakes{
      {"--data absent.csv", "absent.csv"},
      {"--data ragged.csv", "ragged.csv:4"},
      {"--data -", "pipe"},
      {"--label z", "'z'"},
      {"--bins 1", "--bins"},
      {"-o nowhere/tree.h5", "nowhere"},
      {"--checkpoint other", "holds another job"},
      {"--time 4h", "--time must be"},
      {"--time 1 --warning 60", "shorter than --time"},
      {"--sbatch qos=long", "sbatch's options"},
      {"--partition a\nb", "line end"},
      {"--env A;B=1", "NAME=VALUE"},
      {"--launcher rsh", "srun"},
      {"--mem 64", "unit"},
      {"-o jobs/job.toml", "replace the job file"},
      {"-o jobs/job.log", "or the output"},
      {"--log jobs/rows#1.csv", "names an input"}};
  for (const auto& [flags, cause] : mistakes) {
    const Outcome outcome = command("submit jobs/job.toml --dry-run " + flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr(cause))) << flags;
  }
  const Outcome outcome =
      run(scratch, Words{"env", "PATH=/nowhere"} + tessera(0, {"submit", "jobs/job.toml"}));
  EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr("is it on the PATH?")));
}

// Each is checked as for a queue, with its public data stood in for.
TEST_F(JobFiles, OfTheExamplesAreAllSound) {
  fs::create_directory_symlink(source_file("datasets"), scratch / "datasets");
  fs::copy(source_file("jobs/examples"), scratch / "jobs/examples");
  for (const char* name : {"xor-train", "xor-test", "tree-rows", "clique-rows", "hopfield-rows"})
    json(std::string("run jobs/examples/") + name + ".toml --rows 300");
  std::string property;
  for (int i = 0; i < 6; ++i)
    property += fmt::format("(declare-const X_{0} Real)(assert (<= 0 X_{0} 1))", i);
  const Words network{"--problem", "datasets/vertebral-6-30-2.onnx", "--property",
                      scratch.write("p.vnnlib", property)};
  fs::copy(scratch / "jobs/examples/xor-train.csv", scratch / "jobs/examples/column_2C.dat");
  json("run jobs/examples/vertebral-train.toml --epochs 1");
  json("generate xor --features 784 --rows 20 -o images.csv");
  int count = 0;
  for (const auto& entry : fs::directory_iterator(scratch / "jobs/examples")) {
    if (entry.path().extension() != ".toml") continue;
    const bool is_public = read_file(entry.path()).find("give --data") != std::string::npos;
    const bool has_images = read_file(entry.path()).find("\nimage = ") != std::string::npos;
    const std::string rows = has_images ? "images.csv" : "jobs/examples/xor-train.csv";
    const Words stand_in{"--data", rows, "--test", rows};
    const Words data = is_public ? stand_in : entry.path().stem() == "acas-xu" ? network : Words{};
    const bool binarizes =
        entry.path().stem() == "mnist" ||
        (has_images && read_file(entry.path()).find("\nedges = ") == std::string::npos);
    EXPECT_THAT(json(Words{"submit", entry.path(), "--dry-run"} + data +
                     (binarizes ? Words{"--binarize", "0.5"} : Words{}))
                    .text("/script"),
                HasSubstr("srun"));
    ++count;
  }
  EXPECT_GE(count, 28);
  EXPECT_GT(json("run jobs/examples/ring.toml --eps 0.01").number("/volume/lower"), 3.14);
}

TEST_F(JobFiles, OfEstimationFindThePointsThatTheirDataCameFrom) {
  fs::copy(source_file("jobs/examples"), scratch.folder());
  for (const auto& [name, truth] : {std::pair<std::string, std::string>{"estimation", "8,0.25,1.5"},
                                    {"localisation", "12,17"}}) {
    EXPECT_LT(json("run " + name + ".toml").number("/relative_gap"), 0.02);
    EXPECT_EQ(json(Words{"query", name + ".h5", "--point", truth}).text("/places/0"), "inner");
  }
}

}  // namespace
}  // namespace tessera::test
