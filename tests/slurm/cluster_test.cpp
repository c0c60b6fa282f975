// Jobs on a real Slurm: slurm/local-cluster's.
#include <fmt/core.h>

#include <thread>

#include "core/child.hpp"
#include "core/environment.hpp"
#include "core/files.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Slurm : public Learning {
 protected:
  void SetUp() override {
    if (run(scratch, {"sh", "-c",
                      "PATH=$PATH:/usr/sbin; command -v slurmctld && command -v ip && unshare -npf "
                      "--mount-proc true"})
            .status != 0)
      GTEST_SKIP() << "it needs Slurm, iproute2, and root's right to make namespaces";
    const Printed started =
        run_program({script, "start", state.folder(), "KillWait=10",
                     "PartitionName=grace Nodes=ALL PreemptMode=CANCEL GraceTime=30",
                     "PartitionName=cancel Nodes=ALL PreemptMode=CANCEL"});
    ASSERT_EQ(started.status, 0) << started.err;
  }
  void TearDown() override { run_program({script, "stop", state.folder()}); }

  Outcome there(const Words& command) {
    return run(scratch, Words{script, "in", state.folder(), "env", "-u", "OMPI_MCA_plm"} + command);
  }
  Outcome there(const std::string& line) { return there(words(line)); }

  std::string submit(const std::string& flags = "") {
    const Outcome outcome = there(tessera(0, words("submit job.toml --json --nodes 2" + flags)));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.text("/job");
  }

  [[nodiscard]] std::string log() const {
    return fs::exists(scratch / "job.log") ? read_file(scratch / "job.log") : "";
  }
  [[nodiscard]] std::size_t times_logged(const std::string& text) const {
    return split(replaced(log(), text, "\x01"), '\x01').size() - 1;
  }

  void await(const std::function<bool()>& condition) {
    for (int tries = 0; !condition();
         ++tries, std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
      if (tries > 3000) throw Error("it did not come to that:\n" + log());
    }
  }
  void await_work() {
    await([&] { return fs::exists(scratch / "job.checkpoint/news.json"); });
  }
  void await_empty_queue() {
    await([&] { return there("squeue -h").out.empty(); });
  }
  void kill_root() {
    const std::string holder = split(read_file(scratch / "job.checkpoint/claim"), '\n')[0];
    there("kill -KILL " + words(holder).at(4));
  }

  void write_endless_job(const std::string& more = "") {
    scratch.write("job.toml",
                  fmt::format("command = 'invert'\nproblem = '{}'\ndomain = '-1:1'\nwhere = 'y0 >= "
                              "0.8'\ngap = 1e-6\ndevice = 'cpu'\n{}",
                              source_file("datasets/vertebral-6-30-2.onnx"), more));
  }

  // The job must be stopped on its way.
  void expect_unbroken_result(const std::string& job, const std::string& flags,
                              const std::function<void(const std::string&)>& stop) {
    scratch.write("job.toml", job + "device = 'cpu'\nthreads = 1\ncheckpoint-every = 0.1\n");
    const std::string number = submit(flags);
    await([&] { return fs::exists(scratch / "job.checkpoint/checkpoint-000003"); });
    stop(number);
    const std::string expected =
        json("run job.toml --checkpoint unbroken --checkpoint-every 60").text("/digest");
    await_empty_queue();
    EXPECT_THAT(log(), AllOf(HasSubstr("starts"), HasSubstr("resuming"),
                             HasSubstr("the job is done"), HasSubstr(expected)));
    EXPECT_GE(json("info job.checkpoint").number("/ranks"), 2);
  }

  std::string tsetlin_job() {
    json("generate classification --rows 20000 --features 10 --classes 4 -o rows.csv");
    return "command = 'train tsetlin'\ndata = 'rows.csv'\nclauses = 500\nepochs = 90\n";
  }

  const std::string script = source_file("slurm/local-cluster");
  Scratch state;
};

// The limit is a minute, and the job stops four seconds into each.
TEST_F(Slurm, SiviaOutlivesItsTimeLimit) {
  expect_unbroken_result(
      fmt::format("command = 'invert'\nproblem = '{}'\neps = 5e-6\noutput = 'p.h5'\n",
                  source_file("datasets/griewank.mbx")),
      " --time 1 --warning 56", [](const std::string&) {});
  EXPECT_THAT(log(), AllOf(HasSubstr("the time limit is near"), HasSubstr("job 1 goes on")));
  EXPECT_TRUE(fs::exists(scratch / "p.h5"));
}

