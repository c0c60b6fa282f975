// The `tessera` command: the same program with or without a launcher.
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <exception>
#include <utility>

#include "cli/arguments.hpp"
#include "core/text.hpp"

namespace tessera::cli {
namespace {

constexpr int bar_width = 20;

// A log that cannot be written is no reason to end a job.
void write_to_log(const std::string& text) { std::fputs(text.c_str(), stderr); }

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// Results go to standard output; progress, notices and errors go to standard error.
class Console {
 public:
  // Progress is a bar on a terminal, and a line now and then in a log.
  void show(const Progress& progress, std::optional<double> seconds_left) {
    const double now = running_.seconds();
    if (now < next_due_) return;
    next_due_ = now + (terminal_ ? 0.1 : std::min(now, 300.0));

    std::string line = progress.line(seconds_left);
    if (!terminal_) return tell(fmt::format("after {}: {}", format_duration(now), line));
    line = fmt::format("[{:<{}}] {}",
                       std::string(static_cast<std::size_t>(progress.share() * bar_width), '#'),
                       bar_width, line);
    write_to_log("\r" + line.substr(0, terminal_width() - 1) + "\033[K");
    bar_shown_ = true;
  }

  void tell(const std::string& message) {
    clear_bar();
    write_to_log("tessera: " + message + "\n");
  }

  void print(const std::string& text) {
    clear_bar();
    if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
      throw Error("cannot write the result to standard output");
    }
  }

  // Lines in a format for other programs have standard output to themselves.
  void print(Lines lines, bool is_quiet) {
    const auto is_verbatim = [](const Line& line) { return line.kind == Line::Kind::verbatim; };
    Lines others;
    if (std::ranges::any_of(lines.all, is_verbatim)) {
      std::ranges::remove_copy_if(lines.all, std::back_inserter(others.all), is_verbatim);
      std::erase_if(lines.all, std::not_fn(is_verbatim));
    }
    print(lines.text());
    if (!is_quiet) write_to_log(others.text());
  }

 private:
  void clear_bar() {
    if (std::exchange(bar_shown_, false)) write_to_log("\r\033[K");
  }

  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool bar_shown_ = false;
  double next_due_ = terminal_ ? 0.3 : 2;
  Stopwatch running_;
};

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
  if (cluster.is_root())
    invocation.json ? console.print(report.json()) : console.print(report.lines, invocation.quiet);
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
  } catch (const tessera::InputError& error) {  // The launch was at fault.
    console.tell(std::string("error: ") + error.what());
    tessera::tell_attendant(error.status());
    return static_cast<int>(error.status());
  } catch (const std::exception& error) {  // MPI could not start
    console.tell(std::string("error: ") + error.what());
    return static_cast<int>(tessera::Status::failed);
  }
}
