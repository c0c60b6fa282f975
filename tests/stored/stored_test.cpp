// Files of each released format version still open. README.md says how they were made.
#include <numbers>

#include "core/text.hpp"
#include "learn/tree/files.hpp"
#include "prove/paving.hpp"
#include "prove/tally.hpp"
#include "tests/support/process.hpp"

namespace tessera::test {
namespace {

void expect_whole_disc(const Scratch& scratch, const std::string& path) {
  const Outcome info = run(scratch, tessera(0, {"info", path, "--json"}));
  EXPECT_LT(info.number("/volume/lower"), std::numbers::pi);
  EXPECT_GT(info.number("/volume/upper"), std::numbers::pi);
  EXPECT_LT(info.number("/gap"), 1e-5);

  const prove::PavingReader paving(path);
  prove::Counts counts(21);
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    paving.visit(static_cast<kernels::BoxStatus>(status), [&](auto box) {
      ++counts.at(prove::halvings_of(box[0]) + prove::halvings_of(box[1]));
    });
  }
  EXPECT_TRUE(prove::fills_domain(counts));
  EXPECT_EQ(paving.count(kernels::BoxStatus::inner), info.number("/boxes/inner"));
}

TEST(StoredVersion1, PavingOpens) {
  const Scratch scratch;
  const std::string path = source_file("tests/stored/paving-v1.h5");
  expect_whole_disc(scratch, path);
  EXPECT_EQ(run(scratch, tessera(0, {"info", path, "--json"})).text("/digest"),
            "0133c4dc8e697b1380525860a2f3abec");
}

// Its project has moved: the job's file is no longer where it was made.
TEST(StoredVersion1, CheckpointResumes) {
  for (const std::string name : {"checkpoint-v1", "written-checkpoint-v1"}) {
    const Scratch scratch;
    fs::copy(source_file("tests/stored/" + name), scratch / "run", fs::copy_options::recursive);
    fs::copy(source_file("tests/stored/disc.mbx"), scratch.folder());
    EXPECT_THAT(run(scratch, tessera(0, {"resume", "run"})).err, testing::HasSubstr("resuming"));
    expect_whole_disc(scratch, scratch / "paving-v1.h5");
  }
}

// It has all its boxes in segments, so it evaluates none again, and its paving is the one it found.
TEST(StoredVersion1, CheckpointThatIsWritingKeepsItsSegments) {
  const Scratch scratch;
  fs::copy(source_file("tests/stored/written-checkpoint-v1"), scratch / "run",
           fs::copy_options::recursive);
  fs::copy(source_file("tests/stored/disc.mbx"), scratch.folder());
  const Outcome held = run(scratch, tessera(0, {"info", "run", "--json"}));
  const Outcome outcome = run(scratch, tessera(2, {"resume", "run", "--json"}));
  for (const char* key : {"/digest", "/stored", "/boxes_evaluated", "/volume"})
    EXPECT_EQ(outcome.text(key), held.text(key));
  for (const auto& entry : fs::directory_iterator(scratch / "run/segments"))
    EXPECT_EQ(entry.path().extension(), ".h5");
}

TEST(StoredVersion1, TsetlinMachinePredictsFromAStoredTableAndGoesOn) {
  const Scratch scratch;
  const std::string model = source_file("tests/stored/tsetlin-v1.h5");
  const std::string table = source_file("tests/stored/table-v1.h5");
  EXPECT_EQ(run(scratch, tessera(0, {"info", model, "--json"})).text("/digest"),
            "6c41e4165d2cae255ddcc56f50d1f737");
  EXPECT_EQ(run(scratch, tessera(0, {"evaluate", model, table, "--json"})).text("/confusion"),
            "[[52,1,4],[11,60,6],[4,4,58]]");
  EXPECT_EQ(run(scratch,
                tessera(0, {"train", "tsetlin", table, "--from", model, "--epochs", "1", "--json"}))
                .text("/epochs"),
            "301");
}

TEST(StoredVersion1, TsetlinCheckpointsResume) {
  const Words job{"train",     "tsetlin",      source_file("tests/stored/table-v1.h5"),
                  "--clauses", "20",           "--epochs",
                  "300",       "--checkpoint", "run",
                  "--json"};
  for (const bool seeds : {false, true}) {
    const Scratch scratch;
    fs::copy(source_file(seeds ? "tests/stored/seeds-checkpoint-v1"
                               : "tests/stored/tsetlin-checkpoint-v1"),
             scratch / "run", fs::copy_options::recursive);
    const Outcome outcome = run(scratch, tessera(0, seeds ? job + Words{"--seeds", "1:3"} : job));
    EXPECT_THAT(outcome.err, testing::HasSubstr("resuming"));
    EXPECT_EQ(outcome.text(seeds ? "/seeds/0/digest" : "/digest"),
              "6c41e4165d2cae255ddcc56f50d1f737");
    if (seeds) {
      EXPECT_EQ(outcome.text("/digest"), "a61df2a1e78a965a819bd9f30bac1f03");
    }
  }
}

TEST(StoredVersion1, TreePredictsAndItsCheckpointResumes) {
  const Scratch scratch;
  const std::string table = source_file("tests/stored/table-v1.h5");
  EXPECT_EQ(run(scratch,
                tessera(0, {"evaluate", source_file("tests/stored/tree-v1.h5"), table, "--json"}))
                .text("/confusion"),
            "[[49,1,7],[16,55,6],[9,4,53]]");
  fs::copy(source_file("tests/stored/tree-checkpoint-v1"), scratch / "run",
           fs::copy_options::recursive);
  const Outcome outcome = run(
      scratch, tessera(0, {"train", "tree", table, "--prune", "--checkpoint", "run", "--json"}));
  EXPECT_THAT(outcome.err, testing::HasSubstr("resuming"));
  // Its later thresholds lie midway, so it has the release's shape and not its digest.
  EXPECT_EQ(outcome.number("/leaves"), 7);
  EXPECT_EQ(outcome.number("/training_accuracy"), 0.8);
}

TEST(StoredVersion1, NetworkPredictsAndItsCheckpointResumes) {
  const Scratch scratch;
  const std::string table = source_file("tests/stored/table-v1.h5");
  for (const char* model : {"tests/stored/mlp-v1.h5", "tests/stored/mlp-v1.onnx"}) {
    EXPECT_EQ(run(scratch, tessera(0, {"evaluate", source_file(model), table, "--json"}))
                  .text("/confusion"),
              "[[45,4,8],[4,66,7],[7,5,54]]");
  }
  fs::copy(source_file("tests/stored/mlp-checkpoint-v1"), scratch / "run",
           fs::copy_options::recursive);
  const Outcome outcome = run(
      scratch, tessera(0, {"train", "mlp", table, "--hidden", "8", "--epochs", "3000", "--batch",
                           "8", "--device", "cpu", "--checkpoint", "run", "--json"}));
  EXPECT_THAT(outcome.err, testing::HasSubstr("resuming"));
  EXPECT_NEAR(outcome.number("/loss"), 0.417, 0.05);
}

// A word with a slash is a file of the source tree.
std::string digest_of(const Scratch& scratch, const std::string& line) {
  Words words = split(line + " --json", ' ');
  for (std::string& word : words) {
    if (word.find('/') != std::string::npos) word = source_file(word);
  }
  const Outcome outcome = run(scratch, tessera(0, words));
  EXPECT_EQ(outcome.err.find("resuming") != std::string::npos, fs::exists(scratch / "run"));
  return outcome.text("/digest");
}

std::string resumed(const std::string& folder, const std::string& job) {
  const Scratch scratch;
  fs::copy(source_file("tests/stored/" + folder), scratch / "run", fs::copy_options::recursive);
  return digest_of(scratch, job + " --checkpoint run");
}

// Tessera 0.1.0 searched otherwise, so the digest may differ, but the bounds are never looser.
Outcome resumed_proof(const std::string& folder, double gap) {
  const Scratch scratch;
  fs::copy(source_file("tests/stored/" + folder), scratch / "run", fs::copy_options::recursive);
  for (const char* input : {"datasets/vertebral-6-30-2.onnx", "tests/stored/iris-mlp-v1.h5",
                            "tests/stored/iris-tree-v1.h5"})
    fs::copy(source_file(input), scratch.folder());
  Outcome held = run(scratch, tessera(0, {"info", "run", "--json"}));
  for (const Words& limit : {Words{"--max-time", "1e-9"}, Words{}}) {
    const Outcome outcome = run(scratch, tessera(2, Words{"resume", "run", "--json"} + limit));
    EXPECT_GE(outcome.number("/share/lower"), held.number("/share/lower")) << folder;
    EXPECT_LE(outcome.number("/share/upper"), held.number("/share/upper")) << folder;
    held = outcome;
  }
  EXPECT_LE(held.number("/gap"), gap);
  return held;
}

TEST(StoredVersion1, ProofOfANetworkResumes) {
  for (const char* folder : {"network-checkpoint-v1", "witness-checkpoint-v1"}) {
    const Outcome outcome = resumed_proof(folder, 0.0184);
    EXPECT_LE(outcome.number("/share/lower"), 0.91330);
    EXPECT_GE(outcome.number("/share/upper"), 0.91338);
    if (folder[0] == 'n') continue;
    EXPECT_EQ(outcome.text("/verdict"), "somewhere");
    EXPECT_GE(outcome.number("/witness/outputs/0/0"), 0.8);
  }
}

TEST(StoredVersion1, ProofOfAFormulaThatWasMisreadIsRefusedAndKept) {
  const Scratch scratch;
  fs::copy(source_file("tests/stored/columns-checkpoint-v1"), scratch / "run",
           fs::copy_options::recursive);
  const Words job{"invert", source_file("tests/stored/columns.mbx"), "--eps", "0.01", "--json"};
  for (const Words& earlier : {Words{"--checkpoint", "run"},
                               Words{"--from", source_file("tests/stored/columns-paving-v1.h5")}}) {
    const Outcome outcome = run(scratch, tessera(0, job + earlier));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, testing::HasSubstr("took this formula for another problem"));
  }
  EXPECT_EQ(run(scratch, tessera(0, {"info", "run", "--json"})).text("/finished"), "true");
  EXPECT_NEAR(run(scratch, tessera(0, job)).number("/volume/lower"), std::numbers::pi, 1e-3);
}

