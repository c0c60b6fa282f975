#include "core/ubjson.hpp"

#include "core/json.hpp"

namespace tessera {

Document parse_ubjson(const std::string& bytes) { return Document(Json::from_ubjson(bytes)); }

}  // namespace tessera
