// How this process was started, and how it finds the other ranks.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <thread>

#include "core/digest.hpp"
#include "core/environment.hpp"
#include "core/text.hpp"
#include "mpi/cluster.hpp"
#include "mpi/link.hpp"
#include "mpi/loader.hpp"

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

// Another MPI's launcher starts ranks that each take themselves for the only one.
void require_one_job(const Cluster& cluster, const Mpi& mpi) {
  if (srun_tasks() > 0 && cluster.size() != srun_tasks())
    refuse(fmt::format("MPI sees {}, so they would each run the job alone",
                       counted(cluster.size(), "rank")));
  const char* variable = any_is_set({"OMPI_COMM_WORLD_SIZE"}) ? "OMPI_COMM_WORLD_SIZE" : "PMI_SIZE";
  const std::int64_t started = parse_integer(environment_value(variable)).value_or(1);
  if (cluster.size() == 1 && started > 1)
    throw InputError(fmt::format(
        "the launcher started {} ranks, but {} sees only one, so they would each run the job "
        "alone. Use that MPI's own mpirun, or set TESSERA_MPI_LIBRARY to the launcher's libmpi",
        started, mpi.version()));
}

bool started_by_launcher() {
  if (srun_tasks() == 1 || (srun_tasks() > 1 && is_in_a_tasks_shell())) return false;
  return srun_tasks() > 1 || any_is_set({"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"});
}

}  // namespace

Cluster Cluster::join() {
  Cluster cluster;
  if (!started_by_launcher()) return cluster;
  const Mpi& mpi = load_mpi();
  // Open MPI would abort as it starts, so this check comes before.
  if (srun_tasks() > 0 && !any_is_set({"PMIX_RANK"}) && mpi.needs_pmix())
    refuse("without PMIx, which this Open MPI needs to join them");
  cluster.link_ = std::make_unique<Link>(mpi, mpi.initialize());
  require_one_job(cluster, mpi);
  cluster.find_neighbours();
  return cluster;
}

Cluster Cluster::borrow(int communicator) {
  const Mpi* mpi = loaded_mpi();
  if (mpi == nullptr || !mpi->is_running())
    throw InputError("a communicator was given, but MPI is not running; the program must start it");
  const std::optional<Mpi::Comm> ranks = mpi->from_fortran(communicator);
  if (!ranks)
    throw InputError("the communicator must be one group of ranks, with this one among them");
  Cluster cluster;
  cluster.is_borrowed_ = true;
  cluster.link_ = std::make_unique<Link>(*mpi, *ranks);
  cluster.find_neighbours();
  return cluster;
}

// The barrier notices a rank that has failed, for which the split would wait for ever.
Cluster Cluster::split(int colour) {
  barrier();
  const Mpi& mpi = link_->mpi;
  const Mpi::Comm ranks = mpi.split(link_->collectives, colour);
  Cluster part;
  part.is_borrowed_ = true;
  part.deadline_ = deadline_;
  part.link_ = std::make_unique<Link>(mpi, ranks);
  mpi.free(ranks);
  part.find_neighbours();
  return part;
}

void Cluster::dissolve() {
  link_->close();
  link_.reset();
}

// MPI_Comm_split_type would say this, but it hangs or parts a node's ranks in Open MPI 4.1 with
// some versions of PMIx, and in some builds of MPICH 5.0.
void Cluster::find_neighbours() {
  const Mpi& mpi = link_->mpi;
  std::vector<std::uint64_t> nodes(size());
  nodes[rank()] = Digest().add(host_name()).add(this_kernel()).word();
  mpi.wait(mpi.all_reduce(host_view(nodes), Reduction::sum, link_->collectives));
  std::map<std::uint64_t, int> numbers;
  hosts_.clear();
  neighbours_.clear();
  for (int other = 0; other < size(); ++other) {
    hosts_.push_back(numbers.emplace(nodes[other], std::ssize(numbers)).first->second);
    if (nodes[other] == nodes[rank()]) neighbours_.push_back(other);
  }
}

}  // namespace tessera
