// Everything that Tessera can be asked to do, in one table that the front ends are built from.
#pragma once

#include "core/recalled.hpp"
#include "jobs/runner.hpp"
#include "mpi/context.hpp"

namespace tessera {

inline constexpr const char* out_of_memory =
    "out of memory; lower --memory or --threads, or ask for more";

// What a front end gives a command.
struct Frontend {
  // These two are for a command that works on the root alone. The second throws InputError if the
  // command may not write there.
  void tell(const std::vector<std::string>& notices) const;
  void check_output(const std::string& path, Written format) const {
    tell(require_new_output(path, inputs, format));
  }

  Cluster& cluster;
  Context::Notify notify = nullptr;
  Supervision supervision = {};
  // It takes a long result as text, part by part, on the root. Without it, that goes in the report.
  std::function<void(const std::string&)> write = nullptr;
  // If it is set, `recall` puts its rows there on every rank, and not in the report.
  Recalled* recalled = nullptr;
  std::vector<std::string> inputs = {};  // The files that the command reads.
};

struct Command : CommandHelp {
  // Collective. The report is complete on the root.
  using Run = std::function<Report(const Frontend&, const Options&)>;
  using Presets = std::map<std::string, std::vector<std::string>>;

  // Returns the words that start this program with it.
  [[nodiscard]] std::vector<std::string> line(const Options& given) const;

  std::vector<Option> options;
  Run run;
  bool runs_job = false;    // It can then be stopped.
  bool joins_ranks = true;  // It is false if the command launches them.
  Presets presets = {};     // From a job file, as typed. A flag replaces all of an option's.
};

// A command that reads a stored file on the root alone reports any nonsense in that as damage.
enum class Runs : std::uint8_t { on_all_ranks, on_root, on_stored_file };

// Makes a command that is no job. It fails if an input changes while it runs.
Command plain_command(CommandHelp help, std::vector<Option> options, Runs where,
                      const Command::Run& run);
template <class Parameters>
Command plain_command(CommandHelp help, Runs where,
                      Report (*run)(const Frontend&, const Parameters&)) {
  return plain_command(std::move(help), options_of<Parameters>(), where,
                       [run](const Frontend& frontend, const Options& options) {
                         return run(frontend, options.bind<Parameters>());
                       });
}

// Returns where a command writes what it makes of that input: at `output`, or else beside the
// input. That name must have one of the endings, of which the first is the default. A file that
// lies there without being asked for is replaced only if `mark` near its start shows that it is an
// earlier such output.
std::string output_beside(const Frontend& frontend, const std::string& input, std::string output,
                          const std::vector<std::string>& endings, const std::string& mark);

// The result of a command that only writes a file.
Report wrote(const char* key, const char* label, const std::string& path);

// `kind` must outlast it.
Command job_command(const JobKind& kind);

// The sweeps of single kinds of job are not among these, but have their names.
const std::vector<Command>& commands();
// Throws InputError if there is no such command.
const Command& command_named(const std::string& name);

// Returns null if that command runs no job.
const JobKind* kind_named(const std::string& command);
// Returns the kind of a stored job. Throws InputError if this Tessera has none such.
const JobKind& kind_of(const Json& record);

// These are for the rank that speaks. Before any rank leaves, the first tells a batch script how
// the command has ended.
void tell_attendant(Status status);
bool attendant_asks_to_stop();

JobKind invert_kind();
JobKind compare_kind();
JobKind validity_kind();
JobKind verify_kind();
JobKind optimize_kind();
JobKind capacity_kind();
Command resume_command(const std::vector<JobKind>& kinds);
Command attend_command();
Command predict_command();
Command evaluate_command();
Command recall_command();
Command explain_command();
Command convert_command();
Command generate_command();
Command info_command();
Command query_command();
Command plot_command();
Command report_command();
Command export_command();
Command supports_command();
Command doctor_command();

}  // namespace tessera
