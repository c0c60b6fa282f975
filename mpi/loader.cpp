#include "mpi/loader.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>

#include "core/environment.hpp"
#include "core/error.hpp"

namespace tessera {
namespace {

namespace fs = std::filesystem;

std::vector<const Mpi*> bindings() {
#if defined(TESSERA_HAS_SECOND_MPI)
  return {&first_binding(), &second_binding()};
#else
  return {&first_binding()};
#endif
}

// The symbols must be global. Open MPI's plugins need that, and a program or a profiler that has
// its own copy of a symbol then comes first.
bool opens(const std::string& file, int flags = 0) {
  return !file.empty() && dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL | flags) != nullptr;
}

bool is_defined(const char* symbol) { return dlsym(RTLD_DEFAULT, symbol) != nullptr; }

// The library folders of the installation whose launcher started this process, perhaps by way of a
// script. Slurm's own launcher belongs to no MPI.
std::vector<fs::path> launchers_folders() {
  const std::set<std::string> launchers{"hydra_pmi_proxy", "mpiexec", "mpirun", "orted",
                                        "orterun",         "prte",    "prted",  "prterun"};
  for (std::string process = std::to_string(getppid()); process != "0";) {
    std::error_code unreadable;
    const fs::path program = fs::read_symlink("/proc/" + process + "/exe", unreadable);
    if (launchers.contains(program.filename())) {
      const fs::path prefix = program.parent_path().parent_path();
      return {prefix / "lib", prefix / "lib64", prefix / "lib/release"};
    }
    std::ifstream status("/proc/" + process + "/status");
    for (std::string word; status >> word && word != "PPid:";) continue;
    if (!(status >> process)) break;
  }
  return {};
}

std::vector<std::string> candidates() {
  std::vector<Mpi::Family> families;
  for (const Mpi* binding : bindings()) families.push_back(binding->family());
  if (const bool has_pmix = !environment_value("PMIX_RANK").empty();
      has_pmix || !environment_value("PMI_RANK").empty()) {
    std::ranges::stable_partition(
        families, [&](const Mpi::Family& family) { return family.prefers_pmix == has_pmix; });
  }
  std::vector<std::string> files;
  const auto add = [&](const fs::path& folder, const Mpi::Family& family) {
    for (const char* file : family.files) files.push_back(folder / file);
  };
  for (const fs::path& folder : launchers_folders()) {
    for (const Mpi::Family& family : families) add(folder, family);
  }
  for (const Mpi::Family& family : families) {
    files.emplace_back(family.built_with);
    add({}, family);
    // A wheel of MPI installs into lib, and Tessera's into lib/python3.N/site-packages/tessera.
    const fs::path packages = fs::path(this_program()).parent_path().parent_path();
    if (packages.filename() == "site-packages") add(packages.parent_path().parent_path(), family);
  }
  return files;
}

}  // namespace

const Mpi* loaded_mpi() {
  // Python loads mpi4py, and so its MPI, with symbols that are not global.
  for (const Mpi* binding : bindings()) {
    const Mpi::Family family = binding->family();
    if (!is_defined("MPI_Init")) opens(family.built_with, RTLD_NOLOAD);
    for (const char* file : family.files) {
      if (!is_defined("MPI_Init")) opens(file, RTLD_NOLOAD);
    }
  }
  if (!is_defined("MPI_Init")) return nullptr;
  for (const Mpi* binding : bindings()) {
    if (is_defined(binding->family().symbol)) return binding;
  }
  throw InputError("this Tessera works with " + loadable_mpis() +
                   ", but the process has loaded another MPI; build Tessera with that one");
}

const Mpi& load_mpi() {
  if (const Mpi* loaded = loaded_mpi()) return *loaded;
  if (const std::string chosen = environment_value("TESSERA_MPI_LIBRARY"); chosen.empty()) {
    std::ignore = std::ranges::any_of(candidates(), [](const auto& file) { return opens(file); });
  } else if (!opens(chosen)) {
    throw InputError(fmt::format("TESSERA_MPI_LIBRARY cannot be loaded: {}", dlerror()));
  } else if (loaded_mpi() == nullptr) {
    throw InputError("TESSERA_MPI_LIBRARY names " + chosen + ", which is no MPI library");
  }
  if (const Mpi* loaded = loaded_mpi()) return *loaded;
  throw InputError("a launcher started this process, but no library of " + loadable_mpis() +
                   " was found. Load your site's MPI module, or pip install mpich, or set "
                   "TESSERA_MPI_LIBRARY to the path of libmpi");
}

std::string loadable_mpis() {
  const std::string first = bindings().front()->family().name;
  const std::string last = bindings().back()->family().name;
  return first == last ? first : first + " or " + last;
}

void* mpi_symbol(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) throw Error(fmt::format("the MPI library lacks {}", name));
  return found;
}

}  // namespace tessera