TEST_F(Slurm, TsetlinIsRequeuedByPreemption) {
  expect_unbroken_result(tsetlin_job(), "",
                         [&](const std::string&) { there("srun -p urgent -N4 --exclusive true"); });
  EXPECT_THAT(log(), AllOf(HasSubstr("DUE TO PREEMPTION"), HasSubstr("job 1 goes on")));
}

TEST_F(Slurm, TsetlinOutlivesPreemptionThatCancelsIt) {
  expect_unbroken_result(tsetlin_job(), " --partition cancel --ranks-per-node 2",
                         [&](const std::string&) { there("srun -p urgent -N4 --exclusive true"); });
  EXPECT_THAT(log(), HasSubstr("DUE TO PREEMPTION"));
}

TEST_F(Slurm, ASweepIsRequeuedByPreemption) {
  json("generate classification --rows 10000 --features 10 --noise 0.2 -o rows.csv");
  expect_unbroken_result(
      "command = 'train boost'\ndata = 'rows.csv'\ntrees = 50\noutput = 'best.h5'\n"
      "sweep.folds = 5\nsweep.vary = {max-depth = [3, 4, 5, 6], l2 = [0.1, 1, 10, 100], "
      "min-leaf = [5, 50]}\n",
      "", [&](const std::string&) { there("srun -p urgent -N4 --exclusive true"); });
  EXPECT_THAT(log(), AllOf(HasSubstr("DUE TO PREEMPTION"), HasSubstr("job 1 goes on"),
                           HasSubstr("\"finished\": 160")));
}

TEST_F(Slurm, ATreeUnderMpirunOutlivesAStop) {
  json("generate classification --rows 300000 --features 8 --classes 3 --noise 0.3 -o rows.csv");
  expect_unbroken_result(
      "command = 'train tree'\ndata = 'rows.csv'\nmax-depth = 14\nmemory = '4M'\n",
      " --launcher mpirun",
      [&](const std::string& job) { there("scancel --batch --signal USR1 " + job); });
  EXPECT_THAT(log(), HasSubstr("job 1 goes on"));
}

TEST_F(Slurm, AChainOfJobsOutlivesAFailedNode) {
  expect_unbroken_result(tsetlin_job(), " --chain", [&](const std::string&) {
    there("scontrol update nodename=n1 state=down reason=test");
  });
  EXPECT_THAT(log(), HasSubstr("job 2 goes on"));
  EXPECT_EQ(there("squeue -h -t all -j 3 -o %T").out, "CANCELLED\n");
}

TEST_F(Slurm, AChainOutlivesANodeThatIsNotItsFirst) {
  expect_unbroken_result(tsetlin_job(), " --chain", [&](const std::string&) {
    there("scontrol update nodename=n2 state=down reason=test");
  });
  EXPECT_THAT(log(), HasSubstr("goes on as job 2"));
}

// Its daemon does not answer, so its rank lives on, and srun takes the step for done.
TEST_F(Slurm, AJobTakesItsFolderFromARankOnALostNode) {
  write_endless_job();
  submit(" --chain");
  await_work();
  there("kill -STOP " + split(read_file(state / "n1.pid"), '\n')[0]);
  there("scontrol update nodename=n1 state=down reason=test");
  await([&] { return times_logged("resuming") > 0; });
  EXPECT_THAT(log(), Not(HasSubstr("the job is done")));
}

TEST_F(Slurm, AJobThatIsCancelledInItsGraceTimeDoesNotGoOn) {
  write_endless_job();
  fs::permissions(scratch.write("srun", "#!/bin/sh\nsrun \"$@\"\ntouch saved\nsleep 99\n"),
                  fs::perms::owner_all);
  const Outcome outcome = there(tessera(0, {"submit", "job.toml", "--partition", "grace",
                                            "--launcher", "./srun --mpi=pmix", "--json"}));
  await_work();
  there("sbatch -p urgent -N4 --exclusive --wrap true");
  await([&] { return fs::exists(scratch / "saved"); });
  there("scancel " + outcome.text("/job"));
  await_empty_queue();
  EXPECT_THAT(log(), AllOf(HasSubstr("job 1 was cancelled"), Not(HasSubstr("resuming"))));
}

