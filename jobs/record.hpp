// The record that says which job a checkpoint or a result belongs to.
#pragma once

#include <future>
#include <string>

#include "core/json.hpp"
#include "core/options.hpp"
#include "mpi/cluster.hpp"

namespace tessera {

// This is raised whenever a corrected reader takes some inputs for another problem than before. A
// record without a revision is of the first.
inline constexpr int reader_revision = 2;
int revision_of(const Json& record);

// The command, its options, and the digests of each input and of the files that it links to. Large
// inputs are digested on a thread of their own, while the job opens them. Both members are
// collective.
class PendingRecord {
 public:
  PendingRecord(Cluster& cluster, std::string command, const Options& options);
  // Only once.
  Json get();

 private:
  struct Input {
    std::string key, option;  // its place in the record
    std::size_t count;        // of its paths; 0 for a pipe
    std::future<std::vector<std::string>> own_digests;
  };

  void add(std::string key, std::string option, const std::vector<std::string>& paths);

  Cluster& cluster_;
  std::string command_;
  const Options& options_;
  std::vector<Input> inputs_;
};

Json make_record(Cluster& cluster, const std::string& command, const Options& options);

// The record for a file that users pass on, which must not tell where its maker's files lie. Inputs
// within the output's folder go by their paths from there, and other files by their names.
Json portable_record(Json record, const std::vector<Option>& declared);

// A name that all runs of this job share, wherever its files lie. It is empty if it reads a pipe.
std::string job_name(const Json& record, const std::vector<Option>& declared);

// How the job of `record` differs from that of `stored`, for the user; empty if it is the same.
std::string difference(const Json& record, const Json& stored, const std::vector<Option>& declared);
// Throws that as an InputError about a checkpoint folder.
void require_same_job(const Json& record, const Json& stored, const std::vector<Option>& declared,
                      const std::string& folder);

// For --from. Throws InputError if one of those options is neither its default nor the model's.
void require_kept_options(const Options& options, std::initializer_list<const char*> names);

// The recorded job as a command line.
std::string command_line(const Json& record, const std::vector<Option>& declared);

}  // namespace tessera
