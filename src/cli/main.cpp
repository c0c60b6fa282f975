// The `tessera` command: the same program with or without a launcher.
#include <atomic>
#include <csignal>
#include <exception>
#include <new>

#include "cli/arguments.hpp"
#include "cli/console.hpp"

namespace tessera::cli {
namespace {

std::atomic<bool> stop_asked = false;

// A second Ctrl-C ends the process at once, which the last checkpoint outlives.
void catch_stop_signals() {
  std::signal(SIGPIPE, [](int /*signal*/) {});  // a log that nobody reads ends no job
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT, SIGHUP}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;  // by nohup
    action.sa_handler = [](int /*signal*/) { stop_asked = true; };
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    sigaction(signal, &action, nullptr);
  }
}

Status run(const Invocation& invocation, Cluster& cluster, Console& console,
           const Stopwatch& since_launch) {
  if (invocation.command == nullptr) {
    if (cluster.is_root()) console.print(invocation.text);
    return Status::done;
  }
  Frontend frontend{cluster, nullptr, {&stop_asked, nullptr, since_launch}};
  frontend.supervision.autosaves = true;
  frontend.supervision.poll = [&cluster, since_look = Stopwatch()]() mutable {
    if (!cluster.is_root() || since_look.seconds() < 0.2) return;
    since_look.lap();
    if (attendant_asks_to_stop()) stop_asked = true;
  };
  if (!invocation.quiet) {
    frontend.notify = [&](const std::string& notice) { console.tell(notice); };
    frontend.supervision.show = [&](const Progress& progress, std::optional<double> left) {
      console.show(progress, left);
    };
  }
  if (!invocation.json) frontend.write = [&](const std::string& text) { console.print(text); };
  const Report report = invocation.command->run(frontend, invocation.options);
  if (cluster.is_root()) console.print(report, invocation.json);
  return report.status;
}

Status run_on_all_ranks(std::span<const char* const> arguments, Console& console) {
  const Stopwatch since_launch;
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size then reads as a full disk

  // Signals are caught before MPI starts, but bad usage is told after, so that one rank tells it.
  Invocation invocation;
  std::exception_ptr bad_usage;
  try {
    invocation = parse_arguments(arguments);
  } catch (const InputError&) {
    bad_usage = std::current_exception();
  }
  if (invocation.command != nullptr && invocation.command->runs_job) catch_stop_signals();

  Cluster cluster = invocation.command == nullptr || invocation.command->joins_ranks
                        ? Cluster::join()
                        : Cluster();
  const auto tell = [&](Status status, const std::string& message) {
    const std::string who =
        cluster.is_root() ? "" : "rank " + std::to_string(cluster.rank()) + ": ";
    console.tell("error: " + who + message);
    tell_attendant(status);
  };
  const auto fail = [&](Status status, const std::string& message) {
    return cluster.fail(status, [&] { tell(status, message); });
  };
  cluster.on_timeout([&](const std::string& message) { tell(Status::failed, message); });
  try {
    if (bad_usage) std::rethrow_exception(bad_usage);
    const Status status = run(invocation, cluster, console, since_launch);
    if (cluster.is_root()) tell_attendant(status);
    cluster.leave();
    return status;
  } catch (const PeerFailed& told) {
    return told.status();
  } catch (const Error& error) {
    return fail(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return fail(Status::failed, out_of_memory);
  } catch (const std::exception& error) {
    return fail(Status::failed, error.what());
  }
}

}  // namespace
}  // namespace tessera::cli

int main(int count, char** arguments) {
  tessera::cli::Console console;
  try {
    return static_cast<int>(
        tessera::cli::run_on_all_ranks({arguments, static_cast<std::size_t>(count)}, console));
  } catch (const tessera::PeerFailed& told) {
    return static_cast<int>(told.status());
  } catch (const tessera::InputError& error) {  // of the launch
    console.tell(std::string("error: ") + error.what());
    tessera::tell_attendant(error.status());
    return static_cast<int>(error.status());
  } catch (const std::exception& error) {  // MPI could not start
    console.tell(std::string("error: ") + error.what());
    return static_cast<int>(tessera::Status::failed);
  }
}
