// Distributions as text, and as JSON files.
#pragma once

#include "core/document.hpp"
#include "ir/distribution.hpp"

namespace tessera {

// One or more of [NAME=]DISTRIBUTION, with commas between them. These throw InputError.
std::vector<std::pair<std::string, Marginal>> parse_marginals(const std::string& text);
Distribution read_distribution(const std::string& path);

// The content of a file for a mixture without jointly normal variables.
Document document_of(const Distribution& distribution);

// The shortest decimal that gives this double.
Enclosed as_written(double value);

}  // namespace tessera
