// What `tessera verify` takes and gives.
#include <fmt/core.h>

#include <set>

#include "core/digest.hpp"
#include "core/files.hpp"
#include "formats/instances.hpp"
#include "prove/verify/job.hpp"

namespace tessera::prove::verify {
namespace {

std::vector<std::string> listed_files(const std::string& path) {
  if (is_onnx(path)) return onnx_weight_files(path);
  std::set<std::string> files;
  try {
    for (const Instance& instance : is_instance_list(path) && !is_pipe(path)
                                        ? read_instances(path)
                                        : std::vector<Instance>()) {
      files.insert(instance.property_file);
      for (const std::string& value : instance.network_files) {
        const std::string network = split_name(value).second;
        if (files.insert(network).second)
          std::ranges::copy(onnx_weight_files(network), std::inserter(files, files.end()));
      }
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): The job reports it.
  }
  return {files.begin(), files.end()};
}

std::vector<std::pair<std::string, std::uint64_t>> counts_of(
    const std::vector<InstanceResult>& instances) {
  std::vector<std::pair<std::string, std::uint64_t>> counts;
  for (const char* word : {"unsat", "sat", "unknown", "timed-out", "error"}) {
    counts.emplace_back(word, std::ranges::count_if(instances, [&](const InstanceResult& one) {
                          return std::string_view(one.answer          ? one.answer->word()
                                                  : one.error.empty() ? ""
                                                                      : "error") == word;
                        }));
  }
  return counts;
}

// An instance that timed out has come as far as its machine took it, so only that fact counts.
std::string digest_of(const std::vector<InstanceResult>& instances) {
  Digest digest;
  for (const InstanceResult& one : instances)
    digest.add(one.answer && one.answer->verdict != Verdict::timed_out ? one.answer->digest : "");
  return digest.hex();
}

}  // namespace

void VerifyParameters::declare(Declarer& d) {
  d.group("Problem");
  d("query", query, "QUERY",
    "A trained model or an ONNX network to ask a question about; a VNN-LIB file of version 1.0 or "
    "2.0, whose assertions describe a counterexample; or VNN-COMP's instances.csv, with a network, "
    "a property and a timeout on each line.")
      .input()
      .linking(listed_files)
      .argument();
  d("network", networks, "[NAME=]FILE",
    "The ONNX file of a network that the query declares. Repeat it with names if there are "
    "several.")
      .input()
      .named()
      .linking(onnx_weight_files);
  d("timeout", timeout, "SECONDS",
    "End with the verdict timed-out after this long, counted over all runs of the job. For a list, "
    "it replaces each instance's timeout.")
      .positive()
      .may_advance();
  d.flag(
      "float32", is_float32,
      "Make the verdict hold for an ONNX network as a float32 runtime evaluates it, in any order "
      "of summation, and not only for its function of real numbers. It goes with VNN-LIB or with "
      "--robust.");
  d("output", output, "FILE",
    "Write the counterexamples of a model as rows of a CSV file. For VNN-LIB, write the result in "
    "VNN-COMP's format: the verdict and any counterexample, or for a list a CSV line for each "
    "instance.")
      .output();
}

void InstanceResult::fields(Archive& a) {
  a("network", network)("property", property);
  if (a.has("verdict")) answer.emplace();
  if (answer) answer->fields(a);
  a.optional("error", error)("seconds", seconds);
}

void VerifyResult::fields(Archive& a) {
  if (a.has("verdict")) answer.emplace();
  if (answer) return answer->fields(a);
  a("instances", instances)
      .derived("counts", counts_of(instances))
      .derived("digest", digest_of(instances));
}

Lines VerifyResult::describe() const {
  Lines lines;
  if (answer) {
    lines.verbatim(answer->word());
    for (std::string& line : answer->assignment()) lines.verbatim(std::move(line));
    if (answer->undecided > 0)
      lines.say(
          "note",
          fmt::format(
              "on {}, the bounds come too near a limit to decide, or the network may be undefined",
              counted(answer->undecided, "box", "boxes")));
    lines.say("boxes", fmt::format("{} evaluated, {} attacked; {} proved, {} open",
                                   format_count(answer->boxes_evaluated),
                                   format_count(answer->boxes_attacked),
                                   format_count(answer->proved), format_count(answer->open)));
    lines.say("digest", answer->digest);
    return lines;
  }
  for (const InstanceResult& one : instances) {
    if (one.answer)
      lines.say(one.answer->word(),
                fmt::format("{} {} ({})", one.network, one.property, format_duration(one.seconds)));
    if (!one.error.empty()) lines.say("error", one.error);
  }
  std::vector<std::string> parts;
  for (const auto& [word, count] : counts_of(instances)) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, word));
  }
  lines.say("instances", fmt::format("{}: {}", instances.size(),
                                     parts.empty() ? "none has ended" : join(parts, ", ")));
  lines.say("digest", digest_of(instances));
  return lines;
}

Work VerifyResult::work() const {
  Work total{answer ? static_cast<double>(answer->boxes_evaluated) : 0, instances.size()};
  for (const InstanceResult& one : instances)
    total.amount += one.answer ? static_cast<double>(one.answer->boxes_evaluated) : 0;
  return total;
}

}  // namespace tessera::prove::verify
