// Names for the classes of a model whose file has only their numbers.
#pragma once

#include "datasets/target.hpp"

namespace tessera {

// Collective. The classes take the table's labels in their order, unless those are their numbers.
// Returns notices, and throws InputError if there are more or fewer labels than classes.
std::vector<std::string> name_classes_from(const datasets::Readers& readers,
                                           const datasets::Table& table, const std::string& model,
                                           datasets::Target& target);

}  // namespace tessera
