#include "formats/trees/import.hpp"

#include "core/files.hpp"
#include "core/require.hpp"
#include "core/ubjson.hpp"
#include "formats/onnx/read.hpp"
#include "formats/onnx/trees.hpp"
#include "formats/trees/assemble.hpp"

namespace tessera {
namespace {

bool starts_as_lightgbm(std::string_view bytes) {
  return bytes.starts_with("tree\nversion=") || bytes.starts_with("tree\r\nversion=");
}

// A key of UBJSON starts with the type of its length.
bool starts_as_ubjson(std::string_view bytes) { return bytes.starts_with("{L"); }

struct TopKeys {
  void fields(Archive& a) {
    is_xgboost = a.has("learner");
    is_estimator = a.has("tessera_estimator");
    is_dump = a.has("tree_info");
  }
  bool is_xgboost = false, is_estimator = false, is_dump = false;
};

ImportedTrees read_foreign(const std::string& bytes) {
  if (starts_as_lightgbm(bytes)) return importer::read_lightgbm(bytes);
  require(!bytes.starts_with("\x80"),
          "it is a pickle, which only Python can open; load it there and give Tessera the "
          "estimator, or write it with save_model");
  const Document file =
      starts_as_ubjson(bytes) ? parse_ubjson(bytes) : importer::parse_loose_json(bytes);
  const auto keys = file.as<TopKeys>();
  if (keys.is_xgboost) return importer::read_xgboost(file);
  require(keys.is_estimator,
          keys.is_dump || bytes.starts_with('[')
              ? "it is a dump, which lacks parts of the model; write the model with save_model"
              : "it is JSON, but not a model that XGBoost's save_model wrote");
  return importer::read_estimator(file);
}

}  // namespace

bool holds_foreign_trees(const std::filesystem::path& path) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return false;
  if (is_onnx(path)) return onnx_has_trees(path);
  const std::string extension = inner_extension_of(path);
  if (extension == ".json" || extension == ".ubj" || extension == ".pkl") return true;
  std::string head;
  try {
    if (extension_of(path) == ".gz" && (extension == ".model" || extension == ".lgb")) return true;
    read_in_blocks(
        path, [&](std::string_view block) { head += block; }, 0, 32);
  } catch (const InputError&) {
    return false;
  }
  return starts_as_lightgbm(head) || starts_as_ubjson(head) || head.starts_with("{\"learner\"");
}

ImportedTrees import_trees(const std::filesystem::path& path) {
  const std::string name = is_memory_file(path) ? file_name_of(path) : path.string();
  const std::string bytes = read_unpacked(path);
  try {
    ImportedTrees model = is_onnx(path) ? importer::read_onnx_trees(bytes) : read_foreign(bytes);
    for (std::string& notice : model.notices) notice.insert(0, name + ": ");
    return model;
  } catch (const InputError& error) {
    throw InputError(name + ": " + error.what());
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw InputError(name + " is truncated or damaged, or is not a model (" + error.what() +
                     "); save it again");
  }
}

}  // namespace tessera
