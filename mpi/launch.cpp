// How this process was started, and how it finds the other ranks.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/environment.hpp"
#include "core/text.hpp"
#include "mpi/cluster.hpp"
#include "mpi/link.hpp"

namespace tessera {
namespace {

bool any_is_set(std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [](const char* name) { return std::getenv(name) != nullptr; });
}

// mpirun has srun start its daemons, whose count says nothing of the ranks.
std::int64_t srun_tasks() {
  if (any_is_set({"OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"})) return 0;
  return parse_integer(environment_value("SLURM_STEP_NUM_TASKS")).value_or(0);
}

// `srun --pty bash` runs a shell as task 0, and every command in it inherits that task's variables.
bool is_in_a_tasks_shell() {
  return any_is_set({"SLURM_PTY_PORT"}) && std::ifstream("/dev/tty").is_open() &&
         environment_value("SLURM_TASK_PID") != std::to_string(getpid());
}

// srun may end all tasks with the first that ends, so the others give task 0 time to speak.
[[noreturn]] void refuse(const std::string& what) {
  if (parse_integer(environment_value("SLURM_PROCID")).value_or(0) != 0) {
    std::this_thread::sleep_for(std::chrono::seconds(2));
    throw PeerFailed(Status::bad_input);
  }
  throw InputError(
      fmt::format("srun started {} tasks, but {}. Use srun --mpi=pmix (for MPICH and Intel MPI, "
                  "--mpi=pmi2; srun --mpi=list shows what there is), or mpirun",
                  srun_tasks(), what));
}

#if defined(OPEN_MPI)
// Whether Open MPI was built with a client for some interface other than PMIx.
bool has_older_client() {
  int provided = 0;
  int index = 0;
  if (MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) return true;
  const auto names = {"pmix_s1_priority", "pmix_s2_priority", "pmix_cray_priority"};
  return std::ranges::any_of(
      names, [&](const char* name) { return MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS; });
}
#endif

bool started_by_launcher() {
  if (srun_tasks() == 1 || (srun_tasks() > 1 && is_in_a_tasks_shell())) return false;
  return srun_tasks() > 1 || any_is_set({"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"});
}

}  // namespace

Cluster Cluster::join() {
  Cluster cluster;
  if (!started_by_launcher()) return cluster;
#if defined(OPEN_MPI)
  // Open MPI would abort as it starts, so this check comes before.
  if (srun_tasks() > 0 && !any_is_set({"PMIX_RANK"}) && !has_older_client())
    refuse("without PMIx, which this Open MPI needs to join them");
#endif
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "starting");
  cluster.link_ = std::make_unique<Link>(MPI_COMM_WORLD);
  // Other libraries start, and take every task for rank 0.
  if (srun_tasks() > 0 && cluster.size() != srun_tasks())
    refuse(fmt::format("MPI sees {}, so they would each run the job alone",
                       counted(cluster.size(), "rank")));
  cluster.find_neighbours();
  return cluster;
}

Cluster Cluster::borrow(int communicator) {
  int started = 0;
  int ended = 0;
  check_mpi(MPI_Initialized(&started), "asking whether it runs");
  check_mpi(MPI_Finalized(&ended), "asking whether it runs");
  if (started == 0 || ended != 0)
    throw InputError(fmt::format(
        "a communicator was given, but Tessera's MPI ({}) is not running; the program must start "
        "that same MPI",
        library_version()));
  MPI_Comm ranks = MPI_Comm_f2c(communicator);
  int is_between = 0;
  if (ranks != MPI_Comm{} && ranks != MPI_COMM_NULL)
    check_mpi(MPI_Comm_test_inter(ranks, &is_between), "looking at the communicator");
  if (ranks == MPI_Comm{} || ranks == MPI_COMM_NULL || is_between != 0)
    throw InputError("the communicator must be one group of ranks, with this one among them");
  Cluster cluster;
  cluster.is_borrowed_ = true;
  cluster.link_ = std::make_unique<Link>(ranks);
  cluster.find_neighbours();
  return cluster;
}

// The barrier notices a rank that has failed, for which the split would wait for ever.
Cluster Cluster::split(int colour) {
  barrier();
  MPI_Comm ranks = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(link_->collectives, colour, rank(), &ranks), "forming teams");
  Cluster part;
  part.is_borrowed_ = true;
  part.deadline_ = deadline_;
  part.link_ = std::make_unique<Link>(ranks);
  check_mpi(MPI_Comm_free(&ranks), "forming teams");
  part.find_neighbours();
  return part;
}

void Cluster::dissolve() {
  link_->close();
  link_.reset();
}

void Cluster::find_neighbours() {
  const int own = rank();
  MPI_Comm node = MPI_COMM_NULL;
  int count = 0;
  const char* doing = "finding the ranks of this node";
  check_mpi(
      MPI_Comm_split_type(link_->collectives, MPI_COMM_TYPE_SHARED, own, MPI_INFO_NULL, &node),
      doing);
  check_mpi(MPI_Comm_size(node, &count), doing);
  neighbours_.resize(count);
  check_mpi(MPI_Allgather(&own, 1, MPI_INT, neighbours_.data(), 1, MPI_INT, node), doing);
  check_mpi(MPI_Comm_free(&node), doing);
  hosts_.resize(size());
  check_mpi(
      MPI_Allgather(neighbours_.data(), 1, MPI_INT, hosts_.data(), 1, MPI_INT, link_->collectives),
      doing);
  for (int other = 0, hosts = 0; other < size(); ++other)
    hosts_[other] = hosts_[other] == other ? hosts++ : hosts_[hosts_[other]];
}

}  // namespace tessera
