// Everything that Tessera can be asked to do, in one table that front ends are built from.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/options.hpp"
#include "core/report.hpp"
#include "jobs/runner.hpp"
#include "mpi/context.hpp"

namespace tessera {

inline constexpr const char* out_of_memory =
    "out of memory; lower --memory or --threads, or ask for more";

// What a front end lends to a command.
struct Frontend {
  Cluster& cluster;
  Context::Notify notify = nullptr;
  Supervision supervision = {};
  // Takes a long result as text, part by part, on the root. Without it, that goes in the report.
  std::function<void(const std::string&)> write = nullptr;

  // For a command that works on the root alone.
  void tell(const std::vector<std::string>& notices) const;
};

struct OptionGroup {
  std::string title;
  std::vector<Option> options;
};

struct Command {
  using Run = std::function<Report(const Frontend&, const Options&)>;
  using Presets = std::map<std::string, std::vector<std::string>>;

  std::string name;  // one word, or two as in "train tsetlin"
  std::string summary;
  std::string example;
  std::vector<OptionGroup> groups;
  bool runs_job = false;  // and so can be stopped
  // Collective. The report is complete on the root.
  Run run;
  bool joins_ranks = true;  // false if it launches them
  Presets presets = {};     // from a job file, as typed; a flag replaces all of an option's

  // All of its options, at their defaults.
  [[nodiscard]] Options defaults() const;
  // The words that start this program with it.
  [[nodiscard]] std::vector<std::string> line(const Options& options) const;
};

// For a command that only reads the stored file which that option names: see store::blame.
Command::Run blaming(const char* input, const Command::Run& run);

bool is_required(const Option& option);
// Where a command writes what it makes of that input: at -o, or else beside it. That name must have
// one of the endings, of which the first is the default. A file that lies there without being asked
// for is replaced only if `mark` near its start shows that it is an earlier such output.
std::string output_beside(const Options& options, const std::string& input,
                          const std::vector<std::string>& endings, const std::string& mark);

const std::vector<Command>& commands();
// Throws InputError if there is none such.
const Command& command_named(const std::string& name);

// The engines. A new one adds its line here.
const std::vector<JobKind>& job_kinds();
// Null if that command runs no engine.
const JobKind* kind_named(const std::string& command);
// The engine of a stored job. Throws InputError if this Tessera has none such.
const JobKind& kind_of(const Json& record);

// On the rank that speaks, before any rank leaves: tells a batch script how the command has ended.
void tell_attendant(Status status);
bool attendant_asks_to_stop();

Command attend_command();
Command info_command();
Command plot_command();
Command report_command();
Command export_command();
Command doctor_command();
Command convert_command();
Command generate_command();

// What `tessera info` says of a model, a memory or a paving.
Report describe_stored(const std::filesystem::path& path);
Report describe_table(const Frontend& frontend, const std::string& path, const Options& options);

}  // namespace tessera
