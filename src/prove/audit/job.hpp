// An audit as a job.
#pragma once

#include "prove/audit/result.hpp"
#include "prove/verify/job.hpp"

namespace tessera::prove::audit {

// Calls no collective. Throws InputError.
std::unique_ptr<Job> make_audit_job(Context& context, const verify::VerifyParameters& general,
                                    const AuditParameters& given, NamedModel model);
// Whether a result of `verify` is an AuditResult.
bool is_audit_result(const Document& result);

}  // namespace tessera::prove::audit
