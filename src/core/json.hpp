// The JSON type of results and stored records. It keeps keys in the order they were written.
// Files that look inside a value also include <nlohmann/json.hpp>.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace tessera {

using Json = nlohmann::ordered_json;

}  // namespace tessera
