#include "tests/support/process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/files.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"

namespace tessera::test {
namespace {

constexpr double time_limit = 180;

// More ranks than cores, on shared memory and loopback alone, leaving no files behind.
Words environment(const fs::path& folder) {
  return {"env",
          "OMPI_ALLOW_RUN_AS_ROOT=1",
          "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
          "OMPI_MCA_rmaps_base_oversubscribe=1",
          "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
          "OMPI_MCA_hwloc_base_binding_policy=none",
          "OMPI_MCA_plm=isolated",
          "OMPI_MCA_pml=ob1",
          "OMPI_MCA_btl=self,vader",
          "OMPI_MCA_oob_tcp_if_include=lo",
          "OMPI_MCA_odls_base_sigkill_timeout=0",
          "UCX_MEM_EVENTS=no",  // UCX's patch of mmap crashes under the address sanitizer.
          "NCCL_SOCKET_IFNAME=lo",
          "NCCL_IB_DISABLE=1",
          "OMPI_MCA_btl_vader_backing_directory=" + folder.string(),
          "TMPDIR=" + folder.string()};
}

pid_t start(const Words& command, const fs::path& folder, const std::string& out,
            const std::string& err) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const pid_t pid = fork();
  if (pid < 0) throw Error("cannot fork");
  if (pid > 0) return pid;
  setsid();
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(open(out.c_str(), O_WRONLY), STDOUT_FILENO);
  dup2(open(err.c_str(), O_WRONLY), STDERR_FILENO);
  if (chdir(folder.c_str()) == 0) execvp(arguments[0], arguments.data());
  _exit(127);
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string program_path(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

Words on_ranks(int ranks, const Words& command) {
  return ranks == 0 ? command : Words{"mpirun", "-n", std::to_string(ranks)} + command;
}

Words tessera(int ranks, const Words& arguments) {
  return on_ranks(ranks, Words{program_path("tessera")} + arguments);
}

std::string Outcome::text(const std::string& pointer) const {
  const auto json = nlohmann::json::parse(out, nullptr, false);
  const nlohmann::json::json_pointer place(pointer);
  if (json.is_discarded() || !json.contains(place))
    throw Error("no " + pointer + " in:\n" + out + err);
  return json[place].is_string() ? json[place].get<std::string>() : json[place].dump();
}

Words Outcome::errors() const {
  Words lines = split(err, '\n');
  std::erase_if(lines,
                [](const std::string& line) { return !line.starts_with("tessera: error: "); });
  return lines;
}

Process::Process(const Scratch& scratch, const Words& command)
    : pid_(start(environment(own_.folder()) + command, scratch.folder(), own_.write("out", ""),
                 own_.write("err", ""))) {}

Process::~Process() {
  kill_all();
  if (!ended_) waitpid(pid_, nullptr, 0);
}

bool Process::runs_until(const std::function<bool()>& condition) {
  for (const Stopwatch waited; !ended_;
       std::this_thread::sleep_for(std::chrono::microseconds(300))) {
    if (condition()) return true;
    if (waited.seconds() > time_limit)
      throw Error("no end after 3 minutes:\n" + read_file(own_ / "err"));
    ended_ = waitpid(pid_, &status_, WNOHANG) == pid_;
  }
  return false;
}

void Process::signal(int number) const {
  if (!ended_) kill(pid_, number);
}

std::vector<pid_t> Process::members() const {
  std::vector<pid_t> found;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const auto pid =
        static_cast<pid_t>(parse_integer(entry.path().filename().string()).value_or(0));
    if (pid == 0 || getsid(pid) != pid_) continue;
    std::error_code exited;
    if (fs::exists(entry.path() / "exe", exited))
      found.insert(pid == pid_ ? found.begin() : found.end(), pid);
  }
  return found;
}

void Process::kill_all() const {
  for (auto left = members(); !left.empty(); left = members()) {
    for (const pid_t pid : left) kill(pid, SIGKILL);
  }
}

Outcome Process::wait() {
  runs_until([] { return false; });
  return {WIFEXITED(status_) ? WEXITSTATUS(status_) : -WTERMSIG(status_), read_file(own_ / "out"),
          read_file(own_ / "err")};
}

}  // namespace tessera::test