TEST(StoredVersion1, MemoriesRecallAndArtPredicts) {
  const Scratch scratch;
  EXPECT_EQ(digest_of(scratch, "predict tests/stored/art-v1.h5 tests/stored/table-v1.h5"),
            "1dc2f3d4f408e9cb0d815c8a222a3828");
  EXPECT_EQ(digest_of(scratch, "recall tests/stored/clique-v1.h5 datasets/iris.csv"),
            "dc562c858d20f2729cfed18a85b9cb58");
  EXPECT_EQ(digest_of(scratch, "recall tests/stored/hopfield-v1.h5 tests/stored/patterns.csv"),
            "a29b59aaf74ced095f55d1d6c50df6db");
  EXPECT_EQ(
      digest_of(scratch, "recall tests/stored/hopfield-modern-v1.h5 datasets/iris.csv --beta 50"),
      "710f4c787146784cbcaef5898f101e45");
  EXPECT_EQ(digest_of(scratch, "recall tests/stored/hopfield-hebb-v1.h5 tests/stored/patterns.csv"),
            "cac85051a4dde2ee0b2f8c1a14d2f544");
  EXPECT_EQ(digest_of(scratch, "predict tests/stored/art1-v1.h5 tests/stored/patterns.csv"),
            "98fcad3fd0fe9e1ab320bd190d0a7338");
}

