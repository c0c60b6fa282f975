// The commands that take a trained model, and the table of the kinds of model.
#pragma once

#include "api/commands.hpp"
#include "model/model.hpp"

namespace tessera {

struct ModelKind {
  const char* kind;  // of its file
  std::unique_ptr<Model> (*load)(const std::filesystem::path& path, const kernels::Device& device);
};

// Null if the file's kind is not a model's.
const ModelKind* model_kind_of(const std::string& kind);
// Throws InputError if the file holds anything else. `device` must outlast the model.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, const kernels::Device& device);

Command predict_command();
Command evaluate_command();
Command explain_command();

}  // namespace tessera
