// An audit as a job.
#pragma once

#include "prove/audit/result.hpp"
#include "prove/verify/job.hpp"

namespace tessera::prove::audit {

// What an audit needs of the layers above it.
struct AuditSetup {
  NamedModel model;
  std::optional<Graph> float32_steps;  // with --float32, the network as it was read
  std::function<std::string(const Gallery&)> draw_png;
};

// Calls no collective. Throws InputError.
std::unique_ptr<Job> make_audit_job(Context& context, const verify::VerifyParameters& general,
                                    const AuditParameters& given, AuditSetup setup);
// Whether a result of `verify` is an AuditResult.
bool is_audit_result(const Document& result);

}  // namespace tessera::prove::audit
