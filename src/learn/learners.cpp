#include "learn/learners.hpp"

#include <fmt/core.h>
#include "core/files.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"
#include "formats/onnx/read.hpp"
#include "formats/trees/import.hpp"
#include "learn/mlp/model.hpp"
#include "learn/tree/model.hpp"
#include "store/damage.hpp"

namespace tessera {

// Each line names a function `LearnerKind FUNCTION()` in the namespace of a folder beside this
// file.
#define TESSERA_LEARNERS(X) \
  X(tree, tree_kind)        \
  X(tree, forest_kind)      \
  X(tree, boost_kind)       \
  X(tsetlin, kind)          \
  X(mlp, kind)              \
  X(art, kind)              \
  X(art, artmap_kind)       \
  X(clique, kind)           \
  X(hopfield, kind)

#define TESSERA_DECLARE(folder, function) \
  namespace folder {                      \
  LearnerKind function();                 \
  }
#define TESSERA_CALL(folder, function) folder::function(),

TESSERA_LEARNERS(TESSERA_DECLARE)

const std::vector<LearnerKind>& learners() {
  static const std::vector<LearnerKind> all{TESSERA_LEARNERS(TESSERA_CALL)};
  return all;
}

namespace {

const LearnerKind& learner_of(const std::string& kind) {
  static const LearnerKind none;
  const auto found =
      std::ranges::find(learners(), kind, [](const LearnerKind& one) { return one.format.kind; });
  return found == learners().end() ? none : *found;
}

}  // namespace

bool is_model_kind(const std::string& kind) { return learner_of(kind).load_model != nullptr; }

bool holds_tabular_model(const std::filesystem::path& path) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent))
    return datasets::names_hdf5(path);
  return holds_foreign_trees(path) || datasets::names_hdf5(path) ||
         (!is_onnx(path) && !store::kind_of_file(path).empty());
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  if (holds_foreign_trees(path)) return tree::import_model(path, device);
  if (is_onnx(path))
    return store::undamaged(path,
                            [&] { return mlp::adopt_network(read_onnx(path), path, device); });
  const std::string kind = store::Reader(path).kind();
  if (const auto load = learner_of(kind).load_model)
    return store::undamaged(path, [&path, &device, load] { return load(path, device); });
  throw InputError(
      fmt::format("{} holds {}, not a model{}", path.string(), with_article(kind),
                  learner_of(kind).open_memory != nullptr ? "; use tessera recall" : ""));
}

std::unique_ptr<Memory> open_memory(const std::filesystem::path& path) {
  if (is_onnx(path) || holds_foreign_trees(path)) return nullptr;
  const auto open = learner_of(store::Reader(path).kind()).open_memory;
  if (open == nullptr) return nullptr;
  return store::undamaged(path, [&path, open] { return open(path); });
}

}  // namespace tessera