TEST(StoredVersion1, CheckpointsOfMemoriesAndArtResume) {
  EXPECT_EQ(resumed("art-checkpoint-v1",
                    "train art tests/stored/table-v1.h5 --vigilance 0.6,0.7 --epochs 400 "
                    "--learning-rate 0.01"),
            "ca9cec5acb03bffec50797c0504cfa43");
  EXPECT_EQ(
      resumed("capacity-checkpoint-v1", "capacity --clusters 8 --fanals 16 --order 5 --erasures 2"),
      "00922f29248b7c2c2d027c3e294336a2");
  EXPECT_EQ(resumed("clique-checkpoint-v1", "train clique datasets/iris.csv"),
            "cb6ba3b34ac48d89e37a8b40efc5529d");
  EXPECT_EQ(
      resumed("hopfield-checkpoint-v1", "train hopfield tests/stored/patterns.csv --rule storkey"),
      "b9996496ef3469e48733d765bc3e80bb");
}

TEST(StoredVersion1, EnsemblesPredictAndTheirCheckpointsResume) {
  const Scratch scratch;
  const std::string table = " tests/stored/table-v1.h5 ";
  EXPECT_EQ(digest_of(scratch, "predict tests/stored/forest-v1.h5" + table + "--votes"),
            "696bb017c4567429571b87ec0a75724c");
  EXPECT_EQ(digest_of(scratch, "predict tests/stored/boost-v1.h5" + table + "--votes"),
            "346a340f943acf4e1b8530e08d792341");
  for (const auto& [kind, trees, accuracy] :
       {std::tuple{"forest", 400, 0.745}, {"boost", 1200, 1.0}}) {
    const std::string folder = scratch / kind;
    fs::copy(source_file("tests/stored/" + std::string(kind) + "-checkpoint-v1"), folder,
             fs::copy_options::recursive);
    fs::copy(source_file("tests/stored/table-v1.h5"), scratch.folder(),
             fs::copy_options::skip_existing);
    EXPECT_EQ(run(scratch, tessera(0, {"resume", folder, "--so-far", "-o", "part.h5"})).status, 0);
    const Outcome outcome =
        run(scratch, tessera(0, {"resume", folder, "-o", "whole.h5", "--json"}));
    EXPECT_NEAR(outcome.number("/accuracy"), accuracy, 0.02) << kind;
    const auto part = tree::read_model(scratch / "part.h5").trees;
    const auto whole = tree::read_model(scratch / "whole.h5").trees;
    ASSERT_EQ(whole.size(), trees);
    ASSERT_LT(part.size(), trees);
    for (std::size_t i = 0; i < part.size(); ++i)
      EXPECT_TRUE(
          std::ranges::equal(part[i], whole[i], {}, &TreeNode::threshold, &TreeNode::threshold));
  }
  EXPECT_EQ(resumed("finished-boost-checkpoint-v1",
                    "train boost" + table + "--trees 30 --max-depth 2 --patience 3"),
            "5458ba3e86c275b8484c4e490679f6b6");
}

