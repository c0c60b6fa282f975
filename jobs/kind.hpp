// What an engine registers.
#pragma once

#include <memory>

#include "core/options.hpp"
#include "jobs/job.hpp"
#include "jobs/output.hpp"

namespace tessera {

// What a scaling study needs to know.
struct Scaling {
  struct Work {
    double amount = 0;      // in any unit of steady cost
    std::size_t parts = 0;  // that ranks can share it in; 0 for any number
  };

  std::vector<std::string> phases;  // keys of `seconds` that do not overlap
  std::string grows;                // in words
  // Gives the job about `factor` times its work.
  void (*enlarge)(Options& options, int factor) = nullptr;
  Work (*work)(const Json& result) = nullptr;
  // Whether the digest may depend on the ranks.
  bool (*is_exempt)(const Options& options) = nullptr;
};

// An option named "output" is the file that its job writes, and a flag named "estimate" makes a
// trial that leaves the checkpoint folder alone.
struct JobKind {
  std::string command;
  std::string summary;
  std::string example;
  std::vector<Option> (*options)();
  // Reads and checks the inputs. Throws InputError.
  std::unique_ptr<Job> (*make)(Context& context, const Options& options);
  // Adds the lines that say what a stored result holds.
  void (*describe)(const Json& result, Report& report);
  // Throws what `make` would, as far as that is cheap. Tables are read through only if `reads_all`.
  void (*check)(Context& context, const Options& options, bool reads_all) = nullptr;
  Scaling scaling = {};
  Written writes = Written::hdf5;
  // Collective. For a job that began under the first revision: how its table is read differently
  // now, or nothing.
  std::string (*rereading)(Context& context, const Options& options) = nullptr;
};

}  // namespace tessera