TEST_F(Slurm, AFullDiskDoesNotGoOnForEver) {
  write_endless_job();
  fs::create_directory(scratch / "small");
  there("mount -t tmpfs -o size=64k none small");
  const std::string flags = " --checkpoint small/run --sbatch=--hold";
  const std::string job = submit(flags);
  EXPECT_THAT(there(tessera(0, words("submit job.toml --json --nodes 2" + flags))).errors(),
              ElementsAre(HasSubstr("queued already")));
  there("cp /dev/zero small/ballast");
  there("scontrol release " + job);
  await_empty_queue();
  EXPECT_THAT(log(), HasSubstr("cannot be written"));
}

TEST_F(Slurm, AFailedRankIsRetriedUntilThatBringsNothing) {
  write_endless_job();
  submit(" --retries 1");
  for (std::size_t attempt = 0; attempt < 2; ++attempt) {
    await([&] { return times_logged("tessera: after 2") > attempt; });
    kill_root();
  }
  await_empty_queue();
  EXPECT_THAT(log(), HasSubstr("2 attempts in a row brought no progress"));
}

TEST_F(Slurm, ACancelledJobDoesNotGoOn) {
  write_endless_job();
  for (const char* flags : {"", " --chain"}) {
    const std::string job = submit(flags);
    await_work();
    EXPECT_THAT(there(tessera(0, {"submit", "job.toml"})).errors(),
                ElementsAre(HasSubstr("in use by Slurm job " + job)));
    there("scancel " + job);
    await_empty_queue();
  }
  EXPECT_EQ(times_logged("the job was cancelled"), 2) << log();
  EXPECT_THAT(log(), Not(HasSubstr("goes on")));
}

TEST_F(Slurm, BadInputDoesNotGoOn) {
  scratch.write("job.toml", tsetlin_job());
  const std::string job = submit(" --sbatch=--hold");
  scratch.write("rows.csv", "a,y\n1,p\n2,q\n3\n");
  there("scontrol release " + job);
  await_empty_queue();
  EXPECT_THAT(log(), AllOf(HasSubstr("rows.csv:4"), HasSubstr("must be put right"),
                           Not(HasSubstr("goes on"))));
}

TEST_F(Slurm, OddNamesStayText) {
  for (const std::string odd :
       {"a b'c\"$(touch ran)`touch ran`#%j", "line\nend\\\r#SBATCH --hold"}) {
    fs::create_directory(scratch / odd);
    const std::string stem = fs::path(odd) / odd;
    scratch.write(stem + ".csv", "a,y\n1,p\n2,q\n");
    scratch.write(stem + ".toml", "command = 'train tree'\noutput = 'tree.h5'\n");
    const Outcome outcome = there(tessera(0, {"submit", stem + ".toml", "--data", stem + ".csv",
                                              "--missing", odd, "--env", "A=" + odd, "--json"}));
    EXPECT_EQ(outcome.text("/log"), scratch / (stem + ".log"));
    await_empty_queue();
    EXPECT_THAT(read_file(scratch / (stem + ".log")), HasSubstr("the job is done"));
    EXPECT_EQ(json(Words{"info", odd + "/tree.h5"}).text("/job/options/missing/0"), odd);
  }
  EXPECT_FALSE(fs::exists(scratch / "ran"));
}

TEST_F(Slurm, TheWrongPmiIsRefusedWithTheCure) {
  for (const std::string pmi : {"none", "pmi2"}) {
    const Outcome outcome =
        there(words("srun -N2 --mpi=" + pmi + " env TESSERA_MPI_LIBRARY=libmpi.so.40") +
              tessera(0, {"doctor"}));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr("Use srun --mpi=pmix")));
  }
  const Outcome outcome =
      there(words("srun -N2 --mpi=pmix env SLURM_STEP_NUM_TASKS=3") + tessera(0, {"doctor"}));
  EXPECT_THAT(outcome.errors(),
              ElementsAre(HasSubstr("srun started 3 tasks, but MPI sees 2 ranks")));
}