TEST(StoredVersion1, ModelsOfNumbersAndOfTwoClassesPredict) {
  const Scratch scratch;
  for (const auto& [kind, rmse] : {std::pair{"tree", 0.1644445812},
                                   {"forest", 0.1955079207},
                                   {"boost", 0.5751963215},
                                   {"tsetlin", 0.3903577419},
                                   {"mlp", 0.5877662940}}) {
    const std::string model =
        source_file(std::string("tests/stored/") + kind + "-regression-v1.h5");
    EXPECT_NEAR(
        run(scratch, tessera(0, {"evaluate", model, source_file("datasets/iris.csv"), "--json"}))
            .number("/rmse"),
        rmse, 1e-9)
        << kind;
  }
  EXPECT_EQ(
      digest_of(scratch,
                "predict tests/stored/boost-logistic-v1.h5 tests/stored/images-v1.h5 --votes"),
      "65b98cd4e3cb6172a8d81422ec4f664f");
  EXPECT_EQ(digest_of(scratch, "predict tests/stored/artmap-v1.h5 tests/stored/table-v1.h5"),
            "9d71d287172128be9b447aa2362e1d6c");
}

TEST(StoredVersion1, CheckpointOfValidityResumes) {
  const Scratch scratch;
  fs::copy(source_file("tests/stored/validity-checkpoint-v1"), scratch / "run",
           fs::copy_options::recursive);
  const Outcome outcome =
      run(scratch, tessera(0, {"validity", source_file("tests/stored/iris-mlp-v1.h5"),
                               source_file("datasets/iris.csv"), "--checkpoint", "run", "--json"}));
  EXPECT_THAT(outcome.err, testing::HasSubstr("resuming"));
  EXPECT_EQ(outcome.text("/reached"), "true");
  // These are the bounds that the release proves with --gap 1e-3.
  EXPECT_LE(outcome.number("/models/0/g_net/lower"), 0.90646);
  EXPECT_GE(outcome.number("/models/0/g_net/upper"), 0.90730);
}

