#include "cli/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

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

}  // namespace

Console::Console() : terminal_(isatty(STDERR_FILENO) != 0), next_due_(terminal_ ? 0.3 : 2) {}

void Console::show(const Progress& progress, std::optional<double> seconds_left) {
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

void Console::clear_bar() {
  if (std::exchange(bar_shown_, false)) write_to_log("\r\033[K");
}

void Console::tell(const std::string& message) {
  clear_bar();
  write_to_log("tessera: " + message + "\n");
}

void Console::print(const Report& report, bool as_json) {
  print(as_json ? report.json() : report.text());
}

void Console::print(const std::string& text) {
  clear_bar();
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw Error("cannot write the result to standard output");
  }
}

}  // namespace tessera::cli