TEST_F(Slurm, TasksWithoutPmixAreJoinedByMpich) {
  if (!fs::exists("/usr/bin/mpirun.mpich") ||
      there(tessera(0, {"doctor"})).out.find("MPICH") == std::string::npos)
    GTEST_SKIP() << "it needs Debian's mpich and libmpich-dev";
  const Outcome outcome = there(words("srun -N2 --mpi=pmi2") + tessera(0, {"doctor"}));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("MPICH Version"), HasSubstr("rank 1")));
}

TEST_F(Slurm, AShellThatIsALoneTaskRunsOneCommandAfterAnother) {
  for (const std::string pmi : {"pmix", "pmi2"}) {
    const Outcome outcome = there({"srun", "-n1", "--mpi=" + pmi, "sh", "-c",
                                   "$0 doctor && $0 doctor", program_path("tessera")});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
}

TEST_F(Slurm, VariablesInAProfileNeitherHideAJobNorOverrideItsOptions) {
  write_endless_job();
  const Outcome outcome =
      there(words("env SQUEUE_PARTITION=urgent SBATCH_TIMELIMIT=7") +
            tessera(0, words("submit job.toml --time 9 --max-time 1 --chain --json")));
  await([&] { return times_logged("goes on as job 2") > 0; });
  EXPECT_EQ(there("squeue -h -t all -j 1 -o %l").out, "9:00\n");
  EXPECT_THAT(there(tessera(0, words("submit job.toml --time 9 --max-time 1 --chain"))).err,
              testing::AnyOf(HasSubstr("queued already"), HasSubstr("is in use")));
}

TEST_F(Slurm, RanksKeepTheirSettingsUnderExportNone) {
  scratch.write("job.toml", "command = 'doctor'\n");
  fs::permissions(scratch.write("srun", "#!/bin/sh\nsrun /usr/bin/printenv KEPT\n"),
                  fs::perms::owner_all);
  submit(" --sbatch=--export=NONE --env KEPT=yes --launcher ./srun");
  await_empty_queue();
  EXPECT_EQ(times_logged("yes"), 2) << log();
}

// Slurm's commands take the number of an array's last task for all of it.
TEST_F(Slurm, OneTaskOfAnArrayGoesOnWithoutTheOthers) {
  write_endless_job();
  scratch.write("array.sbatch", fmt::format(R"(#!/bin/bash
#SBATCH --array=0-1 --output=job.log --open-mode=append --no-requeue
[[ $SLURM_ARRAY_TASK_ID == 1 ]] || exec echo "the other task"
exec {0} attend --checkpoint run --script "$0" -- srun {0} run job.toml --checkpoint run --max-time 1
)",
                                            program_path("tessera")));
  there("sbatch array.sbatch");
  await([&] { return times_logged("resuming") > 0; });
  EXPECT_THAT(log(), HasSubstr("job 1_1 starts"));
  EXPECT_EQ(times_logged("the other task"), 1);
}

// The driver's memory option would make srun fail, and its one thread would become the job's.
TEST_F(Slurm, AJobInheritsNothingOfTheArrayTaskThatSubmitsIt) {
  write_endless_job("max-time = 1\n");
  scratch.write("driver.sbatch", fmt::format(R"(#!/bin/bash
#SBATCH --array=7 --cpus-per-task=1 --mem-per-cpu=100 --output=driver.log --open-mode=append
echo "the driver runs"
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
{} submit job.toml --mem 200M --launcher './srun --mpi=pmix'
until [[ -e over ]]; do sleep 0.1; done
echo "the driver ends"
)",
                                             program_path("tessera")));
  fs::permissions(scratch.write("srun", "#!/bin/sh\nenv >inherited\nexec srun \"$@\"\n"),
                  fs::perms::owner_all);
  there("sbatch driver.sbatch");
  await([&] { return times_logged("requeued") + times_logged("does not go on") > 0; });
  scratch.write("over", "");
  await([&] { return read_file(scratch / "driver.log").ends_with("the driver ends\n"); });
  EXPECT_THAT(log(), HasSubstr("job 2 starts"));
  EXPECT_THAT(read_file(scratch / "driver.log"), Not(HasSubstr("REQUEUE")));
  for (const char* name :
       {"SLURM_ARRAY_TASK_ID", "SLURM_MEM_PER_CPU", "SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"})
    EXPECT_THAT(read_file(scratch / "inherited"), Not(HasSubstr(name)));
}

