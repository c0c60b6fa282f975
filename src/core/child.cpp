#include "core/child.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/stopwatch.hpp"

namespace tessera {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  return pointers;
}

struct Capture {
  Capture() = default;
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { close(descriptor); }

  [[nodiscard]] std::string text() const {
    std::string all = read_file(fmt::format("/proc/self/fd/{}", descriptor));
    return all.erase(all.find_last_not_of('\n') + 1);
  }

  int descriptor = memfd_create("tessera-output", MFD_CLOEXEC);
};

}  // namespace

Child::Child(const std::vector<std::string>& command, const std::vector<std::string>& settings,
             int out, int err) {
  std::vector<char*> arguments = pointers_to(command);
  arguments.push_back(nullptr);
  std::vector<char*> environment = pointers_to(settings);
  std::erase_if(environment, [](const char* one) { return std::strchr(one, '=') == nullptr; });
  for (char** setting = environ; *setting != nullptr; ++setting) {
    const std::string name(*setting, std::strcspn(*setting, "="));
    if (std::ranges::count(settings, name) == 0) environment.push_back(*setting);
  }
  environment.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  const int error =
      posix_spawnp(&pid_, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw InputError(
        fmt::format("cannot start {}: {}; is it on the PATH?", command[0], std::strerror(error)));
}

std::optional<int> Child::status(bool wait) {
  int raw = 0;
  if (!status_ && waitpid(pid_, &raw, wait ? 0 : WNOHANG) == pid_)
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  return status_;
}

void Child::signal(int number) const {
  if (!status_) kill(pid_, number);
}

Printed run_program(const std::vector<std::string>& command,
                    const std::vector<std::string>& settings, std::optional<double> max_seconds) {
  const Capture out;
  const Capture err;
  Child child(command, settings, out.descriptor, err.descriptor);
  for (const Stopwatch waited; max_seconds && !child.status(false);) {
    if (waited.seconds() > *max_seconds) {
      child.signal(SIGKILL);
      return {child.status(true).value_or(1), "", command[0] + " gave no answer in time"};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  const int status = child.status(true).value_or(1);
  return {status, out.text(), err.text()};
}

}  // namespace tessera
