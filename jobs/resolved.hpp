// The values that a job took for the options that its user left out. A checkpoint keeps them, and a
// resumed job takes them again, whatever the defaults are by then.
#pragma once

#include "jobs/checkpoints.hpp"

namespace tessera {

// Those of a job that starts now: the defaults of its options, and what it `chose` itself.
Json resolved_options(const Options& options, const Json& chose);

// Those of a checkpoint. Tessera 0.1.0 recorded none, so its defaults are listed here.
Json resolved_options(const Manifest& manifest);

// The options, with those values in place of any that are not given.
Options with_resolved(Options options, const Json& resolved);

// The checkpoint's record, as if its user had given what this run's user has among those values,
// and had left out the others.
Json comparable_record(const Manifest& manifest, const Options& options);

}  // namespace tessera
