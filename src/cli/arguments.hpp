// The command line, built from the table of commands.
#pragma once

#include <span>
#include <string>

#include "commands/commands.hpp"

namespace tessera::cli {

struct Invocation {
  std::shared_ptr<const Command> command;  // null if `text` is all that was asked for
  Options options{{}};
  bool json = false;
  bool quiet = false;
  std::string text;  // help, or the version
};

// Throws InputError.
Invocation parse_arguments(std::span<const char* const> typed);

}  // namespace tessera::cli