TEST(StoredVersion1, CheckpointsOfProofsAboutModelsAndOfOtherLearnersResume) {
  resumed_proof("compare-checkpoint-v1", 0.02);
  EXPECT_EQ(resumed("artmap-checkpoint-v1",
                    "train artmap tests/stored/table-v1.h5 --epochs 400 --learning-rate 0.01"),
            "b9f96043fa449173fbf0de0cf6321457");
  const Scratch scratch;
  fs::copy(source_file("tests/stored/lm-checkpoint-v1"), scratch / "run",
           fs::copy_options::recursive);
  const Outcome outcome = run(scratch, tessera(0, {"train", "mlp", source_file("datasets/iris.csv"),
                                                   "--hidden", "8", "--optimizer", "lm", "--epochs",
                                                   "60", "--checkpoint", "run", "--json"}));
  EXPECT_THAT(outcome.err, testing::HasSubstr("resuming"));
  EXPECT_EQ(outcome.number("/accuracy"), 1);
}

TEST(StoredVersion1, CheckpointOfArtWithUnlabelledRowsResumes) {
  EXPECT_EQ(resumed("unlabelled-checkpoint-v1",
                    "train art tests/stored/unlabelled.csv --epochs 3 --learning-rate 0.5"),
            "2de99e768641e62ba365f11f3fce1187");
}

TEST(StoredVersion1, CheckpointOfStreamingBinsResumes) {
  const Scratch scratch;
  fs::copy(source_file("tests/stored/streaming-checkpoint-v1"), scratch / "run",
           fs::copy_options::recursive);
  fs::copy(source_file("tests/stored/table-v1.h5"), scratch.folder());
  const Outcome outcome = run(scratch, tessera(0, {"resume", "run", "--json"}));
  EXPECT_EQ(outcome.number("/leaves"), 50);
  EXPECT_EQ(outcome.number("/accuracy"), 0.985);
}

TEST(StoredVersion1, CheckpointsOfPipesResume) {
  for (const auto& [kind, key, value] : {std::tuple{"tree", "/leaves", "26"},
                                         {"art", "/digest", "2db95119f3773a113f2f4965284b8481"}}) {
    const Scratch scratch;
    fs::copy(source_file(std::string("tests/stored/") + kind + "-pipe-checkpoint-v1"),
             scratch / "run", fs::copy_options::recursive);
    const Outcome outcome = run(
        scratch, Words{"sh", "-c", R"(cat "$0" | "$@")", source_file("tests/stored/piped.csv")} +
                     tessera(0, {"resume", "run", "--json"}));
    EXPECT_EQ(outcome.text(key), value) << outcome.err;
  }
}

TEST(StoredVersion2, PavingOnATreesGridOpens) {
  const Scratch scratch;
  const std::string path = source_file("tests/stored/paving-v2.h5");
  EXPECT_EQ(run(scratch, tessera(0, {"info", path, "--json"})).text("/format_version"), "2");
  const Outcome again =
      run(scratch, tessera(0, {"invert", source_file("tests/stored/tree-v1.h5"), "--class", "k1",
                               "--domain=-3:3", "--fix", "side=down", "--from", path, "--json"}));
  EXPECT_EQ(again.number("/boxes_evaluated"), 0);
  EXPECT_EQ(again.text("/digest"), "f0487ab509fdd5bd6b74b5b970faed69");
}

}  // namespace
}  // namespace tessera::test
