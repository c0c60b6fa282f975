// Finds a checkpoint's files again after its project has been moved or copied.
#pragma once

#include "core/json.hpp"
#include "core/parameters.hpp"
#include "jobs/checkpoints.hpp"

namespace tessera {

// The job's options, with each path where its file lies now. `folder` is where the checkpoint does.
// Only the root is to call it, as it may read the inputs to tell them from namesakes.
Json relocated_options(const Manifest& manifest, const std::filesystem::path& folder,
                       const std::vector<Option>& declared);

}  // namespace tessera
