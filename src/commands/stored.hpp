// What is known of a stored file, for the commands that show one.
#pragma once

#include "commands/commands.hpp"
#include "core/figure.hpp"
#include "datasets/reading.hpp"
#include "prove/query.hpp"

namespace tessera {

// A model, a memory, a paving, an ONNX network, or a part of a checkpoint.
struct StoredSummary {
  explicit StoredSummary(const std::filesystem::path& path);

  std::string title;   // Its kind, in words.
  std::string domain;  // A paving's domain, in words.
  Document header;     // Its kind, its version, and a paving's domain or a network's layers.
  Document job, result;
  Lines findings;  // Its result, or a network's layers.
};

// The problem that a paving carries. Those of Tessera 0.1.0 have none.
std::optional<prove::Problem> problem_in(const prove::PavingReader& paving);
// The gap against time, of the job in a checkpoint folder. Throws InputError if it has none.
Chart gap_chart(const std::filesystem::path& folder);
// What `info` says of a checkpoint folder.
Report describe_checkpoint(const std::filesystem::path& folder);

// The inner and outer hulls of a paving's set.
Report describe_hulls(const prove::PavingReader& paving);
Report describe_table(const Frontend& frontend, const std::string& path,
                      const datasets::Reading& reading);

}  // namespace tessera
