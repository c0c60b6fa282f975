// The table of learners, and their models from files.
#pragma once

#include "ir/model.hpp"
#include "learn/memory.hpp"
#include "learn/train_job.hpp"

namespace tessera {

const std::vector<LearnerKind>& learners();

// Whether a file of this kind holds a model.
bool is_model_kind(const std::string& kind);
// Whether a file is meant as a model with a table's columns, and not as a formula or a bare
// network.
bool holds_tabular_model(const std::filesystem::path& path);
// Opens a model of any learner, another library's trees, or an ONNX network. Throws InputError if
// the file holds anything else. `device` must outlast the model.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, const kernels::Device& device);
// Returns null if the file holds no associative memory.
std::unique_ptr<Memory> open_memory(const std::filesystem::path& path);

}  // namespace tessera
