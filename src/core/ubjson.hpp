// Universal Binary JSON, in which XGBoost saves its models.
#pragma once

#include "core/document.hpp"

namespace tessera {

// It throws as Document::parse does.
Document parse_ubjson(const std::string& bytes);

}  // namespace tessera