TEST_F(Slurm, AScriptQueuedByHandFromAnArrayTaskKnowsItsOwnNumber) {
  scratch.write("job.toml", "command = 'invert'\nwhere = 'x <= 0'\ndomain = '-1:1'\n");
  scratch.write("job.sbatch", there(tessera(0, {"submit", "job.toml", "--dry-run"})).out);
  there({"sbatch", "--array=7", "--wrap", "sbatch job.sbatch"});
  await([&] { return times_logged("the job is done") > 0; });
  EXPECT_THAT(log(), HasSubstr("job 2 starts"));
}

TEST_F(Slurm, DifferentJobsOfOneFileGetTheirOwnFoldersAndLogs) {
  scratch.write("job.toml", "command = 'invert'\nwhere = 'x^2 + y^2 <= 1'\ndomain = '-1:1'\n");
  const auto submitted = [&](const std::string& flags) {
    return there(tessera(0, words("submit job.toml --json --sbatch=--hold " + flags)));
  };
  const std::map<std::string, std::string> stems{
      {"0.01", "job"}, {"0.02", "job.2"}, {"0.03", "job.3"}};
  for (const auto& [gap, stem] : stems) {
    const Outcome outcome = submitted(fmt::format("--gap {0} -o {0}.h5", gap));
    EXPECT_EQ(outcome.text("/checkpoint"), scratch / (stem + ".checkpoint"));
    EXPECT_EQ(outcome.text("/log"), scratch / (stem + ".log"));
  }
  EXPECT_THAT(submitted("--gap 0.02 -o other.h5").err, HasSubstr("queued already, as job 2"));
  EXPECT_THAT(submitted("--gap 0.04 -o 0.03.h5").err, HasSubstr("job 3 is to write 0.03.h5"));
  EXPECT_THAT(submitted("--gap 0.04 --checkpoint job.checkpoint").err, HasSubstr("of job 1"));
  there("scontrol release 1,2,3");
  await_empty_queue();
  for (const auto& [gap, stem] : stems) {
    EXPECT_EQ(json("info " + gap + ".h5").text("/job/options/gap"), gap);
    EXPECT_THAT(read_file(scratch / (stem + ".log")), HasSubstr("the job is done"));
  }
  EXPECT_EQ(submitted("--gap 0.02").text("/checkpoint"), scratch / "job.2.checkpoint");
  EXPECT_EQ(submitted("--gap 0.05 --checkpoint other").text("/log"), scratch / "job.other.log");
  EXPECT_EQ(submitted("--gap 0.01 --checkpoint job.checkpoint").text("/log"), scratch / "job.log");
}

TEST_F(Slurm, TheTemplatesRunAsTheyAre) {
  json("generate classification --rows 500 -o rows.csv");
  for (const char* name : {"slurm/one-run.sbatch", "slurm/long-run.sbatch"}) {
    const Outcome outcome =
        there({"env", "PATH=" + program_path("") + ":" + environment_value("PATH"), "sbatch",
               source_file(name)});
    await_empty_queue();
    EXPECT_TRUE(fs::remove(scratch / "tree.h5"))
        << outcome.err << read_file(scratch / "tessera.log");
    fs::remove_all(scratch / "run");
  }
}

TEST_F(Slurm, AStudyIsQueuedAndCollectedLater) {
  scratch.write("job.toml",
                tsetlin_job() + "[scale]\nrepeats = 1\nranks = 9\n[slurm]\nsbatch = '--hold'\n");
  const Words study = tessera(0, words("scale job.toml --nodes 1,2 --epochs 1 --json"));
  there(study);
  EXPECT_EQ(there(study).text("/waiting/1"), "ranks-2-times-1-run-1");
  EXPECT_EQ(there("squeue -h -o %D -S i").out, "1\n2\n");
  there("scontrol release 1,2");
  await_empty_queue();
  const Outcome outcome = there(study + Words{"--collect"});
  EXPECT_EQ(outcome.number("/points/1/ranks"), 2);
  EXPECT_EQ(outcome.text("/digest"), json("run job.toml --epochs 1").text("/digest"));
}

}  // namespace
}  // namespace tessera::test
