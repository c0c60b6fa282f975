// The record that says which job a checkpoint or a result belongs to.
#pragma once

#include <string>

#include "core/json.hpp"
#include "core/options.hpp"
#include "jobs/input_digest.hpp"
#include "store/file.hpp"

namespace tessera {

// This is raised whenever a corrected reader takes some inputs for another problem than before.
inline constexpr int reader_revision = 2;
int revision_of(const Json& record);

struct Hashing {
  int threads = 1;
  bool of_memory =
      true;  // Rows in a program's memory need a digest only to go on from a checkpoint.
};

// The command, its options, and the digests of each input and of the files that it links to. Both
// members are collective.
class PendingRecord {
 public:
  PendingRecord(Cluster& cluster, std::string command, const Options& options, Hashing hashing);
  // It may be called only once.
  Json get();

 private:
  struct Input {
    std::string key, option;  // These give its place in the record.
    PendingDigests digests;   // A pipe has none.
  };

  void add(std::string key, std::string option, const std::vector<std::string>& paths);

  Cluster& cluster_;
  std::string command_;
  const Options& options_;
  int threads_;
  std::vector<Input> inputs_;
};

Json make_record(Cluster& cluster, const std::string& command, const Options& options,
                 Hashing hashing = {});

// The record for a file that users pass on, which must not tell where its maker's files lie. Inputs
// within the output's folder go by their paths from there, and other files by their names.
Json portable_record(Json record, const std::vector<Option>& declared);

// A name that all runs of this job share, wherever its files lie. It is empty if it reads a pipe.
std::string job_name(const Json& record, std::vector<Option> declared);

// How the job of `record` differs from that of `stored`, for the user; empty if it is the same.
std::string difference(const Json& record, const Json& stored, const std::vector<Option>& declared);
// Throws that as an InputError about a checkpoint folder, unless only their goals differ.
void require_same_job(const Json& record, const Json& stored, std::vector<Option> declared,
                      const std::string& folder);
bool has_new_goal(const Json& record, const Json& stored, const std::vector<Option>& declared);

// Returns the values that a job takes for the options that its user left out: the defaults, and
// those that it has `chosen` itself. A checkpoint keeps them, and a resumed job takes them again,
// whatever the defaults are by then.
Json resolved_options(const Options& given, const Options& chosen);
// The options, with those values in place of any that are not given.
Options with_resolved(Options options, const Json& resolved);
// A checkpoint's record, as if its user had given what this run's user has among those values, and
// had left out the others.
Json comparable_record(Json record, const Json& resolved, const Options& options);

// Where training goes on from a model of that format, throws InputError if an option that the model
// keeps is neither its default nor the model's.
void require_kept_options(const Options& options, store::Format format);

// The recorded job as a command line.
std::string command_line(const Json& record, const std::vector<Option>& declared);

}  // namespace tessera
