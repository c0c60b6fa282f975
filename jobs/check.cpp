#include "jobs/check.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/files.hpp"
#include "core/text.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/lease.hpp"
#include "jobs/record.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

constexpr std::uintmax_t max_checked_bytes = 128 << 20;  // a login node is shared

}  // namespace

std::uintmax_t require_input_files(const Options& options) {
  std::uintmax_t bytes = 0;
  for (const std::string& path : options.input_files()) {
    if (is_pipe(path))
      throw InputError(path + " is a pipe, which a later run cannot read; save it to a file");
    if (access(path.c_str(), R_OK) != 0)
      throw InputError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
    bytes += fs::is_regular_file(path) ? fs::file_size(path) : 0;
  }
  return bytes;
}

void check_job(Context& context, const JobKind& kind, const Options& options,
               const std::string& folder, std::int64_t ranks) {
  const std::uintmax_t bytes = require_input_files(options);
  if (bytes > max_checked_bytes)
    context.notice(fmt::format("the inputs are {}, so only their first lines are checked",
                               format_size(static_cast<double>(bytes))));
  kind.check(context, options, {bytes <= max_checked_bytes, ranks});
  std::optional<Lease> lease;
  if (!folder.empty()) lease.emplace(folder);
  context.notices(require_new_output(options.output(), options.input_files(), kind.writes));
  if (!lease || !has_checkpoint(folder)) return;
  const Manifest manifest = newest_manifest(folder);
  const Json record = make_record(context.cluster(), kind.help.name, options);
  require_same_job(record,
                   comparable_record(manifest.record, manifest.settings.resolved.json(), options),
                   options.declared(), folder);
  if (kind.check_goal != nullptr && !manifest.state.is_null())
    store::check_intact(folder, [&] { kind.check_goal(options, manifest.state); });
  context.notice(manifest.finished && !has_new_goal(record, manifest.record, options.declared())
                     ? "the job in " + folder + " is finished, and will only give its result again"
                     : "the job will go on from its checkpoint in " + folder);
}

}  // namespace tessera
