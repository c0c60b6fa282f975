// A stored Tsetlin machine, as a Model.
#pragma once

#include <filesystem>
#include <memory>

#include "ir/model.hpp"
#include "kernels/device/device.hpp"
#include "learn/tsetlin/coverage.hpp"

namespace tessera::tsetlin {

// It uses whatever `device` holds when it first predicts. Throws InputError.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, const kernels::Device& device);

// The clauses in the user's columns and units: the most reliable, or those that are true of a row.
Report explain(const Machine& machine, std::span<const kernel::Clauses> classes,
               const Coverage& coverage, const Question& question);

ClauseSet clause_set_of(const Machine& machine, std::span<const kernel::Clauses> classes);

// It lasts no longer than the machine and its clauses.
std::shared_ptr<const Enclosure> enclose(const Machine& machine,
                                         std::span<const kernel::Clauses> classes,
                                         const Domain& columns, const std::vector<int>& places);

}  // namespace tessera::tsetlin
