#include "mpi/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include <unistd.h>
#include <fstream>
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
                  "--mpi=pmi2; srun "
                  "--mpi=list shows what there is), or mpirun",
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

}  // namespace

bool started_by_launcher() {
  if (srun_tasks() == 1 || (srun_tasks() > 1 && is_in_a_tasks_shell())) return false;
  return srun_tasks() > 1 || any_is_set({"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"});
}

void require_known_launch() {
#if defined(OPEN_MPI)
  if (srun_tasks() > 0 && !any_is_set({"PMIX_RANK"}) && !has_older_client())
    refuse("without PMIx, which this Open MPI needs to join them");
#endif
}

void require_all_tasks(int ranks) {
  if (srun_tasks() > 0 && ranks != srun_tasks())
    refuse(
        fmt::format("MPI sees {}, so they would each run the job alone", counted(ranks, "rank")));
}

}  // namespace tessera
