#include "slurm/status_file.hpp"

#include <filesystem>
#include <fstream>

#include "core/environment.hpp"

namespace tessera::slurm {

void leave_status(Status status) {
  if (const std::string path = environment_value(status_variable); !path.empty())
    std::ofstream(path) << static_cast<int>(status) << '\n';
}

bool is_asked_to_stop() {
  const std::string path = environment_value(status_variable);
  std::error_code absent;
  return !path.empty() && std::filesystem::exists(path + stop_suffix, absent);
}

}  // namespace tessera::slurm
