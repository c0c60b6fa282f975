// One live job to a checkpoint folder, and what `info` says of it.
#include <csignal>

#include "tests/support/drill.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Claims : public Learning {
 protected:
  const Words endless = network_job("1e-6") + on_cpu + in_run;
  const Words brief = endless + Words{"--max-time", "0.1"};
};

TEST_F(Claims, KeepASecondJobOutUntilTheFirstIsKilled) {
  Process first(scratch, tessera(2, endless));
  ASSERT_TRUE(first.runs_until([&] { return fs::exists(scratch / "run/news.json"); }));
  const Outcome second = run(scratch, tessera(2, brief));
  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.errors(), ElementsAre(HasSubstr("run is in use by process")));

  // The only checkpoint is that of the start, with the gap 1.
  const Outcome info = json("info run");
  EXPECT_THAT(info.text("/progress/text"), HasSubstr("round"));
  EXPECT_LT(info.number("/gap"), 0.5);

  first.kill_all();
  EXPECT_EQ(json("info run").text("/running"), "null");
  EXPECT_EQ(run(scratch, tessera(0, brief)).status, 75);
  EXPECT_FALSE(fs::exists(scratch / "run/claim"));
}

TEST_F(Claims, FromAnotherHostHoldWhileTheyAreTouched) {
  fs::create_directory(scratch / "run");
  const std::string lease = scratch.write("run/claim", "process 1 on far\nits kernel\n1\n");
  Process second(scratch, tessera(0, brief));
  second.runs_until([&] {
    fs::last_write_time(lease, fs::file_time_type::clock::now());
    return false;
  });
  EXPECT_THAT(second.wait().errors(), ElementsAre(HasSubstr("in use by process 1 on far")));
  EXPECT_EQ(run(scratch, tessera(0, brief)).status, 75);
}

TEST_F(Claims, ThatWereTakenEndTheJobBeforeItWrites) {
  Process first(scratch, tessera(0, endless));
  ASSERT_TRUE(first.runs_until([&] { return !newest(scratch).empty(); }));
  scratch.write("run/claim", "process 1 on far\nits kernel\n1\n");
  first.signal(SIGUSR1);
  EXPECT_THAT(first.wait().errors(), ElementsAre(HasSubstr("another job has taken run")));
  EXPECT_EQ(checkpoints(scratch).size(), 1);
  EXPECT_TRUE(fs::exists(scratch / "run/claim"));
}

}  // namespace
}  // namespace tessera::test
